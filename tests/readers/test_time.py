"""A table's clock is read in seconds, and its rows in the order in which they happened."""

import uuid
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import gvf
from gvf.readers.opening import open_log
from gvf.readers.options import Arrangement, Choice, Format
from gvf.readers.sensors import choose_sensors
from gvf.readers.transitions import Transitions
from gvf.spec.validation import validate_spec

START = datetime(2025, 3, 14, 21, tzinfo=UTC)
MOMENTS = [START + timedelta(hours=k) for k in range(30)]
SECONDS = np.array([moment.timestamp() for moment in MOMENTS])
READINGS = [round(20 + np.sin(k), 3) for k in range(30)]
TIMED = {"signals": {"x": {}, "t": {}}, "time": "t", "gvfs": [{"name": "g", "ask": {"average": "x", "over": "5s"}}]}


@pytest.fixture
def opened(tmp_path):
    def opened(header, times, readings=READINGS, spec=None, **arrangement):
        (tmp_path / "log.csv").write_text("\n".join([f"{header},x", *map("{},{}".format, times, readings), ""]))
        log = open_log(
            tmp_path / "log.csv",
            arrangement=Arrangement(**arrangement),
            wanted=validate_spec(spec) if spec else Choice(),
        )
        return Transitions(log, spec or {"signals": {name: {} for name in choose_sensors(log, Choice())}})

    return opened


def observed(transitions):
    return [transition["next_obs"] for transition in transitions]


def breaks(transitions):
    return [k for k, transition in enumerate(transitions) if transition.get("truncated")]


def written(form):
    return [moment.strftime(form) for moment in MOMENTS]


CLOCKS = {
    "iso": ("time", written("%Y-%m-%dT%H:%M:%SZ")),
    "another zone": ("time", [f"{moment + timedelta(hours=2):%Y-%m-%d %H:%M:%S}+02:00" for moment in MOMENTS]),
    "day first": ("logged", written("%d.%m.%Y %H:%M")),
    "month first, with AM and PM": ("logged", written("%m/%d/%y %I:%M:%S %p")),
    "a named month": ("logged", written("%d-%b-%Y %H:%M:%S")),
    "hour 24": ("time", [text.replace("15 00:", "14 24:") for text in written("%Y-%m-%d %H:%M:%S")]),
    "digits": ("MESS_DATUM", written("%Y%m%d%H")),
    "date and time": ("Date,Time", written("%Y-%m-%d,%H:%M:%S")),
    "date and hour": ("YYYYMMDD,HH", written("%Y%m%d,%H")),
    "a calendar": ("YY,MM,DD,hh,mm", written("%Y,%m,%d,%H,%M")),
    "day of the year": ("Year,DOY,HHMM", written("%Y,%j,%H%M")),
    "milliseconds": ("time", [int(second * 1000) for second in SECONDS]),
    "nanoseconds": ("%time", [int(second) * 10**9 for second in SECONDS]),
    "a spreadsheet's days": ("time", [round(second / 86_400 + 25_569, 8) for second in SECONDS]),
}


@pytest.mark.parametrize(("header", "times"), CLOCKS.values(), ids=CLOCKS)
def test_a_clock_is_read_in_seconds_and_is_no_sensor(opened, header, times):
    transitions = opened(header, times)
    np.testing.assert_array_equal(transitions.log.times(), SECONDS)
    assert observed(transitions) == [{"x": reading} for reading in READINGS]


@pytest.mark.parametrize(
    ("header", "times", "arrangement"),
    [
        ("Time", written("%H:%M:%S"), {}),
        ("Elapsed", [f"{k}:00:00" for k in range(30)], {}),
        ("Time (min)", range(0, 1800, 60), {}),
        ("time", range(0, 1800, 60), {"time_unit": "min"}),
        ("when", written("%b %d at %H"), {"time": "when", "time_format": "%b %d at %H"}),
    ],
)
def test_a_clock_with_no_date_gives_the_time_between_rows(opened, header, times, arrangement):
    np.testing.assert_array_equal(np.diff(opened(header, times, **arrangement).log.times()), 3600)


def test_a_spreadsheets_days_are_read_or_asked_about(opened):
    spec, days = TIMED | {"gvfs": []}, range(45_720, 45_750)
    assert set(np.diff(opened("t", [round(45_720 + k * 5 / 24, 8) for k in range(30)]).log.times())) == {5 * 3600}
    with pytest.raises(gvf.InvalidInput, match="--time-unit d or --time-unit s"):
        opened("t", days, spec=spec)
    assert opened("t", days, spec=spec, time_unit="d").log.times()[1] == datetime(2025, 3, 5, tzinfo=UTC).timestamp()
    assert opened("t", days, spec=spec, time_unit="s").log.times()[1] == 45_721


