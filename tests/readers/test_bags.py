"""Bags as recorders leave them: each gives the messages that were written, and is itself left as it was."""

import gc
import math
import shutil
import sqlite3
import struct
import tempfile
import tracemalloc
from contextlib import closing

import pytest
import zstandard
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType, Writer
from rosbags import rosbag2

import gvf
from gvf.api.bridges.ros_messages import Decoder
from gvf.readers.fields import Field, Unreadable
from gvf.readers.opening import open_log
from gvf.readers.recordings.bags import Bag
from tests.support.recordings import Ros

NUMBER, FEEDBACK = "std_msgs/msg/Float64", "nav2_msgs/action/NavigateToPose_FeedbackMessage"
STEPS, BAR = range(60), "=" * 80
PLAIN = (NUMBER, "ros2msg", "float64 data")


@pytest.fixture(scope="module")
def ros():
    return Ros()


def cdr(value):
    return b"\0\1\0\0" + struct.pack("<d", value)


def numbers(steps=STEPS, topic="/x"):
    return [(100 + k / 10, topic, NUMBER, {"data": k}) for k in steps]


def write_mcap(path, messages, schemas=None, **options):
    """In the order given. `schemas` has the type, language and definition of each topic that is no plain number."""
    with path.open("wb") as file:
        writer, channels = Writer(file, **options), {}
        writer.start("ros2")
        for seconds, topic, _, fields in messages:
            if topic not in channels:
                kind, language, text = (schemas or {}).get(topic, PLAIN)
                schema = writer.register_schema(kind, language, text if isinstance(text, bytes) else text.encode())
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(channels[topic], round(seconds * 1e9), cdr(fields["data"]), 0)
        writer.finish()
    return path


def read(path):
    log = open_log(path)
    return log.sheet.column("/x.data").tolist(), log.remarks


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def run_sql(folder, script):
    with closing(sqlite3.connect(next(folder.glob("*.db3")))) as database:
        database.executescript(script)


@pytest.mark.parametrize(
    "options",
    [
        {"use_chunking": False},
        {"use_chunking": False, "use_statistics": False, "repeat_channels": False, "repeat_schemas": False},
        {"index_types": IndexType.NONE},
        {"index_types": IndexType.CHUNK},
        {"repeat_schemas": False},
        {"use_statistics": False, "compression": CompressionType.LZ4},
    ],
    ids=str,
)
def test_an_mcap_is_read_in_the_order_of_time_whatever_index_it_has(tmp_path, options):
    stored = numbers([*range(10), 11, 10, *range(13, 50), 12, *range(50, 60)])
    bag = Bag(write_mcap(tmp_path / "a.mcap", stored, chunk_size=200, **options))
    assert [message.content.data for message in bag.messages(["/x"])] == list(STEPS)
    assert (bag.topics["/x"].count, bag.notes) == (60, [])


def test_an_mcap_with_no_index_is_not_held_in_memory(tmp_path):
    bag = Bag(write_mcap(tmp_path / "a.mcap", numbers(k ^ 1 for k in range(4000)), use_chunking=False))
    tracemalloc.start()
    count, peak = sum(1 for _ in bag.messages(["/x"])), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4000 and peak < 300_000


@pytest.mark.parametrize("tail", [b"", bytes(4096)], ids=["killed", "the power failed"])
def test_an_mcap_that_is_cut_off_is_read_up_to_the_cut(tmp_path, tail):
    path = write_mcap(tmp_path / "a.mcap", numbers(), chunk_size=400)
    with path.open("rb") as file:
        chunk = make_reader(file).get_summary().chunk_indexes[-2]
    path.write_bytes(path.read_bytes()[: chunk.chunk_start_offset + 70] + tail)
    values, remarks = read(path)
    assert values == list(range(round(chunk.message_start_time / 1e8) - 1000)) and len(values) > 30
    assert f"is cut off, and is read up to the cut. Its last {70 + len(tail):,} byte(s)" in remarks.notes[1]


