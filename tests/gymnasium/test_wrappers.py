"""The wrappers against the same transitions, fed by hand."""

import numpy as np
import pytest

import gvf
from tests.project.test_docs import blocks
from tests.support.hordes import assert_same_weights

gym = pytest.importorskip("gymnasium")
from gymnasium import spaces  # noqa: E402

from gvf.gymnasium import HordeWrapper, VectorHordeWrapper, signals_of, spec_of  # noqa: E402

TD = {"kind": "td", "lambda": 0.9}
RETURN = {"gvfs": [{"name": "return", "cumulant": "reward + 1", "gamma": 0.9, "learner": TD}]}


def numbered(observation):
    return {f"state_{k}": float(value) for k, value in enumerate(observation)}


class Sampler(gym.Env):
    """Draws its observations from any space."""

    def __init__(self, observation_space, action_space=None):
        self.observation_space, self.action_space = observation_space, action_space or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("CartPole-v1", numbered),
        ("Pendulum-v1", numbered),
        ("Blackjack-v1", numbered),
        ("FrozenLake-v1", lambda state: {"state": state}),
    ],
)
def test_an_environment_teaches_what_feeding_by_hand_does(make_horde, name, read):
    plain = gym.make(name, max_episode_steps=14)
    spec = spec_of(plain) | RETURN
    env, by_hand = HordeWrapper(gym.make(name, max_episode_steps=14), make_horde(spec)), gvf.Horde(spec)
    plain.action_space.seed(0)
    steps = 0
    for episode in range(6):
        _, info = env.reset(seed=episode)
        assert info["predictions"] == pytest.approx(by_hand.step(read(plain.reset(seed=episode)[0])))
        ended = False
        while not ended:
            action = plain.action_space.sample()
            after, reward, terminated, truncated, _ = plain.step(action)
            want = by_hand.step(read(after), action=action, reward=reward, terminated=terminated, truncated=truncated)
            assert env.step(action)[4]["predictions"] == pytest.approx(want)
            ended, steps = terminated or truncated, steps + 1
    assert env.horde.info()["steps"] == steps
    assert_same_weights(env.horde, by_hand)


def test_a_reset_in_mid_episode_is_no_transition_and_cuts_the_traces():
    # Walking left from the corner stays there, so only the reset can tell the episodes apart.
    env = gym.make("FrozenLake-v1", is_slippery=False)
    env, by_hand = HordeWrapper(env, gvf.Horde(spec_of(env) | RETURN)), gvf.Horde(spec_of(env) | RETURN)
    for _ in range(3):
        env.reset()
        by_hand.step({"state": 0})
        for k, (action, state) in enumerate([(2, 1), (0, 0), (0, 0)]):
            env.step(action)
            by_hand.step({"state": state}, action=action, truncated=k == 2)
    assert_same_weights(env.horde, by_hand)


def test_behavior_prob_sees_the_state_in_which_the_action_was_taken():
    env = gym.make("CartPole-v1")
    spec = spec_of(env) | {"policies": {"right": {"kind": "discrete", "probs": {"1": 1}}}}
    spec["gvfs"] = [RETURN["gvfs"][0] | {"policy": "right"}]
    leaning = {"kind": "discrete", "probs": {"1": "0.8 if state_2 > 0 else 0.4", "0": "0.2 if state_2 > 0 else 0.6"}}

    def probability(observation, action):
        right = 0.8 if observation[2] > 0 else 0.4
        return right if action else 1 - right

    told, declared = gvf.Horde(spec), gvf.Horde(spec | {"behavior": leaning})
    env = HordeWrapper(HordeWrapper(env, declared), told, behavior_prob=probability)
    env.reset(seed=1)
    for action in [0, 0, 1, 1, 1, 1, 1, 0, 1, 1, 1]:
        env.step(action)
    assert_same_weights(told, declared)


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode))
def test_a_vector_environment_is_one_stream_each_in_every_autoreset_mode(make_horde, mode):
    def cart():
        return gym.make("CartPole-v1", max_episode_steps=16)

    envs = gym.vector.SyncVectorEnv([cart] * 3, copy=False, autoreset_mode=mode)
    spec = spec_of(envs) | RETURN
    envs, by_hand, plain = VectorHordeWrapper(envs, make_horde(spec)), gvf.Horde(spec), [cart() for _ in range(3)]

    def restart(k, seed=None):
        return by_hand.step(numbered(plain[k].reset(seed=seed)[0]), stream=str(k))

    envs.reset(seed=5)
    for k in range(3):
        restart(k, 5 + k)
    ended, endings = np.zeros(3, bool), set()
    for actions in np.random.default_rng(0).integers(2, size=(60, 3)):
        info = envs.step(actions)[4]
        for k in range(3):
            if ended[k]:
                want, ended[k] = restart(k), False
            else:
                after, reward, terminated, truncated, _ = plain[k].step(actions[k])
                flags = {"terminated": terminated, "truncated": truncated}
                want = by_hand.step(numbered(after), action=actions[k], reward=reward, stream=str(k), **flags)
                ended[k] = terminated or truncated
                endings.add((terminated, truncated))
            if ended[k] and mode == gym.vector.AutoresetMode.SAME_STEP:
                want, ended[k] = restart(k), False
            assert info["predictions"][k] == pytest.approx(want)
        if ended.any() and mode == gym.vector.AutoresetMode.DISABLED:
            envs.reset(options={"reset_mask": ended.copy()})
            for k in np.flatnonzero(ended):
                restart(k)
            ended[:] = False
    assert endings >= {(True, False), (False, True)}
    assert list(envs.horde.info()["streams"]) == ["env-0", "env-1", "env-2"]
    assert envs.horde.info()["steps"] == by_hand.info()["steps"]
    assert_same_weights(envs.horde, by_hand)


