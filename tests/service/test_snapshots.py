import io

import msgpack
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import gvf
from gvf import snapshot
from tests.support.hordes import ROBOT, assert_same_weights, counter, feed, robot_transitions
from tests.support.problems import assert_problem
from tests.support.processes import Server


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    horde, path = gvf.Horde(ROBOT), tmp_path_factory.mktemp("saved") / "robot.gvf"
    horde.send(robot_transitions(20))
    horde.save(path)
    return path.read_bytes()


def with_header(saved, **changes):
    header, *chunks = snapshot.from_file(io.BytesIO(saved))
    header = snapshot.seal(0, msgpack.packb(msgpack.unpackb(header[4:]) | changes))
    return b"".join(snapshot.to_file([header, *chunks]))


def test_a_horde_moves_between_this_process_and_both_stores(server, name, tmp_path, redis_server, owned):
    on_redis, path = owned(Server(tmp_path, redis_server.url)).start(), tmp_path / "robot.gvf"
    transitions = [transition | {"seq": seq} for seq, transition in enumerate(robot_transitions(80))]
    moving, unmoved = gvf.Horde(ROBOT), gvf.Horde(ROBOT)
    unmoved.send(transitions)
    moving.send(transitions[:20])
    # With no `run`, the stream goes on where it was: its traces, and what it has sent, have moved too.
    for end, host in ((40, server), (60, on_redis)):
        moving.save(path)
        moving = gvf.connect(host.url).restore(name, path)
        reply = host.http.post(f"/v1/hordes/{name}/transitions", json={"transitions": transitions[20:end]}).json()
        assert (reply["learned"], reply["duplicates"]) == (20, end - 40)
    moving.save(path)
    moving = gvf.Horde.load(path)
    assert moving.send(transitions)["learned"] == 20
    assert_same_weights(moving, unmoved)


def test_a_refused_snapshot_changes_nothing(server, name, saved):
    def put(content, **query):
        return server.http.put(f"/v1/hordes/{name}/snapshot", content=content, params=query)

    before = server.http.put(f"/v1/hordes/{name}", json=counter()).json()
    assert_problem(put(saved), 409, "replace=true")
    for content, words in [
        (b"", "expected a file saved from a horde"),
        (saved[:-1], "middle of a chunk"),
        (saved + saved[len(snapshot.MAGIC) :], "more data"),
        (saved[:-1] + bytes([saved[-1] ^ 1]), "checksum"),
        (with_header(saved, format=snapshot.FORMAT + 1), "upgrade"),
        (with_header(saved, arrays=[[["bank", "td", "unheard of"], [1], 0]]), "unheard of"),
        (with_header(saved, arrays=[[["horde", "norm"], [True], 0]]), "whole numbers"),
        (with_header(saved, counts={"steps": 2**64 - 1}), "out of range"),
        (with_header(saved, streams={"": {}}), "stream"),
    ]:
        assert_problem(put(content, replace=True), 422, words)
    assert server.http.get(f"/v1/hordes/{name}").json() == before
    assert put(saved, replace=True).json()["steps"] == 19


@settings(max_examples=100)
@given(data=st.data())
def test_any_changed_byte_is_noticed(saved, data):
    changed = bytearray(saved)
    changed[data.draw(st.integers(0, len(saved) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(snapshot.Damaged):
        snapshot.from_chunks(snapshot.from_file(io.BytesIO(changed)), lambda _: None)


def test_room_that_holds_nothing_costs_almost_nothing(tmp_path):
    wide = {"signals": {"x": {}, "c": {"indices": 10**6}}, "features": [{"kind": "raw", "signals": ["c"]}]}
    horde = gvf.Horde(counter() | wide)
    horde.send([{"next_obs": {"x": k, "c": [k * 9973]}} for k in range(100)])
    horde.save(tmp_path / "wide.gvf")
    assert (tmp_path / "wide.gvf").stat().st_size < 20_000
    assert_same_weights(gvf.Horde.load(tmp_path / "wide.gvf"), horde)


@pytest.mark.parametrize(
    "frame",
    [
        zstandard.compress(bytes(snapshot.CHUNK_BYTES + 1)),
        zstandard.ZstdCompressor(write_content_size=False).compress(bytes(100)),
        zstandard.compress(b""),
        zstandard.compress(bytes(100)) * 2,
        zstandard.compress(bytes(100))[:-1],
        b"no frame",
    ],
    ids=["too large", "of no stated size", "empty", "two", "cut short", "none"],
)
def test_a_chunk_unpacks_to_a_bounded_size(saved, frame):
    header = next(snapshot.from_file(io.BytesIO(saved)))
    with pytest.raises(snapshot.Damaged, match="at most 1 MiB"):
        snapshot.from_chunks([header, snapshot.seal(1, frame)], lambda _: None)


def test_an_array_that_is_read_whole_cannot_unpack_to_more_than_was_reserved(tmp_path):
    """A cluster converts shared traces, so their stored shape is compared with none."""
    horde = gvf.Horde(counter() | {"gvfs": counter()["gvfs"] + counter(name="z")["gvfs"]})
    horde.send(feed(1, 2))
    horde.save(tmp_path / "two.gvf")
    header = msgpack.unpackb(next(snapshot.from_file(io.BytesIO((tmp_path / "two.gvf").read_bytes())))[4:])
    types = snapshot.Reader([snapshot.seal(0, msgpack.packb(header))])._stored
    next(shape for name, shape, _ in header["arrays"] if name[-1] == "e")[:] = 2**40, 1
    reader = snapshot.Reader([snapshot.seal(0, msgpack.packb(header))])
    reader.unshare_traces()
    with pytest.raises(snapshot.Damaged, match="larger than its spec needs"):
        reader.expect(types)
