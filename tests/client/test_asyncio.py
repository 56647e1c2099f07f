import asyncio

import pytest

import gvf
from gvf.client import AsyncClient, AsyncHorde
from tests.client.ramp import SPEC, assert_learned, learned_in_process, reading


@pytest.mark.parametrize(("blocking", "awaited"), [(gvf.Client, AsyncClient), (gvf.RemoteHorde, AsyncHorde)])
def test_it_has_the_same_methods(blocking, awaited):
    assert [name for name in dir(blocking) if name[0] != "_" and not hasattr(awaited, name)] == []


def test_steps_begun_together_are_learned_in_order(server, direct, tmp_path):
    async def robot():
        async with gvf.aconnect(server.url) as client:
            horde = await client.horde(direct.name, SPEC)
            answers = await asyncio.gather(*(horde.step(reading(k)) for k in range(50)))
            assert answers[-1] == pytest.approx(learned_in_process(range(50)).predictions())
            async with horde.feed() as feed:
                feed.push(reading(50))
                assert await feed.flush(60)
                assert feed.latest == await horde.predictions()
            await horde.save(tmp_path / "saved.gvf")
            copy = await client.restore(f"{direct.name}-copy", tmp_path / "saved.gvf")
            assert (await copy.info())["steps"] == 50
            with pytest.raises(gvf.NotFound):
                await horde.gvf("later")

    asyncio.run(robot())
    assert_learned(direct, range(51))


def test_the_loop_runs_through_a_stall_and_a_cancelled_step_is_still_learned(link, direct):
    async def robot():
        async with gvf.aconnect(link.url) as client:
            horde = await client.horde(direct.name)
            with link.frozen():
                for k in range(3):
                    with pytest.raises(asyncio.TimeoutError):
                        await asyncio.wait_for(horde.step(reading(k)), 0.02)
            await horde.step(reading(3))

    asyncio.run(robot())
    assert_learned(direct, range(4))
