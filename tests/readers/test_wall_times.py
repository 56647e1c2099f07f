"""Times with no offset are read on the clocks of the spec's zone."""

from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import gvf
from gvf.readers.opening import open_log
from gvf.readers.options import Arrangement, Choice, Format
from gvf.readers.sensors import choose_sensors
from gvf.readers.transitions import Transitions
from gvf.spec.source import load_spec
from gvf.spec.validation import validate_spec
from tests.support.commands import read_out, write_log

BRUSSELS, PLAIN = "Europe/Brussels", "%Y-%m-%d %H:%M:%S"
SPRING, AUTUMN = (datetime(2025, *day, 1, tzinfo=UTC).timestamp() for day in ((3, 30), (10, 26)))
CHANGES = [
    (BRUSSELS, SPRING),
    (BRUSSELS, AUTUMN),
    *(("Australia/Lord_Howe", instant) for instant in (1_743_865_200, 1_759_591_800)),  # By half an hour.
    *(("America/Santiago", instant) for instant in (1_743_908_400, 1_757_217_600)),  # At midnight.
]


def around(instant, step=900):
    return instant + np.arange(-86_400, 86_400, step)


def written(times, zone=BRUSSELS, form=PLAIN):
    return [datetime.fromtimestamp(time, ZoneInfo(zone)).strftime(form) for time in times]


@pytest.fixture
def read(tmp_path):
    def read(header, lines, zone=BRUSSELS, signals=("x",), **arrangement):
        """Each signal's readings in the order learned, and the notes."""
        (tmp_path / "log.csv").write_text("\n".join([header, *lines, ""]))
        spec = validate_spec({"signals": {name: {} for name in ("t", *signals)}, "time": "t", "time_zone": zone})
        log = open_log(tmp_path / "log.csv", arrangement=Arrangement(**arrangement), wanted=spec)
        rows = [transition["next_obs"] for transition in Transitions(log, spec)]
        return {name: [row[name] for row in rows] for name in spec.signals} | {"notes": " ".join(log.remarks.notes)}

    return read


def rows_of(texts):
    return [f"{text},{k / 8}" for k, text in enumerate(texts)]


def assert_whole(got, times):
    assert got["t"] == pytest.approx(list(times), abs=1e-3, rel=0)
    assert got["x"] == [k / 8 for k in range(len(times))]


@pytest.mark.parametrize("step", [600, 1800, 3600])
@pytest.mark.parametrize(("zone", "instant"), CHANGES)
def test_through_a_change_of_summer_time(read, zone, instant, step):
    times = around(instant, min(step, 1800) if "Howe" in zone else step)
    got = read("time,x", rows_of(written(times, zone)), zone)
    assert_whole(got, times)
    assert (
        got["notes"]
        == f"Times with no offset are read on the clocks of {zone}. If they are in UTC, give --time-zone UTC."
    )


@pytest.mark.parametrize("step", [900, 3600])
@pytest.mark.parametrize(
    "arranged", [reversed, lambda rows: sorted(rows, key=lambda row: row[:19]), lambda rows: rows * 2]
)
def test_the_repeated_hour_newest_first_or_sorted_as_text_or_exported_twice(read, arranged, step):
    times = around(AUTUMN, step)
    assert_whole(read("time,x", arranged(rows_of(written(times)))), times)


def test_the_repeated_hour_with_uneven_steps_or_a_coarse_clock(read):
    uneven = AUTUMN - 20_000 + np.random.default_rng(0).integers(1, 600, 150).cumsum()
    for times in (uneven, np.repeat(around(AUTUMN, 600), 3)):
        assert_whole(read("time,x", rows_of(written(times))), times)


@pytest.mark.parametrize("step", [900, 3600])
def test_each_machine_and_each_tag_has_its_own_repeated_hour(read, step):
    times = around(AUTUMN, step)
    rows = rows_of(written(times))
    for lines in ([f"{n},{row}" for row in rows for n in "xy"], [f"{n},{row}" for n in "xy" for row in rows]):
        assert read("machine,time,x", lines)["t"] == np.tile(times, 2).tolist()
        assert_whole(read("tag,time,value", lines, signals="xy"), times)


