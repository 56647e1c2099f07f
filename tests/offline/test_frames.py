"""`gvf.replay`, and frames' rows as observations."""

import html
import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import dates, pyplot

import gvf

ZONE = "Europe/Brussels"


def room(rows=500, start="2025-10-15", zone=None):
    """With a zone, summer time ends in it."""
    index = pd.date_range(start, periods=rows, freq="h", tz=zone, name="when")
    noise = np.random.default_rng(0).normal(0, 0.1, (2, rows))
    warmth = 20 + 2 * np.sin(np.arange(24) ** 2)[index.hour] + noise[0]
    return pd.DataFrame({"temp": warmth, "fan speed": np.roll(warmth, 3) + noise[1]}, index)


def as_polars(frame):
    table = frame.reset_index()
    zone, columns = frame.index.tz, {name: table[name].to_numpy() for name in frame}
    when = pl.Series(frame.index.tz_convert(None).to_numpy() if zone else frame.index.to_numpy())
    when = when.dt.replace_time_zone("UTC").dt.convert_time_zone(str(zone)) if zone else when
    return pl.DataFrame({"when": when, **columns}, nan_to_null=True)


def assert_same(predictions, wanted):
    names = [name for name in wanted if name not in ("time", "stream")]
    assert list(getattr(predictions, "columns", predictions)) == names
    for name in names:
        np.testing.assert_array_equal(predictions[name].to_numpy(), np.asarray(wanted[name]), name)


