"""Robots' recordings: which fields are sensors, and their readings on the ticks of one clock."""

import json
import math
import sqlite3
from contextlib import closing
from pathlib import Path

import foxglove
import numpy as np
import pytest

import gvf
from gvf.readers.opening import open_log
from gvf.readers.options import Arrangement, Choice
from gvf.readers.sensor_spec import sensor_spec
from gvf.readers.sensors import choose_sensors
from gvf.readers.transitions import Transitions
from gvf.spec.source import load_spec
from gvf.spec.validation import validate_spec
from tests.support.commands import read_out
from tests.support.recordings import Ros, header, heading, write_ulog

IMU, JOINTS, SCAN = (f"sensor_msgs/msg/{name}" for name in ("Imu", "JointState", "LaserScan"))
NUMBER = "std_msgs/msg/Float64"
START, STEPS = 1.7e9, range(40)
YAWS = [(k / 4 + math.pi) % math.tau - math.pi for k in STEPS]


def imu(k, stamp=None):
    fields = {"orientation": heading(k / 4, (-1) ** k), "angular_velocity": {"z": k}, "orientation_covariance": [k] * 9}
    return fields | {"header": header(START + k / 10 if stamp is None else stamp)}


def robot():
    for k in STEPS:
        time, turn = START + k / 10, slice(None, None, (-1) ** k)
        yield time, "/imu", IMU, imu(k)
        yield time + 0.01, "/joints", JOINTS, {"name": ["hip", "knee"][turn], "position": [k, -k][turn]}
        yield time + 0.02, "/cmd_vel", "geometry_msgs/msg/Twist", {"linear": {"x": k % 2}}
        yield time + 0.03, "/status", "std_msgs/msg/String", {"data": "ok"}


READINGS = {
    "/imu.orientation.yaw": YAWS,
    "/imu.angular_velocity.z": list(STEPS),
    "/joints.position.hip": list(STEPS),
    "/joints.position.knee": [-k for k in STEPS],
}


@pytest.fixture(scope="module")
def ros():
    return Ros()


@pytest.fixture(scope="module")
def bag(ros, tmp_path_factory):
    return ros.write(tmp_path_factory.mktemp("bags") / "robot", robot())


def read(path, signal=(), ignore=(), **arrangement):
    choice = Choice(signal, ignore)
    log = open_log(path, arrangement=Arrangement(**arrangement), wanted=choice)
    transitions = Transitions(log, sensor_spec(log, choose_sensors(log, choice), {"0.5": 0.5}))
    rows = [transition["next_obs"] for transition in transitions]
    return {name: [row[name] for row in rows] for name in transitions.spec.signals}, transitions.account()


def assert_same(readings, wanted):
    assert list(readings) == list(wanted)
    np.testing.assert_allclose(list(readings.values()), list(wanted.values()), atol=1e-6)


@pytest.mark.parametrize("form", ["bag", "folder", "db3", "mcap", "no definitions"])
def test_every_form_of_a_bag_gives_its_sensors(ros, tmp_path, form):
    path = (Ros(1) if form == "bag" else ros).write(tmp_path / ("a.bag" if form == "bag" else form), robot())
    if form == "no definitions":  # As up to ROS 2 Humble.
        with closing(sqlite3.connect(next(path.glob("*.db3")))) as database:
            database.executescript("DELETE FROM message_definitions")
    readings, account = read(next(path.glob(f"*.{form}"), path) if path.is_dir() else path)
    assert_same(readings, READINGS)
    assert account["clock"]["step"] == pytest.approx(0.1)
    assert account["notes"] == ["Topics: /imu (10 Hz), /joints (10 Hz)."]
    left_out = account["columns_left_out"]
    assert (left_out["/cmd_vel"], left_out["/status"]) == ("a command", "not a sensor")


def test_fields_are_chosen_by_wildcards_and_the_rate_can_be_given(bag):
    assert list(read(bag, signal=["*.position.*"], ignore=["*hip"])[0]) == ["/joints.position.knee"]
    assert read(bag, signal=["/cmd_vel.linear.x"])[0] == {"/cmd_vel.linear.x": [0, 1] * 20}
    assert len(read(bag, rate=5)[0]["/joints.position.hip"]) == 20
    with pytest.raises(gvf.InvalidInput, match=r"did you mean '/joints.position.hip'"):
        read(bag, signal=["/joints.position.hop"])