def test_a_refused_step_joins_no_two_states_that_did_not_follow():
    envs = gym.make_vec("CartPole-v1", 2)
    chances = iter([0.5, 0.5, 7.0, 0.5, 0.5, 0.5])
    envs = VectorHordeWrapper(envs, gvf.Horde(spec_of(envs) | RETURN), behavior_prob=lambda *_: next(chances))
    envs.reset(seed=0)
    actions = np.array([0, 1])
    envs.step(actions)
    with pytest.raises(gvf.InvalidInput, match="behavior_prob"):
        envs.step(actions)
    envs.step(actions)
    assert envs.horde.info()["steps"] == 2
    assert len(gym.wrappers.vector.DictInfoToList(envs).step(actions)[4][1]["predictions"]) == 1
    assert envs.horde.info()["steps"] == 4


def test_the_spec_of_every_kind_of_space():
    largest = np.finfo(np.float32).max
    observations = spaces.Dict(
        arm=spaces.Box(np.float32([-1, -np.inf, 0, -largest, 2]), np.float32([1, np.inf, np.inf, largest, 2])),
        gear=spaces.Discrete(3, start=-1),
        image=spaces.Box(0, 255, (9, 9), np.uint8),
        more=spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[0, 5]), spaces.Dict(on=spaces.MultiBinary(2))]),
    )
    env = Sampler(observations, spaces.Tuple([spaces.Discrete(2), spaces.Box(-1, 1, (2,))]))
    spec = spec_of(env)
    assert spec["actions"] == {"size": 3}
    assert spec["signals"] == {
        "arm_0": {"range": [-1, 1]},
        **{f"arm_{k}": {} for k in range(1, 5)},
        "gear": {"range": [-1, 1]},
        "image": {"size": 81, "range": [0, 255]},
        "more_0_0": {"range": [0, 1]},
        "more_0_1": {"range": [5, 7]},
        **{f"more_1_on_{k}": {"range": [0, 1]} for k in range(2)},
    }
    spec["gvfs"] = [{"name": "y", "cumulant": "more_0_1 + action[2]", "gamma": 0, "learner": TD | {"alpha": 1}}]
    assert gvf.Horde(spec).info()["features"] == 1 + 72 + 4 + 3 + 81 * 72 + 2 + 3 + 4
    env = HordeWrapper(env, gvf.Horde(spec | {"features": [{"kind": "bias"}]}))
    env.reset(seed=0)
    observation, *_, info = env.step((1, np.float32([0.25, 0.5])))
    assert info["predictions"] == {"y": observation["more"][0][1] + 0.5}
    assert signals_of(env, observation)["image"] == observation["image"].ravel().tolist()


def test_discrete_actions_keep_their_numbers():
    env = Sampler(spaces.Discrete(1), spaces.Discrete(3, start=-1))
    gvfs = [{"name": "y", "cumulant": "action", "gamma": 0, "learner": TD | {"alpha": 1}}]
    env = HordeWrapper(env, gvf.Horde(spec_of(env) | {"features": [{"kind": "bias"}], "gvfs": gvfs}))
    env.reset()
    assert [env.step(action)[4]["predictions"]["y"] for action in (-1, 1, 0)] == [-1, 1, 0]


def test_what_cannot_be_streamed_is_refused_by_name():
    with pytest.raises(gvf.InvalidInput, match=r"observation_space\['note'\]: expected a Box"):
        spec_of(Sampler(spaces.Dict(note=spaces.Text(5))))
    with pytest.raises(gvf.InvalidInput, match="'a_0'"):
        spec_of(Sampler(spaces.Dict(a=spaces.Box(0, 1, (1,)), a_0=spaces.Discrete(2))))
    with pytest.raises(gvf.InvalidInput, match="use VectorHordeWrapper"):
        HordeWrapper(gym.make_vec("CartPole-v1", 2), gvf.Horde({"signals": {"x": {}}}))


