"""A robot's program, for a Python that has the client alone: robot.py URL HORDE"""

import asyncio
import multiprocessing
import socket
import sys
from pathlib import Path

import numpy as np

import gvf

url, name = sys.argv[1:]
spec = "signals: {x: {size: 2, range: [0, 1]}}\ngvfs: [{name: soon, cumulant: 'x[0]', gamma: 0.5}]"
Path("spec.yaml").write_text(spec)
obs = {"x": np.array([0.5, 0.25], np.float32)}

with gvf.connect(url) as client:
    horde = client.horde(name, "spec.yaml")
    assert "soon" in horde.step(obs)
    with horde.feed() as feed:
        for _ in range(100):
            feed.push(obs)
        assert feed.flush(60)
    assert feed.latest == horde.predictions()
    assert horde.info()["steps"] == 100
    assert abs(feed.latest["soon"] - 1) < 0.1
    assert isinstance(horde.weights("soon"), np.ndarray)
    horde.save("saved.gvf")

    def push_and_return():
        own = horde.feed("child")
        for _ in range(3000):
            own.push(obs)

    child = multiprocessing.get_context("fork").Process(target=push_and_return)
    child.start()
    child.join()
    assert horde.info()["steps"] == 100 + 2999


async def robot():
    async with gvf.aconnect(url) as client:
        horde = await client.restore(f"{name}-copy", "saved.gvf")
        assert "soon" in await asyncio.create_task(horde.step(obs))
        cart = await client.horde(f"{name}-cart", {"signals": {"x": {}}, "actions": ["stop", "go"], "model": {}})
        await cart.step({"x": 0})
        assert (await cart.choose(minimize="x", horizon=2))["trust"] == "none"


asyncio.run(robot())
# A real server may answer within the shortest deadline. This one never does.
with socket.create_server(("127.0.0.1", 0)) as silent:
    try:
        gvf.connect(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.2).hordes()
    except gvf.Unavailable as error:
        assert "in time" in str(error), error
    else:
        sys.exit("a call outlived its deadline")
try:
    gvf.Horde("spec.yaml")
except ImportError as error:
    print(sys.version_info[:2], np.__version__, error)
