"""A spec's `rate` must be the log's, and `--rate` brings a table to another."""

import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import yaml

import gvf
from gvf.readers.durations import read_horizons, with_durations
from gvf.readers.opening import open_log
from gvf.readers.options import Arrangement, Choice
from gvf.readers.sensors import choose_sensors
from gvf.readers.transitions import Transitions
from gvf.spec.validation import validate_spec
from tests.support.commands import read_out, write_log

START, COUNT = 1_740_000_000, np.arange(400)
RANDOM = np.random.default_rng(0)


def spec_at(rate, span="1h", **more):
    return {
        "signals": {"x": {}},
        "time": {"rate": rate},
        "gvfs": [{"name": "g", "ask": {"value": "x", "in": span}}],
    } | more


def dated(seconds):
    return [datetime.fromtimestamp(START + second, UTC).isoformat() for second in seconds.tolist()]


@pytest.fixture
def opened(tmp_path):
    def opened(columns, spec=None, **arrangement):
        write_log(tmp_path / "log.csv", **{"x": np.sin(np.arange(len(columns["time"])))} | columns)
        wanted = validate_spec(spec) if spec else Choice()
        return open_log(tmp_path / "log.csv", arrangement=Arrangement(**arrangement), wanted=wanted)

    return opened


def column(log, name):
    return log.sheet.column(name)[log.order]


