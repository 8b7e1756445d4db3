"""The stdio transport, to a server that runs in a box."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

from lcode_box.box.commands import Command
from lcode_box.box.runs import Handle, Runs
from lcode_box.errors import ToolError

_LONGEST_LINE = 16 << 20
_MOST_WAITING = 1000
_MESSAGE = re.compile(rb'\{\s*"')


@asynccontextmanager
async def stdio_in_box(
    runs: Runs, name: str, argv: Sequence[str], env: Mapping[str, str], cwd: str
) -> AsyncIterator[Any]:
    heard, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](2 * _MOST_WAITING)
    outgoing, said = anyio.create_memory_object_stream[SessionMessage](0)
    handle, unfinished, overlong = Handle(), bytearray(), asyncio.Event()

    def on_output(stream: int, data: bytes) -> None:
        if stream != 0:
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            grow(end)
            hear(unfinished)
            unfinished.clear()
        grow(rest)

    def grow(data: bytes) -> None:
        unfinished.extend(data)
        if len(unfinished) > _LONGEST_LINE:
            if _MESSAGE.match(unfinished):
                overlong.set()
            unfinished[:] = b"too long"  # So the rest of the line is no message either.

    def hear(line: bytearray) -> None:
        """Servers do print other things. A flood is dropped, and leaves room for the answer that follows it."""
        if _MESSAGE.match(line):
            with suppress(ValueError, anyio.WouldBlock, anyio.ClosedResourceError, anyio.BrokenResourceError):
                message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                is_answer = isinstance(message, types.JSONRPCResponse | types.JSONRPCError)
                if is_answer or heard.statistics().current_buffer_used < _MOST_WAITING:
                    heard.send_nowait(SessionMessage(message))

    async def watch() -> None:
        await overlong.wait()
        raise ToolError(f"it sent a message of over {_LONGEST_LINE >> 20} MiB")

    async def serve() -> None:
        label = f"MCP server {name}"
        command = Command(argv, cwd, None, "hook", env, None, 2000, background=True, label=label, on_output=on_output)
        done = await runs.run(command, job=handle)
        raise ToolError(f"it ended with exit code {done.exit_code}. {' '.join([done.stderr, *done.refused]).strip()}")

    async def speak() -> None:
        async for each in said:
            await handle.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    with heard, incoming, outgoing, said:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(work()) for work in (serve, speak, watch)]
            yield incoming, outgoing
            for task in tasks:
                task.cancel()
