"""A socket in the handover folder, which spares each message the way through the engine's two processes.

The worker connects while it is greeted, before anything else runs in the box, and then the socket's name is removed.
Where it cannot, as from a virtual machine or another host, the channel stays on the attach stream.
"""

import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from lcode_box.box.channel import Channel
from lcode_box.errors import EngineError


@asynccontextmanager
async def offering_shortcut(handover: Path, channel: Channel) -> AsyncIterator[str]:
    """Yields the socket's name. If the worker has connected by the end, the channel moves there."""
    name = secrets.token_hex(8)
    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.setblocking(False)
        listening = False
        with suppress(OSError):
            stack.callback(os.close, folder := os.open(handover, os.O_RDONLY))
            listener.bind(f"/proc/self/fd/{folder}/{name}")  # The whole path may be too long for an address.
            stack.callback((handover / name).unlink, missing_ok=True)
            listener.listen()
            listening = True
        yield name
        try:
            if listening:
                await channel.move_to(listener.accept()[0])
        except BlockingIOError:  # The worker could not connect.
            pass
        except OSError as error:
            raise EngineError(f"Cannot take the worker's connection: {error.strerror}. Check `ulimit -n`.") from error
