"""A file as people save it gives the clean file's readings, or a message that names the cause and the flag."""

import gzip
import io
import json
import zipfile

import duckdb
import numpy as np
import pytest

import gvf
from gvf.readers.opening import open_log
from gvf.readers.options import Choice, Format
from gvf.readers.sensors import choose_sensors
from gvf.readers.sources import zstd
from gvf.readers.transitions import Transitions

READINGS = [{"gyro[0]": k % 5 - 1.5, "volts": 12.25 - k % 3} for k in range(12)]
HEADER = "%time,gyro[0],volts\n"
BODY = "".join(f"{k / 2},{row['gyro[0]']},{row['volts']}\n" for k, row in enumerate(READINGS))
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LINES = "".join(json.dumps({"%time": k / 2, **row}) + "\n" for k, row in enumerate(READINGS))
COLUMNS = {"%time": [k / 2 for k in range(12)]} | {name: [row[name] for row in READINGS] for name in READINGS[0]}


def workbook(text):
    def cell(word):
        return f"<c><v>{word}</v></c>" if word[-1].isdigit() else f'<c t="inlineStr"><is><t>{word}</t></is></c>'

    rows = "".join(f"<row>{''.join(map(cell, line.split(',')))}</row>" for line in text.splitlines())
    schemas = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationships><Relationship Id="r" Type="{schemas}/{{}}" Target="{{}}"/></Relationships>'
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        book.writestr("_rels/.rels", link.format("officeDocument", "xl/workbook.xml"))
        sheets = '<sheets><sheet name="Log" sheetId="1" r:id="r"/></sheets>'
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{schemas}">{sheets}</workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", link.format("worksheet", "worksheets/log.xml"))
        book.writestr("xl/worksheets/log.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **form):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        log = open_log(tmp_path / name, Format(**form))
        transitions = Transitions(log, {"signals": {s: {"missing": "hold"} for s in choose_sensors(log, Choice())}})
        return [transition["next_obs"] for transition in transitions], transitions.account()

    return read


SAME = {
    "clean": (CLEAN, {}, None),
    "bom and crlf": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}, None),
    "tabs": (CLEAN.replace(",", "\t"), {}, None),
    "quoted and padded": ('"%time", gyro[0] ,"volts"\n' + BODY.replace(",", ", "), {}, None),
    "spaces": (CLEAN.replace(",", " "), {"separator": " "}, None),
    "aligned under comments": ("# by a robot\n# " + CLEAN.replace(",", "   "), {"separator": "space"}, "title"),
    "decimal commas": (GERMAN, {"decimal_comma": True}, None),
    "a spreadsheet's margins": (GERMAN.replace("\n", ";;\n") + ";;;;\n" * 30, {"decimal_comma": True}, "empty"),
    "trailing separators": (HEADER + BODY.replace("\n", ",\n"), {}, None),
    "title": ("Run 7\nRate,10\n\n" + CLEAN, {}, "title"),
    "padded title": ("Run 7,,\n,,\n" + CLEAN, {}, "title"),
    "skipped lines": ("a,b,c\n" + CLEAN, {"skip_lines": 1}, None),
    "units": (HEADER + "s,rad/s,V\n" + BODY, {}, "units"),
    "no units": (HEADER + "-,-,\n" + BODY, {}, "units"),
    "a markdown fence": (f"```csv\n{CLEAN}```\n", {}, "comment"),
    "blank lines": (CLEAN.replace("\n", "\n\n"), {}, None),
    "totals": (CLEAN + "Total,3,135\n", {}, "summary"),
    "quoted tabs": ('"' + CLEAN.replace(",", '"\t"').replace("\n", '"\n"')[:-1], {}, None),
    "numbered by R": (HEADER + "".join(f"{k},{row}\n" for k, row in enumerate(BODY.split(), 1)), {}, None),
    "header again": (CLEAN.replace("\n3.0,", f"\n{HEADER}3.0,"), {}, "header again"),
    "cut off": (CLEAN + "6.0,0.", {}, "cut off"),
    "cut in an exponent": (CLEAN + "6.0,0.5,1.2e-", {}, "cut off"),
    "cut at a separator": (CLEAN + "6.0,0.5,", {}, "cut off"),
    "cut after a sign": (CLEAN + "6.0,0.5,-", {}, "cut off"),
    "cut before a trailing separator": (CLEAN.replace("\n", ",\n") + "6.0,0.5,1", {}, "cut off"),
    "cut, then compressed": (gzip.compress(f"{CLEAN}6.0,0.5,".encode()), {"name": "log.csv.gz"}, "cut off"),
    "no last line end": (CLEAN[:-1], {}, None),
    "trailing separators and no last line end": (CLEAN.replace("\n", ",\n")[:-1], {}, None),
    "a wide title": ("Run 5,Monday,Pump,North\n" + CLEAN, {}, "title"),
    "titles as wide as the data": ("Device,Pump,Left\nSite,North,Hall\n" + CLEAN, {}, "title"),
    "a title and units": ("Device,Pump,Left\n" + HEADER + "[s],deg/s,mV\n" + BODY, {}, "units"),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}, None),
    "gzip": (gzip.compress(CLEAN.encode()), {"name": "log.csv.gz"}, None),
    "big-endian utf-16": (f"\ufeff{CLEAN}".encode("utf-16-be"), {"encoding": "utf-16"}, None),
    "windows-1252": (f"Kosten in € – Halle\n{CLEAN}".encode("cp1252"), {"encoding": "latin-1"}, "title"),
    "zstd": (zstd.compress(CLEAN.encode()), {"name": "log.csv.zst"}, None),
    "a no-break space": (CLEAN.replace("volts", "volts\xa0"), {}, None),
    "units after the numbers": (HEADER + BODY.replace("\n", " V\n"), {}, None),
    "a header block": ("Logger,\nChannels,2,\nSamples,12,12\nX0,0,0\n***End***,\n" + CLEAN, {}, "title"),
    "a workbook": (workbook("Run seven\n" + HEADER + "s,rad/s,V\n" + BODY), {"name": "log.xlsx"}, "units"),
    "json by columns": (json.dumps({"site": "a", "data": COLUMNS}), {"name": "log.json"}, None),
    "pandas' json": (json.dumps({k: dict(enumerate(v)) for k, v in COLUMNS.items()}), {"name": "log.json"}, None),
    "json lines": ("\ufeff" + LINES.replace("\n", "\r\n\r\n"), {"name": "log.json"}, None),
    "json cut off": (LINES + '{"volts": 1', {"name": "log.jsonl"}, "cut off"),
    "json broken": ('{"vol\n' + LINES, {"name": "log.jsonl"}, "not a JSON object"),
}