def test_day_and_month_are_not_guessed(opened):
    times = [f"04/03/2025 09:00:{k:02d}" for k in range(30)]
    assert not opened("t", times).log.has_seconds
    with pytest.raises(gvf.InvalidInput, match="--time-format '%d/%m/%Y %H:%M:%S' or --time-format '%m/%d"):
        opened("t", times, spec=TIMED)
    first = observed(opened("t", times, spec=TIMED, time_format="%d/%m/%Y %H:%M:%S"))[0]
    assert first["t"] == datetime(2025, 3, 4, 9, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([7] * 30, "never advances"),
        ([*range(5), *[5] * 25], "does not advance for 25 rows"),
        (range(0, 3000, 100), "--time-unit"),
        ([*written("%Y-%m-%d %H:%M")[:26], *["2025-03-32 09:00"] * 4], "data row 27.*mend it"),
    ],
)
def test_a_clock_that_cannot_time_the_questions_is_refused(opened, times, message):
    with pytest.raises(gvf.InvalidInput, match=message):
        opened("t", times, spec=TIMED)


ORDERS = {
    "newest first": np.arange(30)[::-1],
    "jumbled": np.random.default_rng(0).permutation(30),
    "a late row": [*range(10), *range(11, 20), 10, *range(20, 30)],
    "two files in the wrong order": [*range(15, 30), *range(15)],
    "two files that overlap": [*range(20), *range(12, 30)],
    "every row twice": np.repeat(np.arange(30), 2),
}


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_rows_are_learned_in_the_order_of_time(opened, order):
    transitions = opened("time", SECONDS[order], np.array(READINGS)[order])
    assert list(transitions) == [{"next_obs": {"x": reading}} for reading in READINGS]
    account = transitions.account()
    assert account["notes"] or account["rows_left_out"]


def test_the_files_order_can_be_kept(opened):
    assert observed(opened("time", SECONDS[::-1], time="none")) == [{"x": reading} for reading in READINGS]


