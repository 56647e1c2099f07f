"""What lies behind the dashboard."""

import threading

import numpy as np
import pytest

import gvf
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.questions.words import question_in_words
from gvf.service.observability import answers, recorder, views
from gvf.service.observability.metrics import build_metrics
from gvf.service.registry import Registry
from gvf.service.settings import Settings
from gvf.service.stores import open_store
from gvf.spec import GvfSpec, HordeSpec
from tests.support.hordes import ROBOT, counter, feed, robot_transitions
from tests.support.specs import many


class Watcher(Keeper):
    def __init__(self, spec):
        self.recorder, self.engine = recorder.Recorder(), Engine.create(spec, self)

    def watched(self, batch):
        return self.recorder.watched(batch, self.engine.state.compiled.names)

    def publish(self, batch, watched, result):
        self.recorder.take(batch, watched, result)


def test_a_recording_is_bounded_and_ends_when_nobody_reads_it():
    watcher = Watcher(counter())
    recording = watcher.recorder.record("y", "default")
    watcher.engine.learn({"transitions": feed(*range(recorder.STEPS_KEPT + 11))})
    numbers = [row[0] for row in recording.rows_after(0)]
    assert numbers == list(range(numbers[0], numbers[0] + recorder.STEPS_KEPT))
    assert [row[0] for row in recording.rows_after(numbers[-2])] == numbers[-1:]
    recording.read_at -= recorder.LINGER_SECONDS
    watcher.engine.learn({"transitions": feed(1)})
    assert watcher.recorder.recordings == []


def test_a_slow_stream_is_recorded_while_nobody_looks_but_not_for_another_question():
    watcher = Watcher(counter())

    def values():
        live = answers.live(watcher.engine.state, watcher.recorder, "y", "default", "", 0)
        return [row[recorder.FIELDS.index("value")] for row in live["rows"]]

    assert values() == []
    watcher.recorder.recordings[0].read_at -= 100 * recorder.LINGER_SECONDS
    watcher.engine.learn({"transitions": feed(1, 2, 3)})
    assert values() == [0, 2, 3]
    watcher.engine.put_gvf("y", {"cumulant": "-x"}, replace=True)
    assert values() == []


def test_the_recording_read_longest_ago_makes_way():
    watcher = Watcher(many(20))
    recordings = [watcher.recorder.record(f"g{k}", "default") for k in range(20)]
    watcher.engine.learn({"transitions": feed(1, 2)})
    assert [len(recording.rows_after(0)) for recording in recordings] == [0] * 12 + [2] * 8


@pytest.mark.parametrize("order", ["relative_error", "value"])
@pytest.mark.parametrize("descending", [True, False])
def test_the_table_agrees_with_the_api(server, client, name, order, descending):
    horde = client.horde(name, ROBOT)
    horde.send(robot_transitions(300), stream="a")
    detailed = horde.predictions("a", detail=True)
    known = {each["name"]: each["stats"] | detailed[each["name"]] for each in horde.gvfs()}
    query = {"horde": name, "stream": "a", "order": order, "descending": descending}
    page = server.http.get("/dashboard/gvfs", params=query).json()
    assert [row[order] for row in page["gvfs"]] == sorted((each[order] for each in known.values()), reverse=descending)
    for row in page["gvfs"]:
        shown, want = row | {"updated_at": page["updated_at"]}, known[row["name"]]
        assert all(shown[key] == want[key] for key in (*detailed[row["name"]], "relative_error"))


def test_a_description_is_kept_until_another_is_sent_and_costs_no_learning():
    horde = gvf.Horde(counter() | {"description": "A counter."})
    horde.send(feed(1, 2))
    for sent, kept in [({}, "A counter."), ({"description": "New."}, "New."), ({"description": ""}, None)]:
        horde.update(sent)
        assert (horde.info()["spec"].get("description"), horde.predictions()["y"]) == (kept, 2)


