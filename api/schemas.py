"""The shapes that OpenAPI shows. They only describe: the engine checks input itself, much faster."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.policies import Policy

Obs = dict[str, float | list[float | None] | None]
_FUTURE = "By signal that is `known_ahead`: its values at the next reading, the one after, and so on; or with times."
_DETAIL = "Turns each prediction from a number into a mapping, with an interval and a trust."
EPISODES: list[Any] = [
    {"obs": {"front": 1.0}, "action": [0.4], "next_obs": {"front": 0.6}},
    {"action": [0.3], "reward": 1, "next_obs": {"front": 0.3}, "terminated": True},
    {"obs": {"front": 1.2}, "action": [0.5], "next_obs": {"front": 0.7}},
    {"action": [0.2], "reward": 0.5, "next_obs": {"front": 0.5}, "terminated": True},
    {"obs": {"front": 1.1}, "action": [0.4], "next_obs": {"front": 0.7}},
]


class TimedFuture(BaseModel):
    """Each value holds from its time until the next, and the last for as long as the one before it."""

    model_config = ConfigDict(extra="forbid")
    times: list[float | str] = Field(description="Rising: seconds on the spec's `time`, or ISO 8601 text.")
    values: list[float | None] | list[list[float | None] | None] = Field(description="Null is not told.")


Future = dict[str, list[float] | list[list[float]] | TimedFuture]


class Detail(BaseModel):
    value: float | None = Field(description="Null exactly when `trust` is `none`.")
    low: float | None = Field(description="The outcome lies between `low` and `high` nine times in ten.")
    high: float | None
    trust: Literal["good", "weak", "none"]
    reason: str | None = Field(description="Unless `good`: why, and what would help.")
    unit: str | None
    updated_at: float | None = Field(None, description="Unix time, where it is a stream's latest answer.")


Predictions = dict[str, float | Detail | None]


def _examples(*examples: Any) -> ConfigDict:
    return ConfigDict(extra="forbid", json_schema_extra={"examples": list(examples)})


class Spec(HordeSpec):
    model_config = _examples(
        {
            "description": "A cart that drives towards a wall. Its action is its speed.",
            "signals": {"front": {"range": [0, 5], "unit": "m"}},
            "actions": {"size": 1},
            "model": {},
            "alarms": {},
            "behavior": {"kind": "gaussian", "mean": 0.5, "std": 0.2},
            "policies": {
                "slow": {"kind": "gaussian", "mean": 0.3, "std": 0.1},
                "driver": {"kind": "searched", "std": 0.5, "folds": 2},
            },
            "gvfs": [
                {"name": "front_soon", "ask": {"average": "front", "over": 2}},
                {"name": "front_if_slow", "ask": {"value": "front", "in": 2}, "policy": "slow"},
            ],
        }
    )


class NewGvf(GvfSpec):
    model_config = _examples({"cumulant": "reward", "gamma": 0.8, "policy": "slow", "learner": {"kind": "etd"}})
    name: str = Field("", description="May be left out: the path gives it.")


class Transition(BaseModel):
    model_config = ConfigDict(extra="forbid")
    obs: Obs | None = Field(None, description="Left out, it is the stream's last `next_obs`.")
    action: str | float | list[float] | dict[str, float] | None = None
    behavior_prob: float | None = Field(None, gt=0, description="μ(A|S), or a density for continuous actions.")
    reward: float = 0
    next_obs: Obs
    terminated: bool = False
    truncated: bool = False
    future: Future | None = Field(None, description=_FUTURE)
    seq: int | None = Field(None, ge=0, description="Rises by one. One that was learned already is skipped.")
    stream: str | None = Field(None, description="Overrides the request's.")


class Transitions(BaseModel):
    model_config = _examples({"transitions": EPISODES, "detail": True})
    stream: str = "default"
    transitions: list[Transition]
    reply: Literal["last", "each", "none"] = "last"
    run: str | None = Field(None, description="An id that the sender picks each time it starts.")
    learn: bool = True
    detail: bool = Field(False, description=_DETAIL)


class Learned(BaseModel):
    steps: int
    seq: int | None
    learned: int
    duplicates: int
    predictions: Predictions | None = None
    each: list[Predictions | None] | None = None


class Situation(BaseModel):
    model_config = _examples({"obs": {"front": 1.0}})
    obs: Obs
    stream: str = Field("default", description="Supplies held readings and running averages.")


class Question(Situation):
    gvfs: list[str] | None = None
    detail: bool = Field(False, description=_DETAIL)


class Choice(Situation):
    version: int | None = Field(None, description="Of a searched policy. Left out, it is the current one.")


class Answer(BaseModel):
    predictions: Predictions
    action_values: dict[str, dict[str, float | None]] | None = Field(None, description="By GVF, and then by action.")


PlannedAction = str | float | list[float] | dict[str, float]


class Plans(BaseModel):
    model_config = _examples({"plans": [[0.5, 0.5, 0.5], [0.5, 0.2, 0.0]]})
    plans: list[list[PlannedAction]] = Field(description="Each has an action a step.")
    future: Future | None = Field(None, description=f"{_FUTURE} The stream's own stands in for a signal left out.")
    signals: list[str] | None = Field(None, description="Left out, it is all that are modelled.")
    stream: str = Field("default", description="The plans start from its latest reading.")


Curve = list[float | None] | list[list[float | None]]


class Course(BaseModel):
    value: Curve = Field(description="The reading after each step's action. A vector's is a list at each step.")
    low: Curve = Field(description="The reading lies between `low` and `high` nine times in ten.")
    high: Curve


class SimulatedPlan(BaseModel):
    signals: dict[str, Course]
    trust: list[Literal["good", "weak", "none"]] = Field(description="By step. Numbers are null where it is `none`.")
    reason: str | None = Field(description="For the first step that is not `good`.")


class Simulated(BaseModel):
    plans: list[SimulatedPlan]


class Goal(BaseModel):
    model_config = _examples({"minimize": "abs(front - 1)", "horizon": 3, "keep": "front > 0.3"})
    minimize: str = Field(description="An expression, read as a GVF's cumulant is. Its sum over the plan is the cost.")
    horizon: int | str = Field(description="The plan's length: steps, or a time such as `2h`.")
    keep: str | None = Field(None, description="A condition that should hold after every step.")
    risk: float = Field(0.05, description="The greatest chance allowed that `keep` fails at some step.")
    candidates: list[list[PlannedAction]] | None = Field(
        None, description="Plans to choose among. Left out, it searches."
    )
    future: Future | None = Field(None, description=f"{_FUTURE} The stream's own stands in for a signal left out.")
    stream: str = Field("default", description="The plan starts from its latest reading.")


class Chosen(BaseModel):
    action: PlannedAction | None = Field(description="The plan's first. Null where `trust` is `none`.")
    plan: list[PlannedAction] | None
    index: int | None = Field(description="Which of the `candidates` it is.")
    cost: float | None = Field(description="The expected sum of `minimize`.")
    risk: float | None = Field(description="The chance that `keep` fails at some step, if the whole plan is followed.")
    feasible: bool = Field(description="False if no plan meets `risk`. The plan is then the one that fails least.")
    trust: Literal["good", "weak", "none"]
    reason: str | None = Field(description="Unless `good`: why, and what would help.")


class Refitted(BaseModel):
    done: bool = Field(description="Whether the fit is in use. It can be false only with `wait`.")
    ticket: str | None = Field(None, description="Unless `done`: send it back to go on waiting.")


class Candidate(BaseModel):
    nu: float | None
    cap: float | None
    ridge: float | None


class ScoredCandidate(Candidate):
    score: float | None


class Earned(BaseModel):
    episodes: int
    mean: float | None
    standard_error: float | None


class PolicyVersion(Candidate):
    version: int
    parent: int | None
    created_at: float | None
    estimated_return: float | None
    ess: float | None
    episodes: int | None
    earned: Earned = Field(alias="return", description="The returns of the episodes that it acted in.")


class NamedPolicy(BaseModel):
    name: str
    spec: Policy
    version: int | None = Field(None, description="This and the rest belong to a searched policy.")
    weights: list[list[float]] | None = Field(None, description="By dimension of the action, and then by feature.")
    std: list[float] | None = None
    memory: dict[Literal["episodes", "steps", "discarded"], int] | None = None
    versions: list[PolicyVersion] | None = None


class Improve(BaseModel):
    model_config = _examples({})
    id: str | None = Field(None, description="Sent again, the same id gets the same reply, and no second version.")


class Improved(Candidate):
    version: int
    parent: int
    estimated_return: float
    ess: float = Field(description="The effective sample size, in episodes.")
    episodes: int
    left_out: int = Field(0, description="Episodes that were not used, for a wild value.")
    candidates: list[ScoredCandidate]


class Rollback(BaseModel):
    model_config = _examples({"version": 0})
    version: int


class Action(BaseModel):
    action: str | int | list[float] | dict[str, float]
    behavior_prob: float | None


class Latest(BaseModel):
    predictions: Predictions
    updated_at: float | None = Field(description="Unix time, in seconds.")


class StreamInfo(BaseModel):
    seq: int | None
    updated_at: float | None
    watched: bool | None = Field(None, description="Where the spec has `alarms`: false until they can begin.")


class StreamFaults(BaseModel):
    clock_jumps: int
    readings: dict[str, int] = Field(description="How many of each signal's were left out.")


class SetAside(BaseModel):
    change: str
    error: str


class Horde(BaseModel):
    name: str
    spec: HordeSpec
    steps: int
    paused: bool
    features: int
    streams: dict[str, StreamInfo]
    faults: dict[str, StreamFaults]
    set_aside: list[SetAside] = Field(description="Acknowledged changes that recovery could not apply, and has kept.")


class HordeSummary(BaseModel):
    name: str
    status: Literal["learning", "paused", "unavailable"]
    steps: int | None = None
    gvfs: int | None = None
    set_aside: int | None = Field(None, description="How many changes recovery could not apply, if any.")
    detail: str | None = None


class Hordes(BaseModel):
    hordes: list[HordeSummary]


class Paused(BaseModel):
    paused: bool


class StreamScores(BaseModel):
    prediction_error: float | None
    bias: float | None = Field(description="The mean of the answer less its outcome.")
    coverage: float | None = Field(description="The share of outcomes that lay within their intervals.")


class Gvf(BaseModel):
    name: str
    spec: GvfSpec
    status: Literal["learning", "diverged"]
    hint: str | None
    faults: dict[str, int] = Field(description="How many readings were at fault, of each signal that it may depend on.")
    stats: dict[str, float | str | None]
    streams: dict[str, StreamScores] = Field(description="The worst first. A long page has only the worst.")


class GvfPage(BaseModel):
    gvfs: list[Gvf]
    total: int
    offset: int
    limit: int


class Weights(BaseModel):
    weights: list[float | None]


class Saved(BaseModel):
    bytes: int
    saved_at: float


class Status(BaseModel):
    status: str


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
