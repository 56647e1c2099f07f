"""The same readings, as loggers, databases and spreadsheets export them."""

import json
import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import xlsxwriter

from gvf.errors import InvalidInput
from gvf.readers.opening import open_log
from gvf.readers.options import Arrangement, Choice, Format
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


def test_tags_keep_every_reading_where_their_times_are_not_used(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(table("time,tag,value", lambda k, t, a, b: f"{t:%F %T}?,a,{a}\n{t:%F %T}?,b,{b}"))
    assert readings(open_log(path, arrangement=Arrangement(time="none"))) == {"a": A, "b": B}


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


def stamp(t):
    return f"{t:%T}.250 -> "


PRINTED = {
    "labels and commas": table("", lambda k, t, a, b: f"a:{a},b:{b}"),
    "labels and tabs": table("", lambda k, t, a, b: f"a:{a}\tb:{b}\t"),
    "labels and spaces": table("", lambda k, t, a, b: f"a:{a} b:{b}"),
    "labels and units": table("Baud: 9600", lambda k, t, a, b: f"a: {a} °C  b = {b} %"),
    "a star for degrees": table("", lambda k, t, a, b: f"a = {a} *C\nb = {b} %"),
    "messages that come again": table("", lambda k, t, a, b: f"{'Fan on' if k // 9 % 2 else 'Fan off'}\na:{a},b:{b}"),
    "a label a line": table("Ready", lambda k, t, a, b: f"a: {a}\nb: {b}\n-----"),
    "broken lines": table("", lambda k, t, a, b: f"a:{a},b:{b}" + "\na:2b:5\nRetry: 3" * (k == 9), "a:20.1,b"),
    "stamped labels": table(f"{stamp(START)}.5,b:3", lambda k, t, a, b: f"{stamp(t)}a:{a}, b:{b}\r"),
    "a time before the labels": table("", lambda k, t, a, b: f"{t:%F %T} a={a} b={b}"),
    "a stamped header": table(f"{stamp(START)}Ready\n{stamp(START)}a,b", lambda k, t, a, b: f"{stamp(t)}{a},{b}"),
}


@pytest.mark.parametrize("content", PRINTED.values(), ids=PRINTED)
def test_what_a_sketch_prints_gives_its_readings(tmp_path, content):
    log = opened(tmp_path, content)
    assert readings(log) == {"a": A, "b": B}
    assert log.has_seconds == ("23:55" in content)


@pytest.mark.parametrize("separator", [",", ", ", "\t", " ", ";"])
def test_the_serial_monitors_time_is_a_column_and_messages_are_left_out(tmp_path, separator):
    def line(k, t, a, b):
        return f"{stamp(t)}Sensor found\n" * (k == 30) + f"{stamp(t)}{a}{separator}{b}"

    log = opened(tmp_path, table(f"{stamp(START)}.98", line))
    assert readings(log) == {"column2": A, "column3": B}
    np.testing.assert_allclose(np.diff(log.times()), 10)
    assert log.remarks.left_out["a message or a broken line"][0] == 2


def test_a_stamped_line_may_end_in_a_separator_or_a_missing_reading(tmp_path):
    log = opened(tmp_path, table("a\tb", lambda k, t, a, b: f"{stamp(t)}{a}\t{b}\t"))
    assert readings(log) == {"a": A, "b": B}
    log = opened(tmp_path, table("a,b", lambda k, t, a, b: f"{stamp(t)}{a},{b if k % 9 else ''}"))
    assert readings(log)["a"] == A


@pytest.mark.parametrize(
    ("printed", "names"),
    [
        ("Accel X: {a}, Y: {b} m/s^2\nGyro X: {b}, Y: {a} rad/s", "Accel X,Accel Y,Gyro X,Gyro Y"),
        ("left={a} amps={b}\nright={b} amps={a}", "left,left amps,right,right amps"),
        ("Accel:\nX = {a}\nY = {b}\nGyro:\nX = {b}\nY = {a}", "Accel X,Accel Y,Gyro X,Gyro Y"),
        ("-- Tank 1 --\npH: {a}, EC: {b}\n-- Tank 2 --\npH: {b}, EC: {a}", "Tank 1 pH,Tank 1 EC,Tank 2 pH,Tank 2 EC"),
        ("Accel: {a},{b},{b},{a}", "Accel[0],Accel[1],Accel[2],Accel[3]"),
        ("v:{a},{b},{b},{a}", "v[0],v[1],v[2],v[3]"),
        ("v: ({a}, {b}) w: {b} {a}", "v[0],v[1],w[0],w[1]"),
    ],
)
@pytest.mark.parametrize("is_stamped", [False, True])
def test_readings_that_share_a_label_are_kept_apart(tmp_path, printed, names, is_stamped):
    lines = (stamp(t) * is_stamped + line for t, a, b in ROWS for line in printed.format(a=a, b=b).splitlines())
    assert readings(opened(tmp_path, "\n".join(lines))) == dict(zip(names.split(","), (A, B, B, A), strict=True))


def test_a_heading_may_come_seldom(tmp_path):
    found = readings(opened(tmp_path, table("", lambda k, t, a, b: f"In:\nx={a}" + f"\nOut:\nx={b}" * (k % 6 == 0))))
    assert found["In x"] == A and found["Out x"][::6] == B[::6]


def test_a_decimal_comma_makes_no_vector(tmp_path):
    with pytest.raises(InvalidInput, match="give --decimal-comma"):
        readings(opened(tmp_path, table("", lambda k, t, a, b: f"a: {a}".replace(".", ","))))
    assert readings(open_log(tmp_path / "log.txt", Format(decimal_comma=True))) == {"a": A}


def test_a_sensor_that_drifts_is_no_tag(tmp_path):
    levels = [round(400 + 9 * math.sin(k / 4)) for k in range(60)]
    log = opened(tmp_path, table("", lambda k, t, a, b: f"{stamp(t)}sensor = {levels[k]}\t output = {levels[k] // 4}"))
    assert readings(log) == {"sensor": levels, "output": [level // 4 for level in levels]}


def test_a_column_of_notes_with_colons_has_no_labels(tmp_path):
    assert readings(opened(tmp_path, table("a,note", lambda k, t, a, b: f"{a},code:5"))) == {"a": A}


@pytest.mark.parametrize("times", [TIMES, [row[0] for row in ROWS]])
def test_tags_with_colons_are_no_labels(tmp_path, times):
    log = opened(tmp_path, table("tag,time,value", lambda k, t, a, b: f"AI:1,{times[k]},{a}\nAI:2,{times[k]},{b}"))
    assert readings(log) == {"AI:1": A, "AI:2": B}


@pytest.mark.parametrize(
    "unit", [" kVAr", "kVAr", " Nm3/h", " cmH2O", " ‰", " об/мин", " °Bx", " barg", " Torr", " kg CO2", " 1/min"]
)
def test_any_unit_may_follow_a_columns_numbers(tmp_path, unit):
    assert readings(opened(tmp_path, table("time,a,b", lambda k, t, a, b: f"{t},{a}{unit},{b}"))) == {"a": A, "b": B}


@pytest.mark.parametrize(
    "cell",
    [
        lambda k: f"{k % 7}{'AAB'[k % 3]}",
        lambda k: f"{k % 7}X",
        lambda k: f"{k % 7}XK",
        lambda k: f"{k % 7 + 10}th",
        lambda k: f"{k % 7 + 1} PM",
        lambda k: f"{k % 7 + 1} March",
        lambda k: f"{k % 7}h30",
        lambda k: f"{k % 7} {['nuts', 'nuts', 'bolts'][k % 3]}",
        lambda k: "3 Phase",
        lambda k: f"{k % 7 + 1} Main",
        lambda k: f"1.{k // 20} beta",
        lambda k: "2.1 stable" if k < 58 else "2.2 beta",
        lambda k: f"0.9{k % 7} {'lead' if k == 50 else 'lag'}",
    ],
)
def test_ids_ordinals_and_times_are_no_quantities(tmp_path, cell):
    assert readings(opened(tmp_path, table("time,a,b", lambda k, t, a, b: f"{t},{a},{cell(k)}"))) == {"a": A}


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        book.add_worksheet("Log").write_column(0, 0, ["a", *A])
        (hidden := book.add_worksheet("Lookup")).write_column(0, 0, ["b", *B, *B])
        hidden.hide()
    assert readings(open_log(tmp_path / "log.xlsx")) == {"a": A}
    assert readings(open_log(tmp_path / "log.xlsx", Format(sheet="Lookup"))) == {"b": B + B}


@pytest.mark.parametrize("cover", [[["Mean"], [20]], [["Report"], *[["Mean", 20]] * 12]], ids=["short", "unreadable"])
def test_a_cover_is_refused_with_the_name_of_the_hidden_sheet(tmp_path, cover):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        front = book.add_worksheet("Cover")
        for k, row in enumerate(cover):
            front.write_row(k, 0, row)
        (hidden := book.add_worksheet("Data")).write_column(0, 0, ["a", *A])
        hidden.hide()
    with pytest.raises(InvalidInput, match="--sheet='Data'"):
        open_log(tmp_path / "log.xlsx")
    assert readings(open_log(tmp_path / "log.xlsx", Format(sheet="Data"))) == {"a": A}


def test_a_tag_of_numbers_and_words_may_be_ignored(tmp_path):
    log = opened(tmp_path, table("tag,time,state", lambda k, t, a, b: f"a,{t},{a}\nfan,{t},{k % 4 or 'auto'}"))
    with pytest.raises(InvalidInput, match="--ignore='fan'"):
        readings(log)
    choice = Choice(ignore=["fan"])
    assert choose_sensors(open_log(log.path, wanted=choice), choice) == ["a"]


def influx(*tables):
    """Each is its tags, its field, the field's type and its values."""
    lines, above = [], None
    for k, (tags, field, kind, values) in enumerate(tables):
        if above != (above := ([*tags], kind)):
            lines += [
                "\n#group,false,false,true,false,false,true" + ",true" * len(tags),
                f"#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,{kind},string" + ",string" * len(tags),
                "#default,_result,,,,," + "," * len(tags),
                ",".join([",result,table,_start,_time,_value,_field", *tags]),
            ]
        for (t, _, _), value in zip(ROWS, values, strict=True):
            lines.append(",".join([f",,{k},{START:%FT%TZ},{t:%FT%TZ},{value},{field}", *tags.values()]))
    return "\n".join(lines) + "\n"


def by_stream(log):
    values = {name: np.array(column) for name, column in readings(log).items()}
    return {
        stream: {name: column[log.streams.codes == k].tolist() for name, column in values.items()}
        for k, stream in enumerate(log.streams.names)
    }


@pytest.mark.parametrize(
    "machines",
    [
        {"x": {"device": "x"}, "y": {"device": "y"}},
        {"x": {"where": "x"}, "y": {"where": "y"}},
        {f"{host}.{core}": {"host": host, "core": core} for host in "xy" for core in "pq"},
    ],
    ids=["named", "unnamed", "two columns"],
)
def test_a_column_that_numbers_the_series_is_not_the_machine(tmp_path, machines):
    expected = {name: {"a": [a + k for a in A], "b": B} for k, name in enumerate(machines)}
    tables = [(tags, f, "double", expected[name][f]) for f in "ab" for name, tags in machines.items()]
    log = opened(tmp_path, influx(*tables))
    assert by_stream(log) == expected
    assert "table" in log.account([], [], "")["columns_left_out"]


def test_a_name_made_of_the_tag_and_the_machine_is_neither(tmp_path):
    rows = (f"{name}/{f},{t},{f},{name},{a}\n" for name in "xy" for f in "ab" for t, a, _ in ROWS)
    log = opened(tmp_path, "series,time,field,plant,value\n" + "".join(rows))
    assert by_stream(log) == {name: {"a": A, "b": A} for name in "xy"}


def test_measurements_that_share_a_field_are_no_machines(tmp_path):
    series = [("air", "temp", A), ("air", "damp", B), ("water", "temp", B)]
    log = opened(tmp_path, influx(*(({"_measurement": m}, f, "double", values) for m, f, values in series)))
    assert readings(log) == {f"{m}.{f}": values for m, f, values in series}


def test_a_wide_tables_numbering_is_no_sensor(tmp_path):
    rows = (f"{k},{t},{a},{name}\n" for k, name in enumerate("xy") for t, a, _ in ROWS)
    assert by_stream(opened(tmp_path, "table,time,a,device\n" + "".join(rows))) == {"x": {"a": A}, "y": {"a": A}}


def test_later_tables_may_have_other_types_and_columns(tmp_path):
    tables = [
        ({"device": "x"}, "a", "double", A),
        ({"device": "x"}, "mode", "string", ["auto"] * 60),
        *[({"bus": "can", "device": name}, "b", "long", B) for name in "xy"],
        ({"device": "y"}, "a", "double", B),
    ]
    assert by_stream(opened(tmp_path, influx(*tables))) == {"x": {"a": A, "b": B}, "y": {"a": B, "b": B}}


def test_joined_files_may_order_their_columns_otherwise(tmp_path):
    def line(k, t, a, b):
        return f"{t},{a},{b}" if k < 20 else "time,b,a,note\n" * (k == 20) + f"{t},{b},{a},fine"

    assert readings(opened(tmp_path, table("time,a,b", line))) == {"a": A, "b": B}


def test_the_tag_is_the_column_that_names_one_sensor(tmp_path):
    content = table("time,measurement,entity_id,value", lambda k, t, a, b: f"{t},°C,a,{a}\n{t},°C,b,{b}\n{t},%,c,{b}")
    assert readings(opened(tmp_path, content)) == {"a": A, "b": B, "c": B}


@pytest.mark.parametrize("states", [["off", "heat"], ["sunny", "rainy", "unknown"], [f"{row[0]}" for row in ROWS]])
@pytest.mark.parametrize("count", [4, 400])
def test_a_tag_of_text_is_left_out_as_a_column_of_text_is(tmp_path, states, count):
    texts = (f"\nc,{states[k % len(states)]},{START + timedelta(seconds=k - 3)}" for k in range(count))
    log = opened(
        tmp_path, table("entity_id,state,last_changed" + "".join(texts), lambda k, t, a, b: f"a,{a},{t}\nb,{b},{t}")
    )
    assert readings(log) == {"a": A, "b": B}
    assert list(log.account("ab", [], "")["columns_left_out"]) == ["c"]


def test_each_tag_may_have_its_own_unit(tmp_path):
    log = opened(tmp_path, table("time,tag,value", lambda k, t, a, b: f"{t},a,{a} °C\n{t},b,{b} %"))
    assert readings(log) == {"a": A, "b": B}


def test_a_coarse_clock_loses_none_of_a_tags_readings(tmp_path):
    log = opened(tmp_path, table("time,tag,value", lambda k, t, a, b: f"{t:%F %R},a,{a}\n{t:%F %R},b,{b}"))
    assert readings(log) == {"a": A, "b": B}


def test_a_tags_second_reading_at_one_time_is_taken_and_the_first_is_reported(tmp_path):
    def line(k, t, a, b):
        return f"{t},a,99\n" * (k == 5) + f"{t},a,{a}\n{t},b,{b}" + f"\n{t},b," * (k == 9)

    log = opened(tmp_path, table("time,tag,value", line))
    assert readings(log) == {"a": A, "b": B}
    assert log.account("ab", [], "")["notes"][-1].startswith("1 reading(s) of ['a'] are left out")


@pytest.mark.parametrize(("said", "hours"), [("GMT+01:00", 1), ("UTC-8", -8), ("utc +0530", 5.5)])
def test_a_heading_may_have_the_offset(tmp_path, said, hours):
    text = table(f'"Time, {said}",a,b', lambda k, t, a, b: f"{t + timedelta(hours=hours):%Y-%m-%d %H:%M:%S},{a},{b}")
    assert opened(tmp_path, text).times().tolist() == TIMES


def test_a_soil_temperature_that_rises_is_no_timestamp(tmp_path):
    text = table("TIMESTAMP,TS_5cm,a\nTS,degC,mV", lambda k, t, a, b: f"{t:%Y-%m-%d %H:%M:%S},{15 + k / 100},{a}")
    assert list(readings(opened(tmp_path, text))) == ["TS_5cm", "a"]


@pytest.mark.parametrize(("wears_out", "streams"), [(False, None), (True, 5)])
def test_a_count_that_starts_again_is_a_new_machines_only_if_the_readings_do_too(tmp_path, wears_out, streams):
    rows = [f"{k // 60},{k % 60},{math.sin((k % 60 if wears_out else k) / 50):.4f}" for k in range(300)]
    log = opened(tmp_path, "\n".join(rows))
    assert (log.streams and len(log.streams.names)) == streams


def test_a_status_word_is_not_taken_for_marks_because_others_are_explained(tmp_path):
    rows = table(
        "time,a,qc_a,status_code_irga", lambda k, t, a, b: f"{TIMES[k]},{a},{[1, 1, 1, 0, 2][k % 5]},{k % 2 * 4}"
    )
    (tmp_path / "log.csv").write_text(rows)
    with pytest.raises(InvalidInput, match="--good-quality A,B"):
        open_log(tmp_path / "log.csv")
    found = readings(open_log(tmp_path / "log.csv", Format(good_quality="0,1")))
    np.testing.assert_array_equal(found["a"], np.where(np.arange(60) % 5 == 4, np.nan, A))


@pytest.mark.parametrize(
    ("reading", "streams"),
    [
        (lambda tick, k: (1 + 2 * k) * (2 + math.sin(tick / 9)), 3),
        (lambda tick, k: math.sin(tick) + 0.01 * k * math.cos(tick), 3),
        (lambda tick, k: math.sin((3 * tick + k) / 9), None),
        (lambda tick, k: math.sin((3 * tick + k) ** 2), None),
    ],
    ids=["unlike machines", "like machines", "one machine", "noise"],
)
def test_numbers_within_each_time_are_machines_unless_the_readings_run_through_them(tmp_path, reading, streams):
    rows = [f"{TIMES[0] + tick},{k + 1},{reading(tick, k):.4f}" for tick in range(200) for k in range(3)]
    log = opened(tmp_path, "\n".join(["time,store,x", *rows]))
    assert (log.streams and len(log.streams.names)) == streams


@pytest.mark.parametrize(
    "label", [lambda k: f"1:{20 + k * 7 % 30}.500", lambda k: f"1.2.{k // 10}"], ids=["lap", "version"]
)
def test_text_that_only_looks_like_times_is_no_clock(tmp_path, label):
    log = opened(tmp_path, table("label,a,b", lambda k, t, a, b: f"{label(k)},{a},{b}"))
    assert (log.clock, readings(log)) == (None, {"a": A, "b": B})


def test_a_last_row_of_totals_with_no_time_is_left_out(tmp_path):
    log = opened(tmp_path, table("time,a,b", lambda k, t, a, b: f"{t.isoformat()},{a},{b}", f",{sum(A)},{sum(B)}\n"))
    assert (readings(log), log.remarks.left_out) == ({"a": A, "b": B}, {"no time": (1, "")})