FORMS = {
    "index": lambda frame: frame,
    "unnamed index": lambda frame: frame.rename_axis(None),
    "column": lambda frame: frame.reset_index(),
    "index and column": lambda frame: frame.reset_index().set_index("when", drop=False),
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.convert_dtypes().reset_index().astype(object),
    "polars": as_polars,
    "lazy": lambda frame: as_polars(frame).lazy(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("zone", [None, ZONE])
def test_a_frame_gives_the_numbers_of_its_file(cli, form, zone):
    frame = room(zone=zone)
    frame.iloc[[7, 200], 0], frame.iloc[90, 1] = np.nan, -9999
    frame.to_csv("log.csv")
    told = {"time_zone": zone} if form == "objects" else {}  # Like a file, objects tell only their offsets.
    result = gvf.replay(FORMS[form](frame), ahead="6h", gamma=0.8, **told)
    assert_same(result.predictions, gvf.replay("log.csv", ahead="6h", gamma=0.8, time_zone=zone).predictions)
    assert result.horde.info()["spec"].get("time_zone") == zone
    printed = cli.json("replay", "log.csv", "--in", "6h", "--gamma", "0.8", *(["--time-zone", zone] if zone else []))
    for key in ("error", "typical_error", "typical_naive_error", "day_before_error", "coverage", "good", "verdict"):
        assert list(result.scores[key]) == [score[key] for score in printed["gvfs"]]


def test_predictions_are_on_the_index_that_came_in():
    frame = room()
    wanted = gvf.replay(frame, ahead=["6h"]).predictions
    np.testing.assert_array_equal(wanted["temp in 6h:outcome"], frame["temp"].shift(-6))
    jumbled = pd.concat([frame.sample(frac=1, random_state=0), frame.iloc[[5]]])
    before = jumbled.copy()
    predictions = gvf.replay(jumbled, ahead=["6h"]).predictions
    pd.testing.assert_frame_equal(jumbled, before)
    assert predictions.index.equals(jumbled.index)
    pd.testing.assert_frame_equal(predictions[:-1].sort_index(), wanted, check_freq=False)
    assert predictions.iloc[-1].dropna().tolist() == ["none", "none"]


def test_polars_has_null_for_what_is_not_known():
    result = gvf.replay(as_polars(room()), ahead=timedelta(hours=6), signals="temp")
    assert result.predictions["temp in 6h:outcome"].null_count() == 6
    assert result.scores.select("name", "unit").rows() == [("temp in 6h", None)]


def test_an_index_of_dates_is_the_clock_whatever_the_columns_are_called():
    frame = room().rename_axis("noted")
    later = frame.assign(update_time=pd.date_range("2030-01-01", periods=len(frame), freq="s"))
    assert_same(gvf.replay(later, ahead="6h").predictions, gvf.replay(frame, ahead="6h").predictions)


@pytest.mark.parametrize("index", [lambda i: i.to_period("h"), lambda i: i - i[0]], ids=["periods", "durations"])
def test_other_indexes_of_time(index):
    series = room()["temp"]
    series.index = index(series.index)
    outcomes = gvf.replay(series, ahead="6h").predictions["temp in 6h:outcome"]
    pd.testing.assert_series_equal(outcomes, series.shift(-6), check_names=False)


def test_a_level_of_the_index_names_the_machines():
    frame = pd.concat({"north": room(), "south": room() + 5}, names=["site"])
    outcomes = gvf.replay(frame, ahead="2h").predictions["temp in 2h:outcome"]
    pd.testing.assert_series_equal(outcomes, frame.groupby("site")["temp"].shift(-2), check_names=False)


def test_a_long_frame_is_answered_moment_by_moment():
    frame = room(zone=ZONE)
    long = frame.melt(var_name="tag", ignore_index=False).reset_index()
    predictions = gvf.replay(long, ahead="6h").predictions
    assert list(predictions.index) == list(frame.index)
    assert_same(predictions, gvf.replay(frame, ahead="6h").predictions)


def test_columns_are_named_as_in_a_file():
    x = room(60)["temp"].to_numpy()
    frame = pd.DataFrame({" a  b ": x, 7: x, "gyro": [[v, -v] for v in x], "imu": [{"z": v} for v in x], "on": x > 20})
    names = ["a b", "7", "gyro[0]", "gyro[1]", "imu.z", "on"]
    result = gvf.replay(frame, ahead=1)
    assert list(result.scores.index) == [f"{name} in 1" for name in names]
    plain = dict(zip(names, [x[0], x[0], x[0], -x[0], x[0], x[0] > 20], strict=True))
    assert result.horde.predict(frame.iloc[0]) == result.horde.predict(plain)


ROWS = {
    "iterrows": (FORMS["index"], lambda frame: (row for _, row in frame.iterrows())),
    "itertuples": (FORMS["index"], lambda frame: frame.itertuples()),
    "slices": (FORMS["nullable"], lambda frame: (frame[k : k + 1] for k in range(len(frame)))),
    "records": (FORMS["column"], lambda frame: frame.convert_dtypes().to_dict("records")),
    "text labels": (lambda frame: frame.set_axis(frame.index.astype(str)), lambda frame: frame.itertuples()),
    "polars rows": (as_polars, lambda frame: frame.iter_rows(named=True)),
    "polars slices": (as_polars, lambda frame: frame.iter_slices(1)),
}


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("is_even", [True, False])
def test_the_horde_goes_on_with_rows_as_if_the_frame_had_been_longer(rows, is_even):
    frame = room(zone=ZONE).rename(columns={"fan speed": "fan"})
    frame = frame if is_even else frame.drop(frame.index[3::7])
    frame.iloc[-5, 1] = np.nan
    form, split = ROWS[rows]
    horde = gvf.replay(form(frame[:-20]), ahead="6h", time_zone=ZONE).horde
    answers = [horde.step(row)["temp in 6h"] for row in split(form(frame[-20:]))]
    assert answers == gvf.replay(frame, ahead="6h").predictions["temp in 6h"][-20:].tolist()


@pytest.mark.parametrize(("hours", "is_joined"), [(1, True), (0, False), (200, False), (None, False)])
def test_only_the_next_row_is_joined_to_the_last(hours, is_joined):
    frame = room(100)
    horde = gvf.replay(frame, ahead="6h").horde
    row = frame.iloc[-1].rename(None if hours is None else frame.index[-1] + timedelta(hours=hours))
    assert [horde.send([{"next_obs": row}])["learned"] for _ in range(2)] == [is_joined, 1]


def test_each_machine_goes_on_under_its_own_name():
    frame = pd.concat({"north": room(), "south": room(400) + 5}, names=["site"])
    horde = gvf.replay(frame, ahead="2h").horde
    with pytest.raises(gvf.InvalidInput, match="which machine this is from, such as 'north'"):
        horde.step(frame.iloc[-1])
    assert horde.step(frame.iloc[-1], stream="south")
    assert sorted(horde.info()["streams"]) == ["north", "south"]


def test_a_horde_from_a_file_finds_the_time_in_its_rows(tmp_path):
    (frame := room())[:-1].to_csv(tmp_path / "log.csv")
    answer = gvf.replay(tmp_path / "log.csv", ahead="6h").horde.step(frame.reset_index().iloc[-1])
    assert answer["temp in 6h"] == gvf.replay(frame, ahead="6h").predictions["temp in 6h"].iloc[-1]


@pytest.mark.parametrize("lost", [[], [50, 90]], ids=["even", "uneven"])
def test_a_horde_that_exists_keeps_its_time_and_its_senders(client, server, name, lost):
    frame, signals = room(400).drop(room(400).index[lost]).reset_index(), {"temp": {"missing": "hold"}}
    hourly = client.horde(name, {"signals": signals, "time": {"rate": 1 / 3600}})
    gvf.replay(frame, ahead="6h", signals="temp", horde=name, url=server.url)
    spec = hourly.info()["spec"]
    assert (spec["time"], spec.get("stamp"), list(spec["signals"])) == ({"rate": 1 / 3600}, None, ["temp"])
    assert list(hourly.step({"temp": 20, "when": "now"})) == ["temp in 6h"]
    for other, time, words in (("fast", {"time": {"rate": 10}}, "0.1 s apart"), ("untimed", {}, "no `time`")):
        horde = client.horde(name + other, {"signals": signals, **time})
        with pytest.raises(gvf.InvalidInput, match=words):
            gvf.replay(frame, ahead="6h", horde=name + other, url=server.url)
        assert horde.info()["steps"] == 0


def test_the_index_is_the_one_that_the_frame_had():
    result = gvf.replay(frame := room(50))
    frame.index = frame.index[::-1]
    assert result.predictions.index.equals(room(50).index)


@pytest.mark.parametrize("form", [FORMS["index"], as_polars], ids=["pandas", "polars"])
def test_short_floats_are_read_as_they_are_written(form):
    frame = room(100).round(2)
    frame.iloc[::9, 0] = -77.7
    short = gvf.replay(form(frame.astype("float32")), na_value=-77.7)
    assert_same(short.predictions, gvf.replay(frame, na_value=-77.7).predictions)


@pytest.mark.parametrize("ahead", ["1D", np.timedelta64(24, "h"), pd.Timedelta(days=1)])
def test_keywords_take_pandas_and_numpy_values(ahead):
    frame = room(60).reset_index().set_axis(range(3), axis=1)
    result = gvf.replay(frame, ahead=ahead, time=0, signals=1, time_zone=ZoneInfo(ZONE))
    assert (list(result.scores.index), result.horde.info()["spec"]["time_zone"]) == (["1 in 1d"], ZONE)


def test_a_row_is_taken_wherever_an_observation_is(make_horde):
    spec = {
        "signals": {"x": {"missing": "hold"}, "v": {"size": 2}},
        "actions": ["a", "b"],
        "policies": {"p": {"kind": "discrete", "probs": {"b": 1}}},
        "gvfs": [{"name": "g", "cumulant": "x + v[1]", "gamma": 0.5}],
    }
    by_row, plain = make_horde(spec), make_horde(spec)
    readings = [{"x": x, "v": [1.0, 2.0]} for x in (1.0, None, 3.0, 4.0)]
    rows = [pd.Series(reading | {"x": reading["x"] or pd.NA}) for reading in readings]
    assert by_row.step(rows[1], obs=rows[0]) == plain.step(readings[1], obs=readings[0])
    assert by_row.send([{"next_obs": rows[2], "seq": 2}]) == plain.send([{"next_obs": readings[2], "seq": 2}])
    assert by_row.predict(rows[3]) == plain.predict(readings[3])
    assert (by_row.act("p", rows[3])["action"], by_row.action_values(rows[3])) == ("b", {})
    # Inside an observation, a Series is a vector whatever its labels.
    assert by_row.step({"x": pd.NA, "v": pd.Series({"p": 1, "q": 5})}) == plain.step({"v": [1, 5]})


def test_the_horde_goes_to_a_server(client, server, name, tmp_path):
    frame = as_polars(room(zone=ZONE))
    result = gvf.replay(frame[:-1], ahead="6h", horde=name, url=server.url)
    assert client.horde(name).info()["steps"] == result.horde.info()["steps"] == 498
    result.horde.save(tmp_path / "saved")
    with client.restore(f"{name}-saved", tmp_path / "saved").feed() as feed:
        feed.push(frame[-1])
        feed.flush()
    # The stream's daily profile has come too, and the row's time finds its place in it.
    assert feed.latest["temp in 6h"] == pytest.approx(frame["temp"][-19], abs=0.5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: gvf.replay({"x": [1]}), "a pandas or polars frame, got a dict"),
        (lambda: gvf.replay(room(0)), "the frame: it has no data rows"),
        (lambda: gvf.replay(room().set_axis(["x", "x "], axis=1)), "several columns are named 'x'"),
        (lambda: gvf.replay(room(), signal="temp"), "did you mean 'signals'"),
        (lambda: gvf.replay(room(), signals="tmp"), "--signal is `signals=`"),
        (lambda: gvf.replay(room(), rate="fast"), "rate: expected a valid number"),
        (lambda: gvf.replay(room(), report=True), "report: expected the path of a file"),
        (lambda: gvf.replay(room(30)).plot(0), "unknown prediction 0"),
        (lambda: gvf.replay(room(), skip_lines=2), "this is a frame"),
        (lambda: gvf.replay(room(), {"signals": {"temp": {}}}, ahead="1h"), "--in is `ahead=`"),
        (lambda: gvf.replay(room(30)).plot("temp"), "did you mean 'temp@0.8'"),
        (lambda: gvf.replay(room(30)).horde.step(room(2)), "expected one row"),
        (lambda: gvf.replay(room(30)).horde.send(room(2)), "gvf.replay learns a whole frame"),
        (lambda: gvf.replay(room(30)).horde.step(next(room().itertuples())), "use iterrows()"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(gvf.InvalidInput, match=re.escape(words)):
        call()


def test_keywords_write_what_flags_do(cli):
    frame = room(900)
    frame.iloc[700:, 0] = 20.0
    frame.to_csv("log.csv")
    result = gvf.replay(frame, ahead="3h", alarms=True, ignore=[], out="a.csv", detail=True, report="a.html")
    printed = cli.json("replay", "log.csv", "--in", "3h", "--alarms", "--out", "b.csv", "--detail")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert (result.alarms, result.alarms[0]["signal"]) == (printed["alarms"], "temp")
    assert gvf.replay(frame[:50]).alarms is None
    (page,) = re.fullmatch(
        r'<iframe sandbox="allow-scripts" srcdoc="([^"<>]*)"[^<]*</iframe>', result._repr_html_()
    ).groups()
    assert html.unescape(page).replace('<base href="about:srcdoc">', "") == Path("a.html").read_text()


def test_the_plot_has_the_answer_and_its_band_at_the_time_that_they_are_about(tmp_path):
    matplotlib.use("agg")
    frame = room(zone=ZONE).rename(columns={"temp": "$\\cost$"})
    result = gvf.replay(frame, ahead="6h")
    figure = result.plot(rows=100)
    figure.savefig(tmp_path / "plot.png")
    pyplot.close(figure)
    chart, shown = figure.axes[0], result.predictions[-100:]
    followed, answer, _ = chart.lines
    assert (len(figure.axes), figure.axes[1].get_xlabel()) == (2, f"Time ({ZONE})")
    np.testing.assert_array_equal(answer.get_ydata(), shown.iloc[:, 0])
    np.testing.assert_array_equal(followed.get_ydata()[:-6], frame.iloc[-94:, 0])
    np.testing.assert_allclose(followed.get_xydata()[:-6, 0], dates.date2num(frame.index[-94:]), rtol=1e-12)
    assert set(chart.collections[0].get_paths()[0].vertices[:, 1]) == {*shown.iloc[:, 1], *shown.iloc[:, 2]}


@pytest.mark.long
@pytest.mark.parametrize(
    ("data", "loaded"), [("'log.csv'", []), ("__import__('polars').read_csv('log.csv')", ["polars"])]
)
def test_no_library_is_imported_unless_it_came_in(cli, data, loaded):
    room(100).to_csv("log.csv")
    program = (
        f"import sys, gvf; result = gvf.replay({data}, ahead='2h'); result.predictions, result.scores, repr(result)\n"
        "print(sorted({'pandas', 'polars', 'matplotlib', 'fastapi'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"{loaded}\n"
