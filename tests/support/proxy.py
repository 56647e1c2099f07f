"""A loopback link that a test can break in the ways that a robot's network breaks."""

import asyncio
import contextlib
import socket
import struct
import threading


class Proxy:
    def __init__(self, port):
        self._target, self._writers, self._dead = port, set(), set()
        self._is_black = self._loses_replies = False
        self._delay = 0
        self.connections = 0

    def __enter__(self):
        self._loop, self._flowing = asyncio.new_event_loop(), asyncio.Event()
        self._flowing.set()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.refuse()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        tasks = asyncio.all_tasks(self._loop)
        for task in tasks:
            task.cancel()
        if tasks:
            self._loop.run_until_complete(asyncio.wait(tasks))
        self._loop.close()

    @contextlib.contextmanager
    def frozen(self):
        """Nothing is read or passed on until the end, as when a server stalls."""
        self._do(self._flowing.clear)
        try:
            yield
        finally:
            self._do(self._flowing.set)

    @contextlib.contextmanager
    def blackholed(self):
        """Bytes vanish. Connections from before the end stay open and dead, as when a router forgets them."""
        self._is_black = True
        try:
            yield
        finally:
            self._do(lambda: self._dead.update(self._writers))
            self._is_black = False

    @contextlib.contextmanager
    def losing_replies(self):
        """Requests arrive, and their replies do not. At the end every connection is reset."""
        self._loses_replies = True
        try:
            yield
        finally:
            self.reset()
            self._loses_replies = False

    def delay(self, seconds):
        """Replies come a few bytes at a time, this far apart."""
        self._delay = seconds

    def refuse(self):
        self._do(self._server.close)
        self.reset()

    def reset(self):
        def abort():
            for writer in list(self._writers):
                with contextlib.suppress(OSError):
                    linger = struct.pack("ii", 1, 0)
                    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                writer.transport.abort()

        self._do(abort)

    def _do(self, action):
        async def run():
            action()

        asyncio.run_coroutine_threadsafe(run(), self._loop).result()

    async def _serve(self, from_client, to_client):
        self.connections += 1
        self._writers.add(to_client)
        with contextlib.closing(to_client), contextlib.suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target)
            self._writers.add(to_server)
            await asyncio.gather(self._pipe(from_client, to_server, False), self._pipe(from_server, to_client, True))

    async def _pipe(self, reader, writer, is_reply):
        with contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                await self._flowing.wait()
                while is_reply and self._delay and len(data) > 8:
                    writer.write(data[:8])
                    data = data[8:]
                    await asyncio.sleep(self._delay)
                if not (self._is_black or writer in self._dead or (is_reply and self._loses_replies)):
                    writer.write(data)
                    await writer.drain()
        if not (self._is_black or writer in self._dead):
            writer.close()
