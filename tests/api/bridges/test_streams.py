import logging
import pickle

import pytest

import gvf
from gvf import limits
from gvf.api.bridges import streams as streams_module
from gvf.api.bridges.reports import Complaints
from gvf.api.bridges.streams import Streams
from gvf.spec.topics import UNAVAILABLE
from gvf.spec.validation import validate_spec
from tests.api.bridges.programs import Steps

SPEC = {"time": {"rate": 10}, "signals": {"near": {"topic": "+/scan", "field": "ranges[0]"}}, "gvfs": []}


def test_a_message_that_breaks_the_reader_is_counted_and_the_next_is_learned(server, name):
    scan = {"ranges": [1], "range_min": 0, "range_max": 5}
    with gvf.connect(server.url) as client:
        horde = client.horde(name, SPEC)
        with horde.feed() as feed:
            streams = Streams(validate_spec(SPEC), feed)
            for k, message in enumerate([scan, scan | {"ranges": [10**400]}, scan, scan]):
                streams.receive("a/scan", lambda message=message: message, k / 10)
        assert (streams.reports.unreadable, horde.info()["steps"]) == ({"+/scan": 1}, 2)


PLANT = {"x": {"topic": "plant/+/x"}, "mode": {"topic": "plant/+/mode"}, "air": {"topic": "air"}}


def say(steps, topic, value, time, **options):
    steps.streams.receive(topic, lambda: value, time, **options)


def run(steps, start, end, *topics):
    """These topics speak at 10 Hz. Gives the steps of that time."""
    steps.taken.clear()
    for k in range(round(10 * start), round(10 * end)):
        for topic in topics:
            say(steps, topic, k + 2, k / 10)
        steps.streams.advance(lambda k=k: k / 10 + 0.09)
    return steps


def test_a_machine_whose_steady_topics_stop_has_gone_and_keeps_its_mode_for_its_return():
    steps = Steps(signals=PLANT)
    say(steps, "plant/a/mode", 3, 0)
    assert run(steps, 0, 20, "plant/a/x", "air").of("mode", "a") == [3] * 200
    assert len(run(steps, 20, 100, "air").taken) <= 5
    say(steps, "plant/a/x", "offline", 100)
    assert not run(steps, 100, 110, "air").taken
    assert run(steps, 110, 111, "plant/a/x", "air").of("mode", "a") == [3] * 10


@pytest.mark.parametrize(("times", "quiet"), [([0], 300), ([0, 0.1, 0.2, 0.3], 10), ([0, 50, 60, 200], 560)])
def test_a_machine_with_no_steady_topic_may_be_quiet_for_a_few_of_its_gaps(times, quiet):
    steps = Steps(signals=PLANT)
    for k, time in enumerate(times):
        say(steps, "plant/a/mode", k + 2, time)
    steps.taken.clear()
    steps.streams.advance(lambda: 5000)
    assert len(steps.taken) == pytest.approx(10 * quiet, abs=6)


def test_a_lone_stream_of_contacts_holds_for_as_long_as_they_are_quiet():
    steps = Steps(signals={"window": {"topic": "window"}}, time={"rate": 0.1})
    say(steps, "window", "ON", 0)
    steps.streams.advance(lambda: 80_000)
    assert steps.of("window") == [1] * 8000


def test_a_retained_message_is_a_value_but_no_sign_of_life():
    steps = Steps(signals=PLANT)
    for machine in "ab":
        say(steps, f"plant/{machine}/mode", "ON", 0, is_retained=True)
    assert not run(steps, 0, 20, "air").taken
    assert run(steps, 20, 21, "plant/a/x", "air").taken == [
        ("a", {"x": k, "mode": 1, "air": k}) for k in range(202, 212)
    ]


def test_a_retained_measurement_may_be_a_dead_sensors_and_counts_only_with_silent_after():
    for more, air in (({}, UNAVAILABLE), ({"silent_after": {"air": 60}}, 21.5)):
        steps = Steps(signals={name: {"topic": name} for name in ("x", "air")}, **more)
        say(steps, "air", 21.5, 0, is_retained=True)
        assert set(run(steps, 0, 5, "x").of("air")) == {air}