def test_watching_changes_nothing_that_is_learned():
    watcher = Watcher(ROBOT)
    watched, alone = watcher.engine, Engine.create(ROBOT, Keeper())
    for transition in robot_transitions(100):
        answers.live(watched.state, watcher.recorder, "bump-etd", "default", "", 0)
        replies = [engine.learn({"transitions": [transition]}).values for engine in (watched, alone)]
        np.testing.assert_array_equal(*replies)


def test_the_views_and_a_scrape_answer_while_the_writer_is_busy(tmp_path):
    store = open_store(f"sqlite:///{tmp_path}/gvf.db", False)
    store.claim()
    registry, release = Registry(store, Settings()), threading.Event()
    registry.not_ready = None
    registry.create("h", counter())
    runner = registry.horde("h")
    busy = runner.submit(lambda _: release.wait(30))
    assert views.overview(registry)["hordes"][0]["gvfs"] == 1
    assert views.stream_page(runner.engine.state, "", None)["total"] == 0
    assert answers.gvf_page(runner.engine.state, "default", answers.Listing(order="trust"))["found"] == 1
    assert answers.live(runner.engine.state, runner.recorder, None, "default", "", 0)["name"] == "y"
    assert build_metrics(registry).get_sample_value("gvf_queue_depth", {"horde": "h"}) == 1
    release.set()
    assert busy.result(), "they waited for the writer"
    store.close()


@pytest.mark.parametrize(
    ("path", "status"),
    [("/static/none.js", 404), ("/static/vendor", 404), ("/dashboard/live?horde=none", 404), ("/dashboard/gvfs", 422)],
)
def test_a_wrong_address_is_a_problem(server, path, status):
    assert server.http.get(path).json()["status"] == status


@pytest.mark.parametrize(
    ("gvf", "words"),
    [
        ({"cumulant": "front", "gamma": 0.95}, "How much will “front” add up to over about the next 20 steps"),
        ({"cumulant": "front", "gamma": 0.0}, "What will “front” be at the next step"),
        ({"cumulant": "reward", "gamma": 1.0}, "How much will “reward” add up to until the episode ends"),
        ({"cumulant": 1.0, "gamma": "0 if bump else 1"}, "How many steps will pass until “bump”"),
        (
            {"cumulant": 1.0, "gamma": "0 if x > 2 else 0.9"},
            "How many steps will pass until “x > 2” or for about 10 steps, whichever ends first",
        ),
        ({"cumulant": 2.0, "gamma": "x / 2"}, "How much will “2” add up to while each step is discounted by “x / 2”"),
        (
            {"cumulant": 0.0, "gamma": "0 if bump else 1", "terminal": "left"},
            "What will “left” be at the end, looking ahead until “bump”",
        ),
        ({"ask": {"average": "x", "over": "2s"}}, "What will “x” average over about the next 2s"),
        ({"ask": {"time_until": "bump"}}, "How long will it be until “bump”"),
        ({"ask": {"value": "x", "in": 30}}, "What will “x” be in 30 steps"),
        ({"ask": {"chance": "bump", "within": "10m"}}, "What is the chance of “bump” within 10m"),
    ],
)
def test_questions_in_words(gvf, words):
    assert question_in_words(GvfSpec(name="g", **gvf), HordeSpec()) == f"{words}, if things go on as usual?"


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"kind": "discrete", "probs": {"stop": 0.0, "go": 1.0}}, "if the action is always “go”?"),
        ({"kind": "discrete", "probs": {"stop": 0.5, "go": 0.5}}, "if actions follow the policy “p”?"),
        ({"kind": "when", "condition": "action[0] > 0"}, "if every action meets “action[0] > 0”?"),
        ({"kind": "greedy", "gvf": "q", "epsilon": 0.1}, "to make “q” largest, and at random 10% of the time?"),
    ],
)
def test_policies_in_words(policy, words):
    assert question_in_words(
        GvfSpec(name="g", cumulant="x", gamma=0.5, policy="p"), HordeSpec(policies={"p": policy})
    ).endswith(words)
