"""usage: delay.py PORT MILLISECONDS

Relays connections to 127.0.0.1:PORT with that much added round trip, and prints the port on which it listens."""

import asyncio
import sys
from typing import cast


class Side(asyncio.Protocol):
    """Passes what it receives to its twin, half a round trip later."""

    def __init__(self, delay: float) -> None:
        self.delay = delay
        self.twin = self
        self.transport: asyncio.Transport | None = None
        self.on_the_way: list[bytes | None] = []  # None is the end

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes | None) -> None:
        self.on_the_way.append(data)
        asyncio.get_running_loop().call_later(self.delay, self.deliver)

    def connection_lost(self, _: Exception | None) -> None:
        self.data_received(None)

    def deliver(self) -> None:
        data = self.on_the_way.pop(0)
        if self.twin.transport and data is None:
            self.twin.transport.close()
        elif self.twin.transport and data:
            self.twin.transport.write(data)


class Client(Side):
    """A new connection costs a round trip too."""

    def __init__(self, delay: float, port: int) -> None:
        super().__init__(delay)
        self.port = port

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        cast(asyncio.Transport, transport).pause_reading()
        self.task = asyncio.create_task(self.connect())

    async def connect(self) -> None:
        await asyncio.sleep(2 * self.delay)
        _, self.twin = await asyncio.get_running_loop().create_connection(
            lambda: Side(self.delay), "127.0.0.1", self.port
        )
        self.twin.twin = self
        cast(asyncio.Transport, self.transport).resume_reading()


async def serve(port: int, round_trip: float) -> None:
    server = await asyncio.get_running_loop().create_server(
        lambda: Client(round_trip / 2, port), "127.0.0.1", 0, backlog=1024
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.sleep(3600)


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2]) / 1000))