def test_a_room_of_contacts_may_be_quiet_for_a_day():
    steps = Steps(signals={"window": {"topic": "home/+/window"}}, time={"rate": 0.01})
    say(steps, "home/hall/window", "OFF", 0)
    for hour in range(48):
        steps.streams.advance(lambda hour=hour: 3600 * hour)
    assert len(steps.taken) == 864


def test_a_lone_stream_goes_on_for_a_contact_that_outlives_its_steady_topics():
    steps = run(Steps(signals={name: {"topic": name} for name in ("x", "window")}), 0, 5, "x")
    say(steps, "window", "ON", 100)
    steps.streams.advance(lambda: 1100)
    assert steps.of("window").count(1) == pytest.approx(10_000, abs=6)


def test_a_retained_message_starts_steps_where_the_spec_says_how_long_it_holds():
    steps = Steps(signals={"mode": PLANT["mode"]}, silent_after={"plant/+/mode": 1000})
    say(steps, "plant/a/mode", 3, 0, is_retained=True)
    steps.streams.advance(lambda: 5000)
    assert len(steps.taken) == 10_000


def test_after_a_lost_link_only_what_reports_on_change_is_taken_from_retained_messages():
    steps = Steps(signals={name: {"topic": name} for name in ("x", "dies", "window", "door")})
    for contact in ("window", "door"):
        say(steps, contact, "ON", 0)
    run(steps, 0, 5, "x", "dies").streams.restart()
    for topic in ("dies", "window"):
        say(steps, topic, 0, 60, is_retained=True)
    assert not run(steps, 60, 61).taken
    assert run(steps, 61, 62, "x").taken[-1][1] == {"x": 621, "dies": UNAVAILABLE, "window": 0, "door": UNAVAILABLE}
    assert steps.starts == 2


def test_a_new_machine_knows_that_a_shared_topic_has_died():
    steps = run(Steps(signals=PLANT), 0, 5, "air")
    assert set(run(steps, 10, 12, "plant/a/x").of("air", "a")) == {UNAVAILABLE}


@pytest.mark.parametrize("payload", [1, "offline", "garbled"])
def test_names_that_have_gone_give_way_and_take_no_more_room(monkeypatch, payload):
    monkeypatch.setattr(limits, "STREAMS", 50)
    monkeypatch.setattr(streams_module, "_CROWD", 10)
    steps, sizes = Steps(signals=PLANT), []
    for second in range(40):
        for k in range(10):
            say(steps, f"plant/boot{second}.{k}/x", payload, second)
        assert len(run(steps, second, second + 1, "plant/stays/x").of("x", "stays")) >= 5
        steps.streams.report_silence(second + 1, second)
        sizes.append(len(pickle.dumps([vars(steps.streams)[part] for part in ("_active", "_resting", "reports")])))
    assert len(run(steps, 40, 42, "plant/new/x").of("x", "new")) >= 15
    assert sizes[-1] < 1.1 * sizes[20]


def test_a_sensor_that_misses_readings_does_not_fill_the_log(caplog):
    steps = Steps(signals={"x": PLANT["x"]})
    caplog.set_level(logging.INFO, "gvf")
    for k in range(100):
        say(steps, "plant/a/x", k if k % 3 < 2 else "nan", k / 10)
        steps.streams.advance(lambda k=k: k / 10 + 0.09)
        steps.streams.report_silence(k / 10 + 0.09, k / 10)
    assert steps.of("x", "a") == [k for k in range(100) if k % 3 < 2]
    assert len(caplog.records) == 1


def test_complaints_are_thinned_and_counted(caplog):
    now = [0]
    complaints = Complaints("it says", lambda: now[0])
    for now[0] in range(100):
        complaints.tell(f"channel {now[0]}")
    assert len(caplog.messages) == 6
    assert "more since the last" in caplog.messages[-1]
