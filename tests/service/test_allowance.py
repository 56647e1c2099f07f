"""What a stream turns out to need for its rhythms never takes a horde past the budget."""

from gvf.service.backend import LocalBackend
from tests.formats.curve import SPEC, moves
from tests.support.stores import hosting


def run(url, budget):
    """Gives the bytes after the first steps and after all, and the answers before a restart and after it."""
    with hosting(url, LocalBackend(budget)) as registry:
        registry.create("site", SPEC)
        call, sizes = registry.horde("site").call, []
        for first, stop in ((0, 1), (1, 100), (100, 200)):
            call(lambda engine: engine.learn({"transitions": list(moves(first, stop))}))  # noqa: B023
            sizes.append(call(lambda engine: engine.bytes_needed()))
        before = call(lambda engine: engine.predictions("late"))
    with hosting(url, LocalBackend(budget)) as registry:
        return sizes[0], sizes[-1], before, registry.horde("site").call(lambda engine: engine.predictions("late"))


def test_a_horde_with_too_little_room_goes_on_without_and_is_recovered(tmp_path):
    least, most, _, _ = run(f"sqlite:///{tmp_path}/roomy.db", 2**30)
    _, size, before, after = run(f"sqlite:///{tmp_path}/tight.db", (least + most) // 2)
    assert least < size <= (least + most) // 2 < most
    assert after == before