@pytest.mark.parametrize(("content", "form", "reason"), SAME.values(), ids=SAME)
def test_a_saved_form_gives_the_clean_readings(read, content, form, reason):
    readings, account = read(content, **form)
    assert readings == READINGS
    assert account["columns_left_out"]["%time"] == "a time"
    reasons = " ".join(rows["reason"] for rows in account["rows_left_out"])
    assert reason in reasons if reason else not reasons


def test_parquet(read, tmp_path):
    (tmp_path / "log.csv").write_text(CLEAN)
    duckdb.read_csv(str(tmp_path / "log.csv")).select("now() AS logged, *").to_parquet(str(tmp_path / "log.parquet"))
    readings, account = read(None, "log.parquet")
    assert (readings, account["columns_left_out"]) == (READINGS, {"logged": "a time", "%time": "a time"})


@pytest.mark.parametrize("name", ["run[1].csv", "run*.csv", "run?.csv", "it's {a,b}.csv"])
def test_a_name_is_no_pattern(read, tmp_path, name):
    (tmp_path / "run1.csv").write_text("other\n1\n2\n")
    assert read(CLEAN, name)[0] == READINGS


REFUSED = {
    "spaces": (CLEAN.replace(",", " "), {}, "--separator"),
    "decimal commas": (GERMAN, {}, "--decimal-comma"),
    "decimal commas in one column": ("x\n1,5\n2,5\n0,5\n", {}, "--decimal-comma"),
    "decimal commas with no header": ("1,5;2,5\n0,5;3,5\n", {}, "--decimal-comma"),
    "utf-16": (CLEAN.encode("utf-16"), {}, "--encoding"),
    "spaces and tabs": ("0.5  1.5\t2\n" * 3, {}, "--separator space"),
    "spaces in names": ("left wheel x\n1 2\n3 1\n", {"separator": " "}, "more words than"),
    "points among commas": (GERMAN + "7;1.234;2\n", {"decimal_comma": True}, "row 13.*'1.234'.*ambiguous"),
    "grouped digits": (CLEAN + '7,"1,234.5",2\n', {}, "row 13.*'1,234.5'.*grouped"),
    "negatives in brackets": ("x\n1.5\n(2.5)\n(0.5)\n", {}, "row 2.*minus sign in front"),
    "a minus behind": (CLEAN + "7,1.5-,2\n", {}, "row 13.*minus sign in front"),
    "a long row": (CLEAN + "7,1,2,3\n" + BODY, {}, "row 13 has more cells"),
    "an open quote": (CLEAN + '7,1,"2\n' + BODY, {}, "row 13 opens a quote"),
    "two stray quotes": ("a,b,note\n" + '1,2,ok\n3,4,"5 inch\n5,6,ok\n' * 2, {}, "row 2 opens a quote"),
    "faults in the first rows": (HEADER + "ERR,ERR,ERR\n" * 2 + BODY, {}, "data row 1: .*--na-value='ERR'"),
    "late text": (CLEAN + BODY * 500 + "7,ERR,2\n", {}, "'gyro.0.', data row 6,013.*--na-value='ERR'"),
    "latin-1": (CLEAN.replace("volts", "°C").encode("latin-1"), {}, "--encoding"),
    "json with no table": ('{"result": [{"value": 1}]}', {"name": "log.json"}, "holds no table"),
    "a cut json array": (json.dumps(READINGS, indent=1)[:-9], {"name": "log.json"}, "expected one JSON document"),
    "a damaged gzip": (gzip.compress(CLEAN.encode())[:-8] + bytes(8), {"name": "log.csv.gz"}, "damaged or cut off"),
    "a cut zstd": (zstd.compress(CLEAN.encode())[:-9], {"name": "log.csv.zst"}, "damaged or cut off"),
    "too few names": ("time,sensors\n" + BODY, {}, "too few names.*--skip-lines 1"),
    "two units": ("x\n1.5 V\n900 mV\n2.5 V\n", {}, "row 2.*one unit"),
    "two units of any kind": ("x\n1.5 kVAr\n900 VAr\n2.5 kVAr\n", {}, "row 2.*one unit"),
    "a damaged first unit": ("x\n0.5 kV?r\n" + "1.5 kVAr\n2.5 kVAr\n" * 20, {}, "row 1: expected a number"),
    "only text": ("name,mode\npump,auto\nfan,hand\n", {}, "No column holds numbers$"),
    "a suffix among bare numbers": ("x\n900\n1.5k\n800\n", {}, "row 2: expected a number"),
    "utf-16 with no mark": (CLEAN.replace("volts", "напряжение").encode("utf-16-le"), {}, "--encoding"),
    "random bytes": (np.random.default_rng(0).bytes(900), {"name": "flight.BIN"}, "binary format"),
    "floats below a header": (b"FIELDS x\nDATA binary\n" + np.sin(np.arange(99)).tobytes(), {}, "binary format"),
    "small integers": (b"LOG\n" + np.arange(99, dtype="<i2").tobytes(), {"name": "log.dat"}, "binary format"),
    "compressed under another name": (gzip.compress(CLEAN.encode(), mtime=0), {}, "binary format.*usual ending"),
    "not parquet": (CLEAN, {"name": "log.parquet"}, "cannot be read"),
    "a workbook": (CLEAN, {"name": "log.xlsx"}, "cannot be read as a workbook"),
    "a header alone": (HEADER, {}, "no data rows"),
    "empty": ("", {}, "empty"),
    "absent": (None, {}, "no such file"),
}