def test_a_step_is_a_tick_and_not_a_message(ros, tmp_path):
    rates = {"/slow": 5, "/middle": 10, "/fast": 100}
    messages = [(k / r, topic, NUMBER, {"data": k / r}) for topic, r in rates.items() for k in range(r, 9 * r)]
    readings, _ = read(ros.write(tmp_path / "bag", messages))
    np.testing.assert_allclose(readings["/middle.data"][:-1], np.arange(10, 90) / 10)
    np.testing.assert_allclose(readings["/slow.data"][:-1], np.arange(10, 90) // 2 / 5)


@pytest.mark.parametrize(
    ("recorded", "stamped"),
    [
        (lambda k: START + k / 10, lambda k: 3.0),
        (lambda k: START + k / 30, lambda k: 3 + k / 10),
        (lambda k: START + k // 20 + k * 1e-6, lambda k: 3 + k / 10),
    ],
    ids=["stamps stand still", "a fast simulation", "recorded in bursts"],
)
def test_the_clock_that_runs_with_the_robot_is_chosen(ros, tmp_path, recorded, stamped):
    readings, account = read(
        ros.write(tmp_path / "bag", [(recorded(k), "/imu", IMU, imu(k, stamped(k))) for k in STEPS])
    )
    assert (readings["/imu.angular_velocity.z"], account["clock"]["step"]) == (list(STEPS), pytest.approx(0.1))


def test_a_lasers_infinity_is_clear(ros, tmp_path):
    limits = {"range_min": 0.25, "range_max": 8}
    scans = [{"ranges": [[1.5, math.inf, 0][k % 3], *[2 + k % 2] * 19], **limits} for k in STEPS]
    readings, _ = read(ros.write(tmp_path / "bag", [(k / 10, "/scan", SCAN, scan) for k, scan in enumerate(scans, 1)]))
    assert [ranges[0] for ranges in readings["/scan.ranges"][:4]] == [1.5, 8, 8, 1.5]


def test_what_cannot_be_decoded_is_reported_and_passed_over(ros, tmp_path):
    damaged = [(START + k / 10, "/odd", IMU, b"\0\1\0\0?") for k in STEPS]
    path = ros.write(tmp_path / "bag", [*robot(), *damaged, (START + 1.04, "/imu", IMU, b"\0\1\0\0")])
    readings, account = read(path)
    assert_same(readings, READINGS)
    assert account["columns_left_out"]["/odd"] == "cannot be decoded"
    assert account["rows_left_out"][0]["count"] == 1


@pytest.mark.parametrize("name", ["a.bag", "a.db3", "a.mcap", "a.ulg"])
def test_a_file_that_is_no_recording_is_refused(tmp_path, name):
    (tmp_path / name).write_text("time,x\n" * 50)
    with pytest.raises(gvf.InvalidInput, match=r"cannot be read as a (ROS bag|ULog)"):
        open_log(tmp_path / name)


def test_a_ulog_gives_each_instance_of_a_topic_and_its_attitude_as_angles(tmp_path):
    formats = ["attitude:uint64_t timestamp;float[4] q;", "baro:uint64_t timestamp;uint32_t device_id;float p;"]
    turns = [(10**5 * (k + 1), math.cos(k / 8), 0, 0, math.sin(k / 8)) for k in STEPS]
    baros = [("baro", n, "QIf", [(10**5 * (k + 1) + 99, k % 2, 1000 + n + k) for k in STEPS]) for n in (0, 1)]
    readings, account = read(write_ulog(tmp_path / "a.ulg", formats, [("attitude", 0, "Q4f", turns), *baros]))
    assert_same(readings, {"attitude.q.yaw": YAWS, "baro.p": range(1000, 1040), "baro/1.p": range(1001, 1041)})
    assert account["clock"]["step"] == pytest.approx(0.1)


def test_px4s_heading_wraps_and_its_accuracy_is_no_sensor(cli, tmp_path):
    formats = ["vehicle_local_position:uint64_t timestamp;float heading;float eph;"]
    rows = [(10**5 * (k + 1), YAWS[k], k) for k in STEPS]
    cli(
        "init", write_ulog(tmp_path / "a.ulg", formats, [("vehicle_local_position", 0, "Qff", rows)]), "--out", "s.yaml"
    )
    signals = load_spec(Path("s.yaml"))["signals"]
    assert {name: signal["wraps"] for name, signal in signals.items()} == {"vehicle_local_position.heading": True}


def test_init_writes_a_spec_for_a_bridge_that_replays_alike(cli, bag):
    cli("init", bag, "--out", "spec.yaml")
    spec = load_spec("spec.yaml")
    yaw = spec["signals"]["/imu.orientation.yaw"]
    assert (yaw["topic"], yaw["field"], yaw["wraps"], spec["time"]) == ("/imu", "orientation.yaw", True, {"rate": 10})
    cli("replay", bag, "--out", "plain.csv")
    cli("replay", bag, "--spec", "spec.yaml", "--out", "spec.csv")
    np.testing.assert_equal(read_out(Path("spec.csv")), read_out(Path("plain.csv")))


def test_a_step_has_the_command_that_was_in_force(bag):
    nearest = {"stop": [0], "go": [1]}
    spec = {"signals": {"hip": {"topic": "/joints", "field": "position.hip"}}, "actions": list(nearest)}
    spec |= {"action_from": {"topic": "/cmd_vel", "field": ["linear.x"], "nearest": nearest}}
    transitions = Transitions(open_log(bag, wanted=validate_spec(spec)), spec)
    steps = [(transition.get("action"), transition["next_obs"]["hip"]) for transition in transitions]
    # The command that follows the reading 0 is `stop`.
    assert steps[:3] == [(None, 0), ("stop", 1), ("go", 2)]


def test_a_message_that_is_a_quaternion_gives_an_angle_that_wraps(ros, tmp_path):
    turns = [(START + k / 10, "/q", "geometry_msgs/msg/Quaternion", heading(k / 4, (-1) ** k)) for k in STEPS]
    log = open_log(ros.write(tmp_path / "bag", turns))
    assert choose_sensors(log, Choice()) == ["/q.yaw"] and log.recorded["signals"]["/q.yaw"]["wraps"]
    np.testing.assert_allclose(log.sheet.column("/q.yaw"), YAWS, atol=1e-9)


def test_scans_of_uneven_length_and_arrays_of_small_integers_are_sensors(ros, tmp_path):
    scans = [(START + k / 10, "/scan", SCAN, {"range_max": 99, "ranges": [k + 1] * (30 + k % 3)}) for k in STEPS]
    skins = [(START + k / 10, "/skin", "std_msgs/msg/UInt8MultiArray", {"data": [k] * 24}) for k in STEPS]
    log = open_log(ros.write(tmp_path / "bag", scans + skins))
    assert len(choose_sensors(log, Choice())) == 30 + 24
    assert log.sheet.column("/scan.ranges[29]").tolist() == [k + 1 for k in STEPS]
    assert log.sheet.column("/skin.data[23]").tolist() == list(STEPS)


def test_an_mcap_file_from_another_program_is_not_called_damaged(tmp_path):
    with foxglove.open_mcap(tmp_path / "other.mcap"):
        foxglove.log("/air", {"temperature": 20})
    with pytest.raises(gvf.InvalidInput, match="ROS 2 did not record"):
        open_log(tmp_path / "other.mcap")


def test_a_topic_that_dies_is_unavailable_and_a_latched_one_holds(ros, tmp_path):
    times = [START + k / 10 for k in range(100)]
    messages = [(time, "/x", NUMBER, {"data": k}) for k, time in enumerate(times)]
    messages += [(time, "/dies", NUMBER, {"data": math.nan if k == 20 else k}) for k, time in enumerate(times[:50])]
    path = ros.write(tmp_path / "bag", [*messages, (START, "/mode", NUMBER, {"data": 7})])
    signals = {name: {"topic": f"/{name}", "missing": "hold"} for name in ("x", "dies", "mode")}
    spec = validate_spec({"time": {"rate": 10}, "signals": signals})
    observations = [transition["next_obs"] for transition in Transitions(open_log(path, wanted=spec), spec)]
    assert [(obs["x"], obs["mode"]) for obs in observations] == [(k, 7) for k in range(100)]
    gone = ["unavailable"]
    assert [obs["dies"] for obs in observations] == [*range(20), *gone, *range(21, 50), *[49] * 4, *gone * 46]


def test_a_replay_learns_nothing_about_a_topic_that_has_died(ros, cli, tmp_path):
    messages = [(START + k / 10, "/x", NUMBER, {"data": k % 7}) for k in range(200)]
    messages += [(START + k / 10, "/dies", NUMBER, {"data": 2 + k % 2}) for k in range(50)]
    gvfs = [{"name": name, "cumulant": name, "gamma": 0, "learner": {"kind": "td"}} for name in ("x", "dies")]
    spec = {"time": {"rate": 10}, "signals": {name: {"topic": f"/{name}"} for name in ("x", "dies")}, "gvfs": gvfs}
    Path("spec.json").write_text(json.dumps(spec))
    cli("replay", ros.write(tmp_path / "bag", messages), "--spec", "spec.json", "--snapshot", "replayed.gvf")
    horde = gvf.Horde.load("replayed.gvf")
    assert horde.info()["steps"] == 199
    assert [horde.gvf(name)["stats"]["skipped"] for name in ("x", "dies")] == [0, 146]


def test_a_signal_that_no_message_has_is_refused(bag):
    signals = {name: {"topic": "/joints", "field": f"position.{name}"} for name in ("hip", "nee")}
    with pytest.raises(gvf.InvalidInput, match="'nee' never has one"):
        open_log(bag, wanted=validate_spec({"signals": signals}))


def test_indices_that_have_gone_off_are_not_held(ros, tmp_path):
    lists = [[1, 2], [3], [], [0, 4]]
    messages = [(START + k / 10, "/on", "std_msgs/msg/Int32MultiArray", {"data": on}) for k, on in enumerate(lists)]
    spec = validate_spec({"time": {"rate": 10}, "signals": {"on": {"topic": "/on", "indices": 5}}})
    transitions = Transitions(open_log(ros.write(tmp_path / "bag", messages), wanted=spec), spec)
    assert [transition["next_obs"]["on"] for transition in transitions] == lists