def test_rows_that_a_coarse_clock_cannot_tell_apart_are_all_kept(opened):
    readings = [k // 2 % 3 for k in range(30)]
    assert [row["x"] for row in observed(opened("time", np.arange(30) // 5, readings))] == readings


@pytest.mark.parametrize(
    "times",
    [[*range(15), *range(9000, 9015)], [*range(15), *np.arange(15) + 0.5], [*range(15), *range(13, 28)]],
    ids=["a gap", "a restart", "summer time ends"],
)
def test_no_step_is_learned_across_a_break_in_time(opened, times):
    transitions = opened("time", times)
    assert (breaks(transitions), [row["x"] for row in observed(transitions)]) == ([14], READINGS)
    assert "data row 16" in transitions.account()["notes"][0]


def test_a_row_with_no_time_and_no_reading_is_no_step(opened):
    assert len(observed(opened("time", [*SECONDS, "NA", "NA"], [*READINGS, "", ""]))) == 30


def respelled(first, second, count):
    return [*written(first)[:count], *written(second)[count:]]


UNREAD = {
    "two spellings": ("time", respelled("%d-%m-%Y %H:%M", "%m/%d/%Y %H:%M", 12)),
    "two spellings, one of them rare": ("time", respelled("%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", 26)),
    "two spellings beside the time of day": ("Time,Date", respelled("%H:%M,%d-%m-%Y", "%H:%M,%m/%d/%Y", 12)),
    "dates among numbers": ("time", [*(SECONDS[:25] / 86_400 + 25_569), *written("%d-%m-%Y %H:%M")[25:]]),
    "an unknown form": ("time", written("%Y~%j~%H")),
    "another language, under any name": ("relevé", written("%d févr. %Y %Hh%M")),
    "a range, which has no offset": ("time", [f"{m:%Y-%m-%d %H:%M}-{m:%H}:30" for m in MOMENTS]),
    "milliseconds, which are no offset": ("time", written("%Y-%m-%d %H:%M:%S-100")),
    "underscores": ("Logged", written("%Y_%m_%d %H:%M:%S")),
    "hours alone": ("Heure", written("%Hh%M")),
    "quarters": ("Period", [f"Q{k % 4 + 1} {2010 + k // 4}" for k in range(30)]),
    "weekly, with the month's name": ("Semaine", [f"{START + timedelta(weeks=k):%d (%b) %Y}" for k in range(30)]),
    "a count in a wrapper": ("Created", [f"/Date({second * 1000:.0f})/" for second in SECONDS]),
    "letters in lower case": ("time", written("%Y-%m-%d %H:%M:%S bst")),
}


@pytest.mark.parametrize(("header", "times"), UNREAD.values(), ids=UNREAD)
def test_a_clock_that_is_not_read_whole_is_refused(opened, header, times):
    with pytest.raises(gvf.InvalidInput, match=r"data row \d+.*oldest row is first, give --time none$"):
        opened(header, times[::-1], READINGS[::-1])
    assert [row["x"] for row in observed(opened(header, times, time="none"))] == READINGS


def test_the_other_cures_for_a_clock_that_is_not_read(opened, tmp_path):
    times = written("%Y~%j~%H")[::-1]
    with pytest.raises(gvf.InvalidInput, match=r"--time-format.*--time none in place of --time-zone"):
        opened("time", times, time_zone="UTC")
    with pytest.raises(gvf.InvalidInput, match=r"--time-format(?!.*--time none)"):
        opened("t", times, spec=TIMED)
    np.testing.assert_array_equal(opened("time", times, time_format="%Y~%j~%H").log.times(), SECONDS)
    (path := tmp_path / "commas.csv").write_text(
        "time;x\n" + "".join(f"{k / 2:g};7\n".replace(".", ",") for k in range(9))
    )
    with pytest.raises(gvf.InvalidInput, match="--decimal-comma"):
        open_log(path)
    assert open_log(path, Format(decimal_comma=True)).times().tolist() == [k / 2 for k in range(9)]


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("time", [f"04/03/2025 09:00:{k:02d}" for k in range(30)]),
        ("time", [4001 * k for k in range(30)]),
        ("noted,time", [f"{text},{k}" for k, text in enumerate(written("%d févr. %Y %H:%M"))]),
    ],
    ids=["day or month", "no unit", "another column"],
)
def test_a_clock_that_tells_only_the_order_gives_that(opened, header, times):
    assert [row["x"] for row in observed(opened(header, times[::-1], READINGS[::-1]))] == READINGS


OTHER_TEXT = {
    "version": ["1.12.30"] * 30,
    "file": [f"frames/2024/{k:05d}.png" for k in range(30)],
    "serial": [f"SN-2023-{k:05d}" for k in range(30)],
    "hardware address": [f"24:62:28:{7 * k:02x}:11:20" for k in range(30)],
    "like a month": [f"Separator {k % 3}" for k in range(30)],
    "uuid": ["3f2a1984-7c1e-4b6a", *(str(uuid.uuid5(uuid.NAMESPACE_OID, str(k))) for k in range(29))],
}


@pytest.mark.parametrize("texts", OTHER_TEXT.values(), ids=OTHER_TEXT)
def test_other_text_is_not_refused_as_a_clock(opened, texts):
    assert [row["x"] for row in observed(opened("about", texts))] == READINGS


def test_the_newest_row_may_be_first_where_only_some_have_a_time(opened):
    times = [second if k % 2 == 0 else "" for k, second in enumerate(SECONDS)]
    assert [row["x"] for row in observed(opened("time", times[::-1], READINGS[::-1]))] == READINGS


def test_an_ignored_column_is_the_clock_only_if_it_can_be_read(tmp_path):
    lines = [f"Lot {30 - k},{time},{k / 8}" for k, time in enumerate(written("%Y-%m-%d %H:%M")[::-1])]
    (path := tmp_path / "log.csv").write_text("\n".join(["lot,time,x", *lines, ""]))
    assert open_log(path, wanted=Choice(ignore=["lot", "time"])).times().tolist() == SECONDS.tolist()
    path.write_text("lot,x\n" + "".join(f"Lot {30 - k},{k / 8}\n" for k in range(30)))
    with pytest.raises(gvf.InvalidInput, match="--time none"):
        open_log(path)
    assert open_log(path, wanted=Choice(ignore=["l*"])).order.tolist() == list(range(30))


@pytest.mark.parametrize("row", [0, 12, 30])
@pytest.mark.parametrize(
    ("header", "times", "stray"),
    [
        ("time", written("%Y-%m-%d %H:%M:%S"), "Grand Total"),
        ("noted", written("%d.%m.%Y %H:%M"), "Mittelwert"),
        ("time", written("%Y-%m-%d %H:%M:%S"), "2025-03-14 23:59:60"),
        ("millis", (SECONDS * 1000).astype(int).tolist(), "ovf"),
    ],
)
def test_a_stray_time_costs_only_its_row(opened, header, times, stray, row):
    times, readings = times[::-1], READINGS[::-1]
    steps = opened(header, [*times[:row], stray, *times[row:]], [*readings[:row], 600, *readings[row:]])
    assert [obs["x"] for obs in observed(steps)] == READINGS and steps.log.times().tolist() == SECONDS.tolist()
    assert steps.log.remarks.left_out == {"a time that cannot be read": (1, repr(stray))}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("day", [14, 15], ids=["ends its day", "starts its day"])
def test_hour_24_beside_a_date(opened, day, step):
    times = [text.replace("15,00:", f"{day},24:") for text in written("%Y-%m-%d,%H:%M")]
    steps = opened("date,time", times[::step], READINGS[::step])
    assert [obs["x"] for obs in observed(steps)] == READINGS and steps.log.times().tolist() == SECONDS.tolist()