@pytest.mark.parametrize("step", [60, 900, 3600])
@pytest.mark.parametrize("instant", [SPRING, AUTUMN])
def test_an_even_grid_keeps_every_row_and_its_hours(read, instant, step):
    texts = written(around(instant, step), "UTC")
    got = read("time,x", rows_of(texts))
    assert got["x"] == [k / 8 for k in range(len(texts))]
    assert (np.diff(got["t"]) >= step / 2).all()
    moved = {text[:13] for text, shown in zip(texts, written(got["t"]), strict=True) if text != shown}
    assert moved <= {"2025-03-30 01", "2025-03-30 02"}
    assert ("those clocks skipped" in got["notes"]) == (instant == SPRING)


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("logged", "%d.%m.%Y %H:%M"),
        ("logged", "%m/%d/%y %I:%M:%S %p"),
        ("time", "%Y%m%d%H%M"),
        ("Date,Time", "%Y-%m-%d,%H:%M:%S"),
        ("YY,MM,DD,hh,mm", "%Y,%m,%d,%H,%M"),
        *(("time", f"%Y-%m-%d{time}%z") for time in ("T%H:%M:%S", " %H:%M:%S ", " %H:%M:%S.%f")),
    ],
)
def test_however_the_time_is_written(read, header, form):
    assert_whole(read(f"{header},x", rows_of(written(around(AUTUMN), form=form))), around(AUTUMN))


def test_a_spreadsheets_days_are_on_the_wall_too(read):
    times = around(SPRING + 10 * 86_400)
    assert_whole(read("date,x", rows_of((times + 7200) / 86_400 + 25_569)), times)


def test_times_that_say_their_zone_stay_as_they_are(read):
    times = around(AUTUMN)
    for header, texts, flags in [
        ("time", times, {}),
        ("time", written(times, "UTC", "%Y-%m-%dT%H:%M:%SZ"), {}),
        ("time", written(times, "UTC", f"{PLAIN} UTC"), {}),
        ("time", written(times, "Asia/Tokyo", "%Y%m%dT%H%M%S%z"), {"time_format": "%Y%m%dT%H%M%S%z"}),
        ("time_utc", written(times, "UTC"), {}),
        ("time", written(times, "UTC"), {"time_zone": "UTC"}),
        ("time", written(times, "Etc/GMT-1"), {"time_zone": "Etc/GMT-1"}),
        ("time", written(times[:50], "UTC", f"{PLAIN}Z") + written(times[50:]), {}),
    ]:
        assert_whole(read(f"{header},x", rows_of(texts), **flags), times)


def test_another_column_of_dates_is_in_the_same_zone(read):
    times = around(SPRING)
    got = read(
        "time,due,x", rows_of(map(",".join, zip(written(times), written(times + 7200), strict=True))), signals=["due"]
    )
    assert got["due"] == (times + 7200).tolist()


def test_changing_offsets_get_a_hint_where_there_is_no_zone(read):
    changing, steady = (rows_of(written(around(at), form=f"{PLAIN}%z")) for at in (SPRING, SPRING - 1e6))
    assert "offsets +0100 and +0200" in read("time,x", changing, zone=None)["notes"]
    assert read("time,x", changing)["notes"] == read("time,x", steady, zone=None)["notes"] == ""