@pytest.mark.parametrize(("content", "form", "message"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_cause(read, content, form, message):
    with pytest.raises(gvf.InvalidInput, match=message):
        read(content, **form)


def test_the_advised_lines_to_skip_count_blank_ones(read):
    text = "\n\ntime,sensors\n\n" + BODY
    with pytest.raises(gvf.InvalidInput, match="--skip-lines 4"):
        read(text)
    assert len(read(text, skip_lines=4)[0]) == len(READINGS)


def test_text_that_a_power_cut_left_zeros_in_is_not_binary(read):
    assert read(CLEAN + "\0" * 512)[0] == READINGS


def test_decimal_commas_in_json(read):
    lines = '{"x": "1,5", "y": 0.5}\n{"x": "0,5", "y": 1.5}\n'
    with pytest.raises(gvf.InvalidInput, match="--decimal-comma"):
        read(lines, "log.jsonl")
    assert read(lines, "log.jsonl", decimal_comma=True)[0] == [{"x": 1.5, "y": 0.5}, {"x": 0.5, "y": 1.5}]


def test_missing_readings_are_counted_however_they_are_spelt(read):
    text = "a;b\n1,5;-200\n-200,0;N/A\n;2\ninf;ERR\n3\n4;5\n"
    readings, account = read(text, decimal_comma=True, na_values=["-200", "err"])
    np.testing.assert_equal([row["a"] for row in readings], [1.5, np.nan, np.nan, np.nan, 3, 4])
    assert account["missing"] == {"a": 3, "b": 4}
    assert "end early" in account["notes"][0]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_gaps_in_a_log_of_one_column(read, end):
    readings, account = read('x\n""\n1.5\n\n\n0.5\n""\n2.5\n'.replace("\n", end))
    np.testing.assert_equal([row["x"] for row in readings], [np.nan, 1.5, 0.5, np.nan, 2.5])
    assert account["notes"][0].startswith("2 blank line")
    assert not read(f"x{end}1.5{end}0.5{end}")[1]["notes"]


def test_an_earlier_short_row_does_not_hide_a_cut(read):
    assert len(read(HEADER + "0,1\n" + BODY + "6.0,0.")[0]) == len(READINGS) + 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("last", ["6.0,0.5\n", "6.0,0.5,\r\n", "6.0,0.5,-\n"])
def test_a_last_row_with_its_line_end_is_whole(read, last, encoding):
    text = CLEAN.replace("\n", "\r\n") if "\r" in last else CLEAN
    assert read((text + last).encode(encoding), encoding=encoding)[0][-1]["gyro[0]"] == 0.5


def test_a_last_cell_with_few_digits_is_kept_and_pointed_out(read):
    readings, account = read(CLEAN + "6.0,0.5,1")
    assert readings[-1]["volts"] == 1
    assert "cut off" in account["notes"][0]
    assert not read(CLEAN[:-1])[1]["notes"]


def test_a_note_may_have_two_lines(read):
    assert len(read('a,b,note\n1,2,"one,\ntwo"\n5,0,ok\n')[0]) == 2


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("temp,temp,p\ndegC,degF,bar", ["temp", "temp_2", "p"]),
        ("wavelength,400.5,410.5", ["wavelength", "400.5", "410.5"]),
    ],
)
def test_names_may_repeat_or_be_numbers(read, top, names):
    assert list(read(top + "\n" + "1.5,2,3\n0.5,1,2\n" * 4)[0][0]) == names