def test_the_examples_of_the_page(capsys):
    (predicting, searching), names = blocks("docs/gymnasium.md", "python"), {}
    exec(predicting, names)
    assert 15 < int(capsys.readouterr().out.split()[-2]) < 30  # The true mean is about 22.
    exec(searching, names)
    assert names["envs"].horde.policy("calm")["version"] == 3


def test_act_sends_the_probability_of_what_it_drew_and_of_nothing_else():
    env = Sampler(spaces.Discrete(3), spaces.Discrete(2, start=-1))
    policies = {name: {"kind": "discrete", "probs": {"-1": p, "0": 1 - p}} for name, p in (("mu", 0.25), ("pi", 0.5))}
    learner = {"kind": "td", "alpha": 1, "lambda": 0}
    gvfs = [{"name": "ratio", "cumulant": 1, "gamma": 0, "policy": "pi", "learner": learner}]
    horde = gvf.Horde(spec_of(env) | {"features": [{"kind": "bias"}], "policies": policies, "gvfs": gvfs})
    env = HordeWrapper(env, horde)
    with pytest.raises(gvf.InvalidInput, match="call reset first"):
        env.act("mu")
    env.reset(seed=0)
    env.step(action := env.act("mu"))
    assert horde.weights("ratio") == pytest.approx([0.5 / {-1: 0.25, 0: 0.75}[action]])
    with pytest.raises(gvf.InvalidInput, match="behavior_prob"):
        env.step(-1 - env.act("mu"))


def test_a_searched_policy_fits_what_it_does_when_fed_by_hand(make_horde):
    envs = gym.make_vec("Pendulum-v1", num_envs=2, max_episode_steps=10)
    spec = spec_of(envs) | {
        "policies": {"calm": {"kind": "searched", "reward": "exp(reward)", "std": 2, "method": "piw"}}
    }
    envs, by_hand, episodes = VectorHordeWrapper(envs, make_horde(spec)), gvf.Horde(spec), [[], []]
    observations, _ = envs.reset(seed=0)
    for t in range(33):
        before, actions = observations, envs.act("calm")
        observations, rewards, _, truncated, _ = envs.step(actions)
        for k, episode in enumerate(episodes if t % 11 < 10 else ()):
            density = np.exp(-0.5 * (actions[k, 0] / 2) ** 2) / (2 * np.sqrt(2 * np.pi))
            outcome = {"next_obs": numbered(observations[k]), "reward": rewards[k], "truncated": truncated[k]}
            episode.append({"obs": numbered(before[k]), "action": actions[k], "behavior_prob": density} | outcome)
    by_hand.send(episodes[0] + episodes[1])
    for horde in (by_hand, envs.horde):
        horde.improve("calm")
    assert np.any(by_hand.policy("calm")["weights"])
    np.testing.assert_allclose(envs.horde.policy("calm")["weights"], by_hand.policy("calm")["weights"], rtol=1e-6)


@pytest.mark.parametrize("mode", [gym.vector.AutoresetMode.NEXT_STEP, gym.vector.AutoresetMode.SAME_STEP])
def test_a_vector_step_is_one_request_and_infos_may_be_a_list(mode, monkeypatch):
    envs = gym.vector.SyncVectorEnv([lambda: gym.make("CartPole-v1", max_episode_steps=4)] * 3, autoreset_mode=mode)
    horde, requests = gvf.Horde(spec_of(envs) | RETURN), []
    envs = VectorHordeWrapper(gym.wrappers.vector.DictInfoToList(envs), horde)
    envs.reset(seed=0)
    monkeypatch.setattr(horde, "_send", lambda request, send=horde._send: requests.append(request) or send(request))
    for _ in range(12):
        infos = envs.step(np.ones(3, int))[4]
        assert [info["predictions"] for info in infos] == [horde.predictions(f"env-{k}") for k in range(3)]
    assert len(requests) == 12


@pytest.mark.parametrize("is_dict", [False, True])
def test_named_actions_keep_their_names_whatever_order_a_dict_has(is_dict):
    one = spaces.Box(0, 9, (1,))
    env = Sampler(one, spaces.Dict({"valve": one, "pump": one}) if is_dict else spaces.Box(0, 9, (2,)))
    spec = spec_of(env) | {
        "features": [{"kind": "bias"}],
        "actions": {"valve": {}, "pump": {}},
        "policies": {"p": {"kind": "hold", "action": [1, 2]}},
        "gvfs": [{"name": "y", "cumulant": "action.pump", "gamma": 0, "learner": TD | {"alpha": 1}}],
    }
    wrapped = HordeWrapper(env, gvf.Horde(spec))
    wrapped.reset()
    action = wrapped.act("p")
    np.testing.assert_equal(action, {"valve": [1], "pump": [2]} if is_dict else [1, 2])
    assert wrapped.step(action)[4]["predictions"] == {"y": 2}
