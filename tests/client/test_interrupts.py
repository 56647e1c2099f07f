"""Ctrl-C and cancellation while the server is stalled. The stall outlasts each test's patience, so a hang shows."""

import asyncio
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

import gvf
from tests.client.ramp import assert_learned, reading
from tests.support.processes import wait_for

OPENING = """
import asyncio, signal, sys, time, gvf
from concurrent.futures import ThreadPoolExecutor
signal.signal(signal.SIGINT, signal.default_int_handler)  # A test run in the background inherits it ignored.
url, name, obs = *sys.argv[1:], {"x": 0}
def await_the_stall():
    print(flush=True), sys.stdin.readline()
def await_ctrl_c():
    print(flush=True)
"""
PROGRAMS = {
    "asyncio": """
async def robot():
    async with gvf.aconnect(url) as client, await client.horde(name) as horde:
        async with horde.feed("fed") as feed, horde.subscribe() as events:
            await_the_stall()
            feed.push(obs)
            asyncio.get_running_loop().call_later(0.1, await_ctrl_c)
            await asyncio.gather(horde.step(obs), horde.step(obs), horde.info(), feed.flush(), events.get())
asyncio.run(robot())
""",
    "threads": """
with ThreadPoolExecutor() as pool, gvf.connect(url) as client:
    horde = client.horde(name)
    horde.step(obs)
    await_the_stall()
    calls = pool.submit(horde.step, obs), pool.submit(horde.step, obs), pool.submit(horde.pause)
    time.sleep(0.1), await_ctrl_c(), calls[0].result()
""",
    "feeds that are closed by their client": """
with gvf.connect(url) as client:
    feeds = [client.horde(name).feed(f"fed{k}") for k in range(10)]
    await_the_stall()
    [feed.push(obs) for feed in feeds], await_ctrl_c(), feeds[0].flush()
""",
    "feeds that are closed at exit": """
feeds = [gvf.connect(url).horde(name).feed(f"fed{k}") for k in range(10)]
await_the_stall()
[feed.push(obs) for feed in feeds], await_ctrl_c(), feeds[0].flush()
""",
}


@pytest.mark.long
def test_ctrl_c_ends_a_program(link, direct):
    """They run side by side, since each feed gives the server five seconds."""
    pipes, robots = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE), {}
    with ExitStack() as stack:
        for kind, program in PROGRAMS.items():
            command = [sys.executable, "-c", OPENING + program, link.url, direct.name]
            robots[kind] = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            stack.callback(robots[kind].kill)
        for robot in robots.values():
            robot.stdout.readline()
        stack.enter_context(link.frozen())
        for robot in robots.values():
            print(file=robot.stdin, flush=True)
            robot.stdout.readline()
            robot.send_signal(signal.SIGINT)
        wait_for(lambda: all(robot.poll() is not None for robot in robots.values()), "the programs to end", 30)
        for kind, robot in robots.items():
            printed = robot.stderr.read()
            assert "KeyboardInterrupt" in printed, kind
            assert kind == "threads" or "unacknowledged" in printed, kind


def test_ctrl_c_loses_nothing_that_a_sound_server_would_take(horde, direct):
    with pytest.raises(KeyboardInterrupt), horde.feed() as feed:
        for k in range(2500):
            feed.push(reading(k))
        raise KeyboardInterrupt
    assert_learned(direct, range(2500))


def test_closing_a_client_ends_the_calls_of_other_threads(client, horde, link, tmp_path):
    horde.step(reading(0))
    other = client.horde(horde.name)
    with ThreadPoolExecutor() as pool, link.frozen():
        connections = link.connections
        calls = [pool.submit(horde.step, reading(1)), pool.submit(horde.pause), pool.submit(horde.subscribe)]
        calls.append(pool.submit(other.save, tmp_path / "saved.gvf"))
        wait_for(lambda: link.connections >= connections + 2, "the calls to begin")
        client.close()
        assert ["closed" in str(call.exception(20)) for call in calls] == [True] * 4


def test_what_a_cancelled_task_left_behind_is_sent_while_the_program_goes_on(link, direct):
    async def robot(stall, is_stalled):
        async with gvf.aconnect(link.url) as client:
            horde = await client.horde(direct.name)
            stall.enter_context(link.frozen())
            horde.feed("fed").push(reading(0))
            asyncio.get_running_loop().call_later(0.05, is_stalled.set)
            await asyncio.gather(*(horde.step(reading(k)) for k in range(5)))

    async def program():
        with ExitStack() as stall:
            task = asyncio.create_task(robot(stall, is_stalled := asyncio.Event()))
            await is_stalled.wait()
            task.cancel()
            await asyncio.wait([task], timeout=20)
            assert task.cancelled()

    asyncio.run(program())
    wait_for(lambda: direct.info()["steps"] == 4 and "fed" in direct.info()["streams"], "the steps", 30)
    assert_learned(direct, range(5))


def test_a_step_that_is_cancelled_before_its_first_turn_is_sent_as_it_was_given(link, direct):
    async def robot():
        reused = {"x": np.zeros(())}
        async with gvf.aconnect(link.url) as client:
            horde = await client.horde(direct.name)
            with link.frozen():
                for k in range(5):
                    reused["x"][...] = reading(k)["x"]
                    with pytest.raises(asyncio.TimeoutError):
                        await asyncio.wait_for(horde.step(reused), 0)

    asyncio.run(robot())
    assert_learned(direct, range(5))