FITTING = {
    "a rounded rate": (dated(60 * COUNT), spec_at(0.017)),
    "jitter": (60 * COUNT + RANDOM.uniform(-20, 20, 400), spec_at(1 / 60, "1m")),
    "a few missing rows": (dated(900 * COUNT[COUNT % 25 > 0]), spec_at(1 / 900)),
    "a gap": (dated(60 * COUNT + 86_400 * (COUNT > 200)), spec_at(1 / 60)),
    "a coarse clock": (dated(COUNT // 10), spec_at(10, "500ms")),
    "stamped to the minute": (dated(COUNT[:360] // 60 * 60), spec_at(1, "5s")),
    "the same, in two runs": (dated(np.arange(600) // 60 * 60 + 86_400 * (np.arange(600) >= 300)), spec_at(1, "5s")),
    "a twentieth lost at random": (
        dated(60 * np.sort(np.random.default_rng(2).permutation(2000)[:1900])),
        spec_at(1 / 60, "10m"),
    ),
    "milliseconds": (20 * COUNT, spec_at(50, "1s")),
    "uneven, with no durations": (np.repeat([60, 900], [300, 100]).cumsum(), spec_at(1 / 60, 5)),
}


@pytest.mark.parametrize(("times", "spec"), FITTING.values(), ids=FITTING)
def test_a_rate_that_fits_is_taken(opened, times, spec):
    assert opened({"time": times}, spec).rows == len(times)


CONTRADICTING = {
    "dates": (dated(900 * COUNT), 1 / 60),
    "seconds": (900 * COUNT, 1 / 60),
    "seconds that would fit as minutes": (60 * COUNT, 1 / 3600),
    "a tenth off": (dated(66 * COUNT), 1 / 60),
    "two rates": (dated(np.repeat([60, 300], [300, 100]).cumsum()), 1 / 60),
    "a slow part with few rows": (dated(np.repeat([60, 900], [390, 10]).cumsum()), 1 / 60),
    "every fifth row missing": (dated(60 * COUNT[COUNT % 5 > 0]), 1 / 60),
    "a clock that sticks now and then": (dated((60 * (COUNT % 6 > 0)).cumsum()), 1 / 60),
    "at random": (dated(RANDOM.exponential(3600, 400).cumsum()), 1 / 3600),
}


@pytest.mark.parametrize(("times", "rate"), CONTRADICTING.values(), ids=CONTRADICTING)
def test_a_rate_that_does_not_fit_is_refused_and_each_cure_works(opened, times, rate):
    with pytest.raises(gvf.InvalidInput, match="--time none") as refusal:
        opened({"time": times}, spec_at(rate))
    time, flag = re.search(r"write `(.*)`.*give --rate (\S+)\. ", str(refusal.value)).groups()
    fitted = spec_at(rate) | yaml.safe_load(time)
    if fitted["time"] == "time":
        fitted["signals"] = {"x": {}, "time": {}}
    assert len(list(Transitions(opened({"time": times}, fitted), fitted))) == len(times)
    assert opened({"time": times}, spec_at(rate), rate=float(flag)).rate() == pytest.approx(rate, rel=1e-5)
    assert opened({"time": times}, spec_at(rate), time="none").rows == len(times)


def test_a_clock_with_no_unit_or_an_uncertain_date_is_checked_too(opened):
    with pytest.raises(gvf.InvalidInput, match="give --time-unit min"):
        opened({"time": 15 * COUNT}, spec_at(1 / 900))
    assert opened({"time": 15 * COUNT}, spec_at(1 / 900), time_unit="min").rows == 400
    times = [f"04/03/2025 {k // 4:02d}:{k % 4 * 15:02d}" for k in range(90)]
    assert opened({"time": times}, spec_at(1 / 900)).rows == 90
    with pytest.raises(gvf.InvalidInput, match=r"900 s apart.*--time-format"):
        opened({"time": times}, spec_at(1 / 60))


@pytest.mark.parametrize("rate", [0.01, 0.1, 3])
@pytest.mark.parametrize("missing", ["hold", "reject"])
def test_each_tick_has_the_latest_reading_and_none_from_after_it(opened, rate, missing):
    times = np.random.default_rng(1).uniform(5, 15, 5000 if rate < 1 else 500).cumsum()
    spec = spec_at(rate, signals={"x": {"missing": missing}})
    log = opened({"time": times[::-1], "x": np.sin(times)[::-1]}, spec, rate=rate)
    latest = np.array([np.sin(times[times <= tick][-1]) for tick in log.times()])
    if missing == "hold":
        latest[1:][np.diff(latest) == 0] = np.nan
    np.testing.assert_array_equal(column(log, "x"), latest)
    np.testing.assert_allclose(np.diff(log.times()), 1 / rate)
    assert log.times()[-2] < times[-1] <= log.times()[-1]


def test_resampling_keeps_streams_episodes_actions_and_long_gaps(opened):
    k = np.tile(np.arange(40), 2)
    columns = {"time": k + 1000 * (k >= 30), "machine": np.repeat(["a", "b"], 40), "x": np.arange(80) / 8}
    columns |= {"episode": k // 10 % 2, "action": np.where(k % 4 < 2, "on", "off"), "count": np.arange(80)}
    spec = spec_at(2, "1s", actions=["on", "off"])
    log = opened(columns, spec, rate=2)
    steps = list(Transitions(log, spec))
    assert [step["next_obs"]["x"] for step in steps] == np.repeat(np.arange(80) / 8, [*[2] * 9, 1] * 8).tolist()
    assert [n for n, step in enumerate(steps) if step.get("truncated")] == list(range(18, 152, 19))
    assert [step["action"] for step in steps[1:7]] == ["on"] * 4 + ["off"] * 2
    assert (np.diff(log.times()) >= 0).all() and log.breaks.sum() == 2
    assert choose_sensors(opened(columns, rate=0.25), Choice()) == ["x"]


def test_a_pause_that_is_shorter_than_a_new_step_is_no_gap(opened):
    assert not opened({"time": COUNT + 40 * (COUNT // 20)}, rate=1 / 60).breaks.any()


def test_what_cannot_be_resampled_is_refused(opened):
    with pytest.raises(gvf.InvalidInput, match="--rate: the rewards"):
        opened({"time": COUNT, "reward": COUNT % 2}, rate=2)
    with pytest.raises(gvf.InvalidInput, match=r"^(?!.*--rate).*1 s apart"):
        opened({"time": COUNT, "reward": COUNT % 2}, spec_at(2))
    with pytest.raises(gvf.InvalidInput, match="give the same in both"):
        opened({"time": COUNT}, spec_at(2), rate=3)
    with pytest.raises(gvf.InvalidInput, match="over a thousand"):
        opened({"time": COUNT}, rate=2000)
    with pytest.raises(gvf.InvalidInput, match="data row 400: expected a number"):
        choose_sensors(opened({"time": COUNT, "x": [*np.sin(COUNT[1:]), "broken"]}, rate=0.1), Choice())


def test_the_commands_resample_as_a_table_at_that_rate_is_read(cli):
    values = np.sin(COUNT / 9).round(3)
    write_log(Path("slow.csv"), time=dated(900 * COUNT), x=values)
    write_log(Path("twin.csv"), time=dated(150 + 300 * np.arange(1198)), x=np.repeat(values, 3)[:1198])
    Path("spec.yaml").write_text(yaml.safe_dump(spec_at(1 / 300)))
    for command in ("replay", "tune"):
        assert "--rate 0.00333" in cli.refusal(command, "slow.csv", "--spec", "spec.yaml")
    result = cli.json("replay", "slow.csv", "--spec", "spec.yaml", "--rate", 1 / 300, "--out", "slow.out.csv")
    cli("replay", "twin.csv", "--spec", "spec.yaml", "--out", "twin.out.csv")
    np.testing.assert_allclose(*(read_out(Path(f"{name}.out.csv"))["g"] for name in ("slow", "twin")))
    assert result["log"]["columns_left_out"] == {}
    assert yaml.safe_load(cli("init", "slow.csv", "--rate", 0.01))["time"] == {"rate": 0.01}


def test_readings_that_resampling_repeats_are_not_scored(cli):
    write_log(Path("log.csv"), time=dated(900 * COUNT), x=np.random.default_rng(0).normal(size=len(COUNT)))
    scores, gvfs = [], [{"name": "g", "ask": {"value": "x", "in": 1}}]
    for missing in ("hold", "reject"):
        spec = spec_at(1 / 300, signals={"x": {"missing": missing}}) | {"gvfs": gvfs}
        Path("spec.yaml").write_text(yaml.safe_dump(spec))
        scores += cli.json("replay", "log.csv", "--spec", "spec.yaml", "--rate", 1 / 300)["gvfs"]
    for key in ("scored_rows", "last_reading_error"):
        assert scores[0][key] == pytest.approx(scores[1][key])


def test_one_slow_stream_among_many_is_refused(opened):
    seconds = [60 * COUNT[:150]] * 12 + [900 * COUNT[:10]]
    columns = {"time": dated(np.concatenate(seconds)), "device": np.repeat([*"abcdefghijklm"], [*map(len, seconds)])}
    with pytest.raises(gvf.InvalidInput, match="unevenly"):
        opened(columns, spec_at(1 / 60))


def test_a_coarse_clock_is_counted_in_rows_and_never_resampled_finer(opened):
    columns = {"time": dated(COUNT[:360] // 60 * 60)}
    assert with_durations({"signals": {}}, opened(columns), read_horizons(["5s"]))["time"] == {"rate": 1}
    with pytest.raises(gvf.InvalidInput, match=r"are 1 s apart(?!.*--rate)"):
        opened(columns, spec_at(2, "5s"))
    with pytest.raises(gvf.InvalidInput, match=r"--rate 0\.0166667 or less"):
        opened(columns, rate=1)
    assert "354 of the 360 are left out" in opened(columns, rate=0.0166667).remarks.notes[-1]


def test_a_long_table_on_a_coarse_clock_keeps_its_readings(tmp_path):
    times, values = np.repeat(dated(COUNT[:360] // 60 * 60), 2), np.arange(720) / 8
    write_log(path := tmp_path / "log.csv", time=times, tag=np.tile(["x", "y"], 360), value=values)
    assert column(open_log(path, wanted=validate_spec(spec_at(1, "5s"))), "x").tolist() == values[::2].tolist()
    with pytest.raises(gvf.InvalidInput, match="Leave --rate out"):
        open_log(path, arrangement=Arrangement(rate=1))