def test_with_no_spec_the_flag_gives_the_horde_the_clock_and_the_zone(cli):
    times = around(AUTUMN)
    write_log(Path("log.csv"), **{"Read at": written(times)}, x=np.sin(times / 9000))
    cli("init", "log.csv", "--time-zone", BRUSSELS, "--out", "spec.yaml")
    spec = load_spec("spec.yaml")
    assert (spec["time"], spec["time_zone"]) == ({"rate": pytest.approx(1 / np.diff(times)[0], rel=1e-5)}, BRUSSELS)
    direct = cli.json("replay", "log.csv", "--time-zone", BRUSSELS, "--out", "out.csv")
    assert read_out(Path("out.csv"))["time"].tolist() == times.tolist()
    assert cli.json("replay", "log.csv", "--spec", "spec.yaml")["gvfs"] == direct["gvfs"]
    assert "--time-zone: unknown time zone 'Paris'; did you mean" in cli.refusal(
        "init", "log.csv", "--time-zone", "Paris"
    )
    assert "has no clock" in cli.refusal("init", "log.csv", "--time-zone", "UTC", "--time", "none")


@pytest.fixture
def opened(tmp_path):
    def opened(header, lines, **arrangement):
        (tmp_path / "log.csv").write_text("\n".join([header, *lines, ""]))
        return open_log(tmp_path / "log.csv", arrangement=Arrangement(**arrangement))

    return opened


def column(log, name):
    return log.sheet.column(name)[log.order].tolist()


def long_rows(texts, by_tag, newest_first):
    rows = [(tag, f"{text},{tag},{k / 8 + (tag == 'b')}") for k, text in enumerate(texts) for tag in "ab"]
    lines = [line for _, line in (sorted(rows, key=lambda row: row[0]) if by_tag else rows)]
    return lines[::-1] if newest_first else lines


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("by_tag", [False, True])
@pytest.mark.parametrize("has_flag", [False, True])
@pytest.mark.parametrize(
    ("zone", "instant", "step"), [(BRUSSELS, AUTUMN, 900), ("America/Chicago", 1_762_066_800, 3600)]
)
def test_a_long_table_keeps_both_of_the_repeated_hours(opened, zone, instant, step, has_flag, by_tag, newest_first):
    times = around(instant, step)
    log = opened(
        "time,tag,value", long_rows(written(times, zone), by_tag, newest_first), time_zone=zone * has_flag or None
    )
    assert column(log, "a") == [value - 1 for value in column(log, "b")] == [k / 8 for k in range(len(times))]
    assert written(log.times(), zone if has_flag else "UTC") == written(times, zone)
    assert times[log.breaks].tolist() == ([] if has_flag else [instant - step])


@pytest.mark.parametrize("zone", [None, BRUSSELS])
def test_a_seldom_read_tag_is_not_moved_into_the_hour_before(opened, zone):
    times, lines = around(AUTUMN, 600), []
    for k, text in enumerate(written(times)):
        lines += [f"{text},a,{k / 8}", *[f"{text},b,{k / 8}"] * (k % 29 == 1)]
    log = opened("time,tag,value", lines, time_zone=zone)
    assert np.flatnonzero(np.isfinite(column(log, "b"))).tolist() == list(range(1, len(times), 29))


@pytest.mark.parametrize("by_tag", [False, True])
@pytest.mark.parametrize("rate", [None, 1])
def test_a_long_table_keeps_the_rows_after_its_clock_starts_again(opened, by_tag, rate):
    log = opened("time,tag,value", long_rows([*range(30), *range(20)], by_tag, False), rate=rate)
    assert column(log, "a") == [value - 1 for value in column(log, "b")] == [k / 8 for k in range(50)]
    assert np.flatnonzero(log.breaks).tolist() == [29]


def test_a_long_table_that_was_exported_twice_is_read_once(opened):
    log = opened("time,tag,value", long_rows(written(around(SPRING - 1e6)), False, False) * 2)
    assert column(log, "a") == [k / 8 for k in range(192)]


