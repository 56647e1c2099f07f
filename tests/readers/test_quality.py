"""A reading that a historian does not mark as good is missing."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import gvf
from gvf.readers.opening import open_log
from gvf.readers.options import Choice, Format
from gvf.readers.sensors import choose_sensors
from tests.support.commands import write_log

STEPS = np.arange(40)
A, B = (80 + np.sin(STEPS / 4)).round(2), (50 + np.cos(STEPS / 5)).round(2)
FAILS = (STEPS >= 10) & (STEPS < 16)
WRITTEN, CLEAN = np.where(FAILS, 0, A), np.where(FAILS, np.nan, A)


def marks(good="Good", bad="Bad"):
    return np.where(FAILS, str(bad), str(good))


@pytest.fixture
def read(tmp_path):
    def read(columns, wanted=None, **form):
        write_log(tmp_path / "log.csv", **columns)
        log = open_log(tmp_path / "log.csv", Format(**form), wanted=wanted or Choice())
        sensors = choose_sensors(log, wanted or Choice())
        return dict(zip(sensors, log.sheet.numbers(sensors, log.order).T, strict=True)), log.account(sensors, [], "")

    return read


MARKS = [
    ("Quality", "Good", "Bad"),
    ("quality", "GOOD", "Uncertain"),
    ("StatusCode", "Good_LocalOverride", "BadNoCommunication"),
    ("QC", "", "suspect"),
    ("OPCQuality", 192, 0),
    ("quality", 192, 68),
    ("q", 192, 24),
    ("Status", 0, 0x80310000),
    ("Quality", "0x00000000", "0x40900000"),
    ("quality_code", 0, -(2**31)),
    ("dataintegrity", 192, 0),
    ("Status", "192 (Good)", "0 (Bad)"),
    ("Status", "StatusCode(Good)", "StatusCode(BadNoCommunication)"),
]


@pytest.mark.parametrize(("name", "good", "bad"), MARKS)
def test_a_long_tables_bad_readings_are_missing(read, name, good, bad):
    columns = {"tag": np.repeat(["a", "b"], 40), "time": np.tile(STEPS, 2), "value": np.r_[WRITTEN, B]}
    readings, account = read(columns | {name: np.r_[marks(good, bad), marks(good, good)]})
    np.testing.assert_equal(readings, {"a": CLEAN, "b": B})
    assert account["columns_left_out"] == {name: "quality marks"}
    assert account["notes"][0].startswith("6 reading(s) are not marked as good")


@pytest.mark.parametrize(
    "names",
    [
        ("TT1", "TT1_Quality", "TT10", "TT10_Quality"),
        ("TT1.Value", "TT1.Status", "TT2.Value", "TT2.Status"),
        ("flow (l/s)", "qc_flow", "level [m]", "qc_level"),
        ("a", "Quality", "b", "Quality "),
        ("TT1", "TT1Quality", "PT1", "PT1QC"),
        ("TT1.PV", "TT1.Status", "PT1.PV", "PT1.Status"),
    ],
)
@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad"), (192, 0)])
def test_each_sensor_may_have_its_own_marks(read, names, good, bad):
    columns = dict(zip(names, (WRITTEN, marks(good, bad), B, marks(good, good)), strict=True))
    np.testing.assert_equal(read({"time": STEPS} | columns)[0], {names[0]: CLEAN, names[2]: B})


def test_a_sensor_that_is_dead_throughout_has_only_zeros_for_codes(read):
    columns = {"a": A, "a_quality": [192] * 40, "b": B, "b_quality": [0] * 40}
    np.testing.assert_equal(read(columns)[0], {"a": A})


def test_a_rows_mark_spares_its_time_machine_and_action(tmp_path):
    columns = {"time": STEPS // 2, "machine": STEPS % 2 + 7, "action": STEPS % 3, "Quality": marks()}
    write_log(tmp_path / "log.csv", **columns, a=np.where(FAILS, "I/O Timeout", A.astype(str)), b=B)
    log = open_log(tmp_path / "log.csv", Format(quality="Quality"))
    assert choose_sensors(log, Choice()) == ["a", "b"] and log.streams.names == ["7", "8"]
    expected = np.c_[STEPS // 2, STEPS % 3, CLEAN, np.where(FAILS, np.nan, B)]
    np.testing.assert_equal(log.sheet.numbers(["time", "action", "a", "b"], log.order), expected)


def test_a_meters_bad_readings_are_missing(read):
    readings, _ = read({"litres": STEPS**2, "Quality": marks()})
    np.testing.assert_equal(readings, {"litres": np.where(FAILS, np.nan, STEPS**2)})


def test_a_vendors_own_codes_need_no_flag_beside_those_of_opc(read):
    columns = {"a": WRITTEN, "Quality": marks(0, 1), "OPCQuality": marks(192, 24)}
    np.testing.assert_equal(read(columns)[0], {"a": CLEAN})


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Quality", 0, 1),
        ("a_quality", 3, 0),
        ("Quality", "Gut", "Schlecht"),
        ("QC", "", "E"),
        ("RunQuality", "Good", "Bad"),
        ("Status", "Good", "Comm Fail"),
        ("Condition", "Good", "Timeout"),
        ("status", "OK", "BAD"),
        ("IsGood", True, False),
        ("Validity", 1, 0),
        ("integrity", 192, 0),
    ],
)
def test_marks_that_are_not_understood_are_refused_with_flags_that_cure(cli, name, good, bad):
    write_log(Path("log.csv"), time=STEPS, a=WRITTEN, **{name: marks(good, bad)})
    message = " ".join(cli.refusal("replay", "log.csv").split())
    flag = shlex.split(re.search(r"--(good-)?quality='[^']*'", message)[0])
    assert cli.json("replay", "log.csv", *flag)["log"]["missing"] == {"a": 6}
    for flag in ("--quality none", f"--ignore={name!r}"):
        assert flag in message
        assert not cli.json("replay", "log.csv", *shlex.split(flag))["log"]["missing"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("quality", STEPS % 5 + 3),
        ("quality", B),
        ("air_quality", marks(1, 2)),
        ("status", marks(0, 1)),
        ("status", marks(0, -1)),
        ("Q", STEPS % 5 + 192),
        ("Q", marks(192, 150)),
        ("Q", np.array([0, 64, 192, 256])[STEPS % 4]),
        ("status", marks(1, 192)),
        ("status", np.array([0, 1, 0x80000001, 3])[STEPS % 4]),
    ],
)
def test_a_sensor_with_such_a_name_marks_nothing(read, name, values):
    np.testing.assert_equal(read({"a": A, name: values})[0], {"a": A, name: values.astype(float)})


@pytest.mark.parametrize(
    "columns",
    [{"value": A, "quality": STEPS % 3}, {"a": A, "Status": ["Good", "Bad", "Stale", "Good"] * 10}],
    ids=["beside values", "among known words"],
)
def test_marks_need_not_be_mostly_alike_to_be_refused(read, columns):
    with pytest.raises(gvf.InvalidInput, match="--good-quality"):
        read(columns)


def test_a_column_that_is_asked_for_is_a_signal(read):
    readings, _ = read({"a": A, "quality": marks(192, 0)}, Choice(signal=["a", "quality"]))
    np.testing.assert_equal(readings, {"a": A, "quality": np.where(FAILS, 0, 192)})


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("status", "Goods in", "Badge scan"), ("status", "OK", "jammed"), ("note", "", "good run")],
)
def test_other_words_are_no_marks(read, name, good, bad):
    np.testing.assert_equal(read({"a": A, name: marks(good, bad)})[0], {"a": A})


def test_marks_may_stand_before_their_sensors(read):
    columns = {"time": STEPS, "Quality": marks(), "a": WRITTEN, "Quality ": marks(bad="Good"), "b": B}
    np.testing.assert_equal(read(columns)[0], {"a": CLEAN, "b": B})


def advised(read, columns):
    with pytest.raises(gvf.InvalidInput) as refusal:
        read(columns)
    flag, value = re.search(r"--((?:good-)?quality)='([^']*)'", str(refusal.value)).groups()
    return read(columns, **{flag.replace("-", "_"): value})[0]


def test_one_word_for_several_sensors_may_be_the_products(read):
    columns = {"a": WRITTEN, "b": B, "quality": marks("good", "bad")}
    np.testing.assert_equal(advised(read, columns), {"a": CLEAN, "b": np.where(FAILS, np.nan, B)})


@pytest.mark.parametrize(("good", "bad"), [(0, 1), ("Good", "Bad"), ("Good", "Comm Fail")])
@pytest.mark.parametrize("names", [("a_avg", "a_qc", "b_avg", "b_qc"), ("a", "first_qc", "b", "second_qc")])
def test_advice_leaves_each_sensor_its_own_marks(read, names, good, bad):
    columns = dict(zip(names, (WRITTEN, marks(good, bad), B, marks(good, good)), strict=True))
    if good == 0 and names[0] == "a":  # Such a column is a sensor, as `air_quality` is.
        found = read(columns, quality="first_qc,second_qc", good_quality="0")[0]
    else:
        found = advised(read, columns)
    np.testing.assert_equal(found, {names[0]: CLEAN, names[2]: B})


def test_a_vendors_good_mark_does_not_change_those_of_opc(read):
    columns = {"a": WRITTEN, "a_qc": marks(0, 1), "b": B, "b_qc": marks(192, 0), "c": B, "c_qc": marks(1, 1)}
    np.testing.assert_equal(advised(read, columns), {"a": CLEAN, "b": np.where(FAILS, np.nan, B)})


@pytest.mark.parametrize("bad", ["Bad", "Comm Fail"])
def test_an_ignored_column_marks_nothing_in_a_long_table(read, bad):
    columns = {"tag": np.repeat(["a", "b"], 40), "time": np.tile(STEPS, 2), "value": np.r_[WRITTEN, B]}
    readings, _ = read(columns | {"Status": np.tile(marks(bad=bad), 2)}, Choice(ignore=["Status"]))
    np.testing.assert_equal(readings, {"a": WRITTEN, "b": B})
