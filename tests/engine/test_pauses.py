"""A long request pauses often, so that a server can let another horde's step go first."""

import gvf
from gvf import wire
from gvf.pauses import pausing
from tests.support.hordes import counter, feed


def test_decoding_checking_and_learning_all_pause():
    horde, seen = gvf.Horde(counter()), []
    with pausing(lambda: seen.append(horde._engine.state.streams.keys() == {"default"})):
        horde.send(feed(*range(1000)))
    assert seen.count(False) >= 100  # Before its stream is made, the batch is being checked.
    assert seen.count(True) >= 4
    seen.clear()
    with pausing(lambda: seen.append(True)):
        wire.unpack(wire.pack(feed(*map(float, range(20_000)))))
    assert len(seen) >= 100