@pytest.mark.parametrize(
    ("header", "form", "flags"),
    [
        *(("time", f"{PLAIN}{mark}", {}) for mark in (" %Z", " %Z%z", " %z %Z", " IST%z", " GMT%z (Local Time)")),
        *(("time", f"{PLAIN} {mark}", {"time_format": f"{PLAIN} {mark}"}) for mark in ("%Z", "%Z%z", "IST%z")),
        ("time", f"{PLAIN} {BRUSSELS}", {}),
        ("time", "%Y-%m-%dT%H:%M:%S.%f%z[Europe/Brussels]", {}),
        ("time", "%d.%m.%Y\xa0%H:%M\xa0%Z", {}),
        ("time", "%m/%d/%Y %I:%M %p %Z", {"time_zone": "Asia/Tokyo"}),
        ("time", "%a %b %d %H:%M:%S %Z %Y", {}),
        ("time", "%Y%m%d%H%M%z", {"time_format": "%Y%m%d%H%M%z", "time_zone": "Asia/Tokyo"}),
        ("Date,Time", "%Y-%m-%d,%H:%M:%S%z", {}),
        ("Date,Time", "%Y-%m-%d,%H:%M %Z", {}),
    ],
)
def test_however_the_zone_is_written(opened, header, form, flags):
    log = opened(f"{header},x", rows_of(written(around(AUTUMN), form=form)), **flags)
    assert log.stamps().tolist() == around(AUTUMN).tolist()


@pytest.mark.parametrize("zone", ["America/St_Johns", "Asia/Kathmandu", "Pacific/Kiritimati", "UTC"])
def test_iso_times_with_and_without_a_fraction(opened, zone):
    times = AUTUMN + np.arange(40) / 4
    texts = [datetime.fromtimestamp(time, ZoneInfo(zone)).isoformat() for time in times]
    assert opened("time,x", rows_of(texts), time_zone="Asia/Tokyo").stamps().tolist() == times.tolist()


@pytest.mark.parametrize(
    ("zone", "instant"),
    [
        ("Europe/London", SPRING),
        ("America/Los_Angeles", 1_762_074_000),
        ("Europe/Dublin", AUTUMN),
        ("Asia/Tokyo", SPRING),
    ],
)
def test_letters_that_have_one_meaning(opened, zone, instant):
    log = opened("time,x", rows_of(written(around(instant), zone, f"{PLAIN} %Z")))
    assert log.stamps().tolist() == around(instant).tolist()


@pytest.mark.parametrize(
    ("zone", "letters"),
    [
        *((zone, "%Z") for zone in ("America/Chicago", "Asia/Shanghai", "Asia/Kolkata", "Asia/Manila")),
        ("Asia/Singapore", "SGT"),
        ("Europe/Berlin", "MEZ"),
    ],
)
def test_letters_of_several_meanings_or_none_give_only_the_order_until_the_zone_is_named(opened, read, zone, letters):
    times = around(AUTUMN + 30 * 86_400)
    lines = rows_of(written(times, zone, f"{PLAIN} {letters}"))[::-1]
    log = opened("time,x", lines)
    assert (log.has_seconds, column(log, "x")) == (False, [k / 8 for k in range(len(times))])
    with pytest.raises(gvf.InvalidInput, match="name the logger's zone with --time-zone"):
        read("time,x", lines)
    assert_whole(read("time,x", lines, time_zone=zone), times)


def test_letters_that_tzdata_gives_to_another_place_can_be_overruled(opened):
    lines = rows_of(written(around(AUTUMN), "Asia/Riyadh", f"{PLAIN} AST"))
    assert "AST is read as UTC-4" in opened("time,x", lines).remarks.notes[0]
    assert opened("time,x", lines, time_zone="Asia/Riyadh").stamps().tolist() == around(AUTUMN).tolist()


def test_a_long_table_with_decimal_commas_is_refused_until_the_flag_is_given(tmp_path):
    rows = long_rows(written(times := around(AUTUMN)), False, False)
    (path := tmp_path / "log.csv").write_text(
        "\n".join(["time,tag,value", *rows, ""]).replace(",", ";").replace(".", ",")
    )
    with pytest.raises(gvf.InvalidInput, match="give --decimal-comma"):
        choose_sensors(open_log(path), Choice())
    assert column(open_log(path, Format(decimal_comma=True)), "a") == [k / 8 for k in range(len(times))]