@pytest.mark.parametrize(
    "top",
    [
        "latitude,longitude,height,zone\n52.5,13.4,38,GMT\n\ntime,a,b",
        "2025-03-14 08:00,Logger,North\ntime,a,b",
        "TOA5,Site,CR1000\ntime,a,b\nTS,uS/cm,NTU\n,Smp,Smp",
        "time,a,b\n2025-03-14 08:59,offline,offline",
    ],
)
def test_dates_show_where_the_data_start(read, top):
    body = "".join(f"2025-03-14 09:{k:02d},{k % 3},{k % 4}\n" for k in range(20))
    readings, _ = read(f"{top}\n{body}", na_values=["offline"])
    assert (list(readings[0]), len(readings)) == (["a", "b"], 20 + ("offline" in top))


def test_on_and_off_are_one_and_zero(read):
    assert read("pump,x\nON,1\noff,3\nOn,2\n")[0] == [{"pump": 1, "x": 1}, {"pump": 0, "x": 3}, {"pump": 1, "x": 2}]


def test_a_drifting_sensor_is_no_clock_and_a_wrapping_counter_is_no_sensor(read):
    k = np.arange(300)
    sensors = {"cycle_time": 3 + k // 100, "sample": 20 + k / 80, "frame_temp": 20 + k // 20, "stamp_force": k % 7}
    clocks = {"ms": 21 * k, "us": 999 * k, "tick": 10 * k, "count": 2 * k % 256, "packet": k + k // 100}
    columns = sensors | clocks
    readings, account = read(
        "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])
    )
    assert (list(readings[0]), list(account["columns_left_out"])) == (list(sensors), list(clocks))


@pytest.mark.parametrize("sentinel", [-200, -999, -7999, -9999, 9999, 32767, 65535, 9.9e37])
def test_a_sentinel_is_missing_and_reported(read, sentinel):
    text = f"a\n1.5\n{sentinel}\n2\n"
    readings, account = read(text)
    np.testing.assert_equal([row["a"] for row in readings], [1.5, np.nan, 2])
    assert "--keep-sentinels" in account["notes"][0]
    assert read(text, keep_sentinels=True)[0][1] == {"a": sentinel}


def test_a_sentinels_value_among_like_readings_is_real(read):
    assert [row["a"] for row in read("a\n-150\n-200\n-230\n40\n")[0]] == [-150, -200, -230, 40]


def test_a_column_may_change_late(read):
    readings, _ = read("a,b\n" + "1,\n" * 3000 + "1.5,7\n")
    assert readings[-1] == {"a": 1.5, "b": 7}
    readings, _ = read('{"a": 1}\n' * 3000 + '{"a": "1.5", "b": true}\n', "log.jsonl")
    assert readings[-1] == {"a": 1.5, "b": 1}


def test_columns_with_no_name_or_the_same_name(read):
    assert read("5,1\n2,3\n4,0\n")[0][0] == {"column1": 5, "column2": 1}
    assert read("# Some robot\n# x [m] y [m]\n5 1\n2 3\n", separator=" ")[0][0] == {"column1": 5, "column2": 1}
    assert read("a,a,a_2\n5,1,7\n2,3,7\n")[0][0] == {"a": 5, "a_3": 1, "a_2": 7}


def test_times_and_counters_are_told_from_sensors(read):
    left_out = ["field.header.seq", "field.header.stamp", "TimeUS", "Time (s)", "t", "n", "logged", "Date", "mode"]
    sensors = ["T", "response_time", "odometer", "still"]
    rows = [
        [k, 5, 7 * k, k / 8, k / 4, 100 + k, 1.6e9 + k / 2, "10/03/2004", "auto", k % 3, k % 4, k * 0.3, 1]
        for k in range(20)
    ]
    readings, account = read("\n".join(",".join(map(str, row)) for row in [left_out + sensors, *rows]))
    assert (list(readings[0]), list(account["columns_left_out"])) == (sensors, left_out)


def test_rows_that_a_logger_adds_meanwhile_are_not_read(tmp_path):
    (tmp_path / "log.csv").write_text(CLEAN)
    log = open_log(tmp_path / "log.csv")
    (tmp_path / "log.csv").write_text(CLEAN + BODY)
    assert len(list(Transitions(log, {"signals": {"volts": {}}}))) == len(READINGS)
