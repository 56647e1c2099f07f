"""The same readings, as loggers, databases and spreadsheets export them."""

import json
import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from gvf.readers.opening import open_log
from gvf.readers.options import Choice
from gvf.readers.sensors import choose_sensors

START = datetime(2025, 3, 14, 23, 55, tzinfo=UTC)
ROWS = [
    (START + timedelta(seconds=10 * k), round(20 + math.sin(k / 9), 2), round(50 + math.cos(k / 7), 2))
    for k in range(60)
]
TIMES, A, B = [int(t.timestamp()) for t, _, _ in ROWS], [row[1] for row in ROWS], [row[2] for row in ROWS]
SERIES = {"a": list(zip(TIMES, A, strict=True)), "b": list(zip(TIMES, B, strict=True))}
RECORDS = [{"time": t, "a": a, "b": b} for t, a, b in zip(TIMES, A, B, strict=True)]
ARRAYS = [list(record.values()) for record in RECORDS]


def table(head, line, foot=""):
    return "\n".join([head, *(line(k, *row) for k, row in enumerate(ROWS)), foot])


def opened(folder, content):
    path = folder / ("log.txt" if isinstance(content, str) else "log.json")
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return open_log(path)


def readings(log):
    sensors = choose_sensors(log, Choice())
    return dict(zip(sensors, log.sheet.numbers(sensors, log.order).T.tolist(), strict=True))


EXPORTS = {
    "a clock known by its unit": table("X [s],a,b", lambda k, t, a, b: f"{10 * k},{a},{b}"),
    "a clock named for its unit": table("Minutes,a,b", lambda k, t, a, b: f"{k / 6},{a},{b}"),
    "minutes that pass the hour": table("time,a,b", lambda k, t, a, b: f"{t:%M:%S}.0,{a},{b}"),
    "the date command": table("time,a,b", lambda k, t, a, b: f"{t:%a %b %d %T} UTC 2025,{a},{b}"),
    "dates only where they change": table(
        "date,time,a,b", lambda k, t, a, b: f"{'' if k % 30 else t.date()},{t:%T},{a},{b}"
    ),
    "padded signs": table("time,a,b", lambda k, t, a, b: f"{t},+ {a},+  {b}"),
    "the index's name below the header": table(",a,b\ntime,,", lambda k, t, a, b: f"{t},{a},{b}"),
    "statistics below": table("time,a,b", lambda k, t, a, b: f"{t},{a},{b}", "Min,1,2\nMaximum,3,4\nStd Dev,5,6\n"),
    "a covariance": table("time,a,b,pose_covariance0", lambda k, t, a, b: f"{t},{a},{b},{a / 9}"),
    "a typed value": table("t_stamp,tagid,floatvalue", lambda k, t, a, b: f"{t},a,{a}\n{t},b,{b}"),
    "JSON Lines under another ending": "\n".join(map(json.dumps, RECORDS)),
    "a table in a table of one row": {"results": [{"id": 0, "series": [{"columns": [*RECORDS[0]], "values": ARRAYS}]}]},
    "an index apart": {"columns": ["a", "b"], "index": TIMES, "data": [row[1:] for row in ARRAYS]},
    "rows by key": {"readings": {f"key{k}": record for k, record in enumerate(RECORDS)}},
    "series of objects": {name: [{"ts": t, "value": v} for t, v in pairs] for name, pairs in SERIES.items()},
    "series of pairs": SERIES,
    "labelled series": {"result": [{"metric": {"name": name}, "values": pairs} for name, pairs in SERIES.items()]},
}


@pytest.mark.parametrize("content", EXPORTS.values(), ids=EXPORTS)
def test_an_export_gives_its_readings_and_their_times(tmp_path, content):
    log = opened(tmp_path, content)
    assert readings(log) == {"a": A, "b": B}
    assert log.has_seconds and not log.breaks.any()
    np.testing.assert_allclose(np.diff(log.times()), 10)


def test_milliseconds_are_the_clocks_only_where_they_order_its_rows(tmp_path):
    log = opened(tmp_path, table("time,ms,a", lambda k, t, a, b: f"2025-03-14 09:00:{k // 5:02},{k % 5 * 200},{a}"))
    assert readings(log) == {"a": A}
    np.testing.assert_allclose(np.diff(log.times()), 0.2, atol=1e-6)
    pings = opened(tmp_path, table("time,ms", lambda k, t, a, b: f"{t},{k % 7}"))
    assert readings(pings) == {"ms": [k % 7 for k in range(60)]}


def test_a_heating_curve_is_no_clock(tmp_path):
    log = opened(tmp_path, table("T (°C),b", lambda k, t, a, b: f"{20 + k / 2},{b}"))
    assert log.clock is None and list(readings(log)) == ["T (°C)", "b"]


def test_a_tag_far_down_the_file_is_no_summary(tmp_path):
    lines = (f"{tag},{START + timedelta(seconds=k)},{k % 7}\n" for tag in ("flow", "max") for k in range(1000))
    assert readings(opened(tmp_path, "tag,time,value\n" + "".join(lines)))["max"] == [k % 7 for k in range(1000)]


def test_arrays_of_vectors_are_columns_and_not_series(tmp_path):
    log = opened(tmp_path, {"time": TIMES, "v": [row[1:] for row in ARRAYS]})
    assert readings(log) == {"v[0]": A, "v[1]": B}


def test_rows_that_hold_long_arrays_stay_rows(tmp_path):
    log = opened(tmp_path, [{"time": str(t), "points": [[a + k, b] for k in range(9)]} for t, a, b in ROWS[:4]])
    assert readings(log)["points[0][0]"] == A[:4]


def test_tags_keep_every_reading_where_their_times_cannot_be_read(tmp_path):
    log = opened(tmp_path, table("time,tag,value", lambda k, t, a, b: f"{t:%F %T}?,a,{a}\n{t:%F %T}?,b,{b}"))
    assert readings(log) == {"a": A, "b": B}


@pytest.mark.parametrize(
    "content",
    [
        table("time,where,a,b", lambda k, t, a, b: f"{10 * k},hall,{a},{a}\n{10 * k + 3},roof,{b},{b}"),
        "machine,time,a\n"
        + "".join(
            f"{'' if k else name},{10 * k},{value}\n"
            for name, values in (("hall", A), ("roof", B))
            for k, value in enumerate(values)
        ),
    ],
    ids=["taking turns under any name", "merged cells"],
)
def test_machines_are_told_apart(tmp_path, content):
    log = opened(tmp_path, content)
    values = np.array(readings(log)["a"])
    by_stream = {name: values[log.streams.codes == k].tolist() for k, name in enumerate(log.streams.names)}
    assert by_stream == {"hall": A, "roof": B}