@pytest.mark.parametrize("tail", [b"", bytes(4096)], ids=["killed", "the power failed"])
@pytest.mark.parametrize("use_chunking", [True, False])
def test_the_whole_messages_of_a_chunk_that_is_cut_off_are_read(tmp_path, tail, use_chunking):
    path = write_mcap(tmp_path / "a.mcap", numbers(), compression=CompressionType.NONE, use_chunking=use_chunking)
    path.write_bytes(path.read_bytes().partition(cdr(50))[0] + cdr(50)[:6] + tail)
    assert read(path)[0] == list(range(50))


def test_the_start_of_a_long_compressed_chunk_is_read(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", numbers(range(5000)), index_types=IndexType.NONE)
    path.write_bytes(path.read_bytes()[:-1000])
    values = [message.content.data for message in Bag(path).messages(["/x"])]
    assert values == list(range(len(values))) and len(values) > 2500


def test_a_damaged_chunk_of_a_file_that_is_cut_off_is_not_trusted(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", numbers(range(60, 120)), compression=CompressionType.NONE, chunk_size=400)
    path.write_bytes(path.read_bytes().replace(cdr(100), cdr(7))[:-20])
    values = read(path)[0]
    assert values == list(range(60, 60 + len(values))) and 30 < len(values) <= 40


def test_an_mcap_that_is_cut_off_before_any_message_says_so(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", numbers())
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(gvf.InvalidInput, match=r"no whole message. a.mcap is cut off"):
        open_log(path)


@pytest.mark.parametrize("index", [IndexType.ALL, IndexType.NONE])
def test_a_changed_byte_is_not_read_as_a_reading(tmp_path, index):
    path = write_mcap(tmp_path / "a.mcap", numbers(), compression=CompressionType.NONE, index_types=index)
    path.write_bytes(path.read_bytes().replace(cdr(30), cdr(31)))
    with pytest.raises(gvf.InvalidInput, match="crc"):
        open_log(path)


@pytest.mark.parametrize("form", ["mcap", "db3"])
@pytest.mark.parametrize(
    ("language", "text"), [("unknown", ""), ("", ""), ("ros2msg", ""), ("ros2msg", "int8 a\n---\n"), ("ros2msg", "A a")]
)
def test_a_topic_with_no_usable_definition_spoils_no_other(ros, tmp_path, form, language, text):
    messages = sorted(numbers() + numbers(topic="/feedback"))
    if form == "mcap":
        path = write_mcap(tmp_path / "a.mcap", messages, {"/feedback": (FEEDBACK, language, text)})
    else:
        run_sql(
            path := ros.write(tmp_path / "bag", messages),
            f"""UPDATE topics SET type = '{FEEDBACK}' WHERE name = '/feedback';
            INSERT INTO message_definitions VALUES (9, '{FEEDBACK}', '{language}', '{text}', '')""",
        )
    values, remarks = read(path)
    assert values == list(STEPS) and f"definition of {FEEDBACK}" in remarks.columns_left_out["/feedback"]


IDL = f"""{BAR}\nIDL: p/msg/X\n#include "p/msg/Y.idl"\nmodule p {{ module msg {{ struct X {{ p::msg::Y y; }}; }}; }};
{BAR}\nIDL: p/msg/Y\nmodule p {{ module msg {{ struct Y {{ double x; }}; }}; }};\n"""
NESTED = f"Y y\n{BAR}\nMSG: p/Y\nfloat64 x\n"
DEFINITIONS = {
    "CRLF": ("p/msg/X", "ros2msg", NESTED.replace("\n", "\r\n")),
    "a byte order mark": ("p/msg/X", "ros2msg", f"\ufeff{NESTED}"),
    "constants": ("p/msg/X", "ros2msg", f"uint8 idle=0\nint8 A__b_ = -1 # c\nstring S=\nstring t=a#b\n{NESTED}"),
    "a default": ("p/msg/X", "ros2msg", NESTED.replace("float64 x", "\tfloat64  x -.5 # a=b")),
    "capitals in a package": ("P/X", "ros2msg", NESTED.replace("p/Y", "P/Y")),
    "an action's": ("p/action/X_FeedbackMessage", "ros2msg", NESTED),
    "IDL": ("p/msg/X", "ros2idl", IDL),
    "IDL with CRLF": ("p/msg/X", "ros2idl", IDL.replace("\n", "\r\n")),
}


@pytest.mark.parametrize("schema", DEFINITIONS.values(), ids=DEFINITIONS)
def test_a_definition_that_ros_accepts_is_read_in_a_bag_and_live(tmp_path, schema):
    log = open_log(write_mcap(tmp_path / "a.mcap", numbers(), {"/x": schema}))
    assert log.sheet.column("/x.y.x").tolist() == list(STEPS)
    channel = dict(zip(("schemaName", "schemaEncoding", "schema"), schema, strict=True), encoding="cdr")
    assert Decoder(channel)(cdr(0.25)).y.x == 0.25


def test_a_bound_or_a_default_with_an_equals_sign_is_no_constant():
    decode = Decoder({"encoding": "cdr", "schemaName": "p/msg/X", "schema": 'int32[<=2] a [1, 2]\nstring<=5 b "c=d"'})
    message = decode(b"\0\1\0\0" + struct.pack("<IiI3s", 1, 7, 3, b"ok"))
    assert (message.a.tolist(), message.b) == ([7], "ok")
    with pytest.raises(Unreadable, match="no definition of p/msg/X"):
        Decoder({"encoding": "cdr", "schemaName": "p/msg/X"})(cdr(1))


def test_a_comment_that_is_not_utf8_does_no_harm(ros, tmp_path):
    text = "float64 data # °C".encode("latin-1")
    assert read(write_mcap(tmp_path / "a.mcap", numbers(), {"/x": (NUMBER, "ros2msg", text)}))[0] == list(STEPS)
    path = ros.write(tmp_path / "bag", numbers())
    run_sql(path, f"UPDATE message_definitions SET encoded_message_definition = CAST(x'{text.hex()}' AS TEXT)")
    assert read(path)[0] == list(STEPS)


@pytest.mark.parametrize("name", ["run #3", "50%25", "why?"])
def test_a_path_may_have_the_marks_of_a_url(ros, tmp_path, name):
    assert read(ros.write(tmp_path / "bag", numbers()).rename(tmp_path / name))[0] == list(STEPS)


def test_the_metadata_need_not_agree_with_the_file(ros, tmp_path):
    path = ros.write(tmp_path / "bag", numbers())
    run_sql(path, "UPDATE topics SET offered_qos_profiles = '- history: 3', type_description_hash = 'other'")
    assert read(path)[0] == list(STEPS)


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_killed_recorders_journal_is_applied_to_a_copy(ros, tmp_path, journal):
    path, killed = ros.write(tmp_path / "bag", numbers(range(30))), tmp_path / "killed"
    with closing(sqlite3.connect(path / "bag.db3")) as database:
        database.executescript(f"PRAGMA journal_mode = {journal}; PRAGMA cache_size = 1")
        rows = [(10**11 + k * 10**8, cdr(k)) for k in range(30, 60)]
        database.executemany("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", rows)
        database.commit()
        database.execute("UPDATE messages SET data = zeroblob(9000)")  # Spills into the file, and is not committed.
        shutil.copytree(path, killed, ignore=shutil.ignore_patterns("*.yaml"))
    before = contents(killed)
    (link := tmp_path / "latest.db3").symlink_to(killed / "bag.db3")
    assert read(killed)[0] == read(killed / "bag.db3")[0] == read(link)[0] == list(STEPS)
    assert contents(killed) == before


def test_nothing_is_made_beside_a_bag_that_was_closed_in_wal_mode(ros, tmp_path):
    run_sql(path := ros.write(tmp_path / "bag", numbers()), "PRAGMA journal_mode = wal")
    before = contents(path)
    assert read(path)[0] == list(STEPS) and contents(path) == before


@pytest.mark.parametrize("plugin", list(rosbag2.StoragePlugin))
@pytest.mark.parametrize("mode", [rosbag2.CompressionMode.FILE, rosbag2.CompressionMode.MESSAGE])
def test_a_compressed_bag_is_unpacked_once_at_most(ros, tmp_path, monkeypatch, plugin, mode):
    writer = rosbag2.Writer(path := tmp_path / "bag", version=9, storage_plugin=plugin)
    writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        topic = writer.add_connection("/x", NUMBER, typestore=ros.store)
        for k in STEPS:
            writer.write(topic, 10**11 + k * 10**8, cdr(k))
    assert read(next(path.glob("bag.*")))[0] == list(STEPS)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    bag = Bag(path)
    passes = zip(bag.messages(["/x"]), bag.messages(["/x"]), strict=True)
    seen = [(a.content.data, b.content.data, len(list(scratch.iterdir()))) for a, b in passes]
    assert seen == [(k, k, mode == rosbag2.CompressionMode.FILE) for k in STEPS]
    del bag, passes
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.fixture
def splits(tmp_path):
    for n in range(12):
        write_mcap(tmp_path / f"run_{n}.mcap", numbers(range(5 * n, 5 * n + 5)))
    return tmp_path


def test_a_split_bag_is_read_as_a_killed_recorder_leaves_it(splits):
    for n, kept in ((0, None), (1, 20)):  # The second was being compressed.
        (splits / f"run_{n}.mcap.zstd").write_bytes(zstandard.compress((splits / f"run_{n}.mcap").read_bytes())[:kept])
    (splits / "run_0.mcap").rename(splits / "._run_0.mcap")
    (splits / "run_12.mcap").touch()
    values, remarks = read(splits)
    assert values == list(STEPS) and "run_12.mcap is empty." in remarks.notes


def test_the_metadata_says_which_files_are_the_bag(splits):
    metadata = splits / "metadata.yaml"
    paths = [f"run/run_{n}.mcap" for n in range(11)]
    metadata.write_text(f"rosbag2_bagfile_information: {{relative_file_paths: {paths}}}")
    values, remarks = read(splits)
    assert values == list(range(55)) and any("does not list ['run_11.mcap']" in note for note in remarks.notes)
    (splits / "run_0.mcap").unlink()
    with pytest.raises(gvf.InvalidInput, match=r"lists 'run_0.mcap'.* move metadata.yaml away"):
        open_log(splits)
    metadata.unlink()
    assert read(splits)[0] == list(range(5, 60))


def test_a_folder_of_several_recordings_is_not_joined(splits):
    write_mcap(splits / "other_0.mcap", numbers())
    with pytest.raises(gvf.InvalidInput, match="give one of them"):
        open_log(splits)


def test_a_ros1_bag_that_was_not_closed_needs_its_index(tmp_path):
    path = Ros(1).write(tmp_path / "a.bag", numbers()).rename(tmp_path / "a.bag.active")
    assert read(path)[0] == list(STEPS)
    start, mark, rest = path.read_bytes().partition(b"index_pos=")
    path.write_bytes(start + mark + bytes(8) + rest[8:])
    with pytest.raises(gvf.InvalidInput, match="`rosbag reindex`"):
        open_log(path)


def test_a_fixed_distance_ranger_reads_zero_on_a_detection_in_a_bag_and_live(ros, tmp_path):
    kind = "sensor_msgs/msg/Range"
    sent = [{"min_range": 0.25, "max_range": 0.25, "range": math.inf if k % 3 else -math.inf} for k in STEPS]
    log = open_log(ros.write(tmp_path / "bag", [(100 + k / 10, "/ir", kind, sent[k]) for k in STEPS]))
    schema = ros.store.generate_msgdef(kind, ros_version=2)[0]
    decode = Decoder({"encoding": "cdr", "schemaName": kind, "schema": schema})
    live = [Field("range").find(decode(ros.store.serialize_cdr(ros.message(kind, **one), kind))) for one in sent]
    assert log.sheet.column("/ir.range").tolist() == live == [0, 0.25, 0.25] * 20
