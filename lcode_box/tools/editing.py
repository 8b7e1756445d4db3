"""Tools that change a file."""

import os
from typing import Any

from msgspec import Struct

from lcode_box.errors import ToolError
from lcode_box.tools.tool import Bench, Result, Target, Tool


class _Changed(Struct, frozen=True):
    created: bool
    count: int
    version: str
    old_size: int


class _Change(Tool):
    kind = "edit"
    path: str

    def how(self, bench: Bench, path: str) -> dict[str, Any]:
        raise NotImplementedError

    async def preview(self, bench: Bench, target: Target) -> str:
        from lcode_box.store.patch import hunks

        _, old, new = await self._send(bench, target, preview=True)
        before, after = (each.replace(b"\r\n", b"\n").split(b"\n") for each in (old, new))
        return "\n".join(line.decode(errors="replace").removesuffix("\n") for line in hunks(before, after))

    async def apply(self, bench: Bench, target: Target, whole: bool) -> _Changed:
        if target.protected:  # The box cannot write it, so it works the change out and the host makes it.
            changed, old, new = await self._send(bench, target, preview=True)
            bench.box.journal.write(os.path.relpath(target.path, bench.box.root), old, new, target.cause)
        else:
            changed, _, _ = await self._send(bench, target, preview=False)
        bench.shown.changed(target.path, changed.version, whole)
        return changed

    async def _send(self, bench: Bench, target: Target, preview: bool) -> tuple[_Changed, bytes, bytes]:
        if bench.shown.not_yet(target.path):
            raise ToolError("Nothing was changed, as you wrote this call before you saw the file. Make it again now.")
        how, expected = self.how(bench, target.path), bench.shown.version(target.path)
        async with bench.box.working(target.cause) as container:
            changed, both = await container.channel.begin(
                "change", _Changed, path=target.path, how=how, expected=expected, preview=preview
            )[1]
        return changed, both[: changed.old_size], both[changed.old_size :]


class WriteFile(_Change):
    """Create a file, or replace one that you have read."""

    name = "write_file"
    content: str

    def how(self, bench: Bench, path: str) -> dict[str, Any]:
        return {"content": self.content, "unseen": bench.shown.in_part(path)}

    async def run(self, bench: Bench, target: Target) -> Result:
        changed = await self.apply(bench, target, whole=True)
        return Result(f"{'Created' if changed.created else 'Replaced'} {self.path}.")


class EditFile(_Change):
    """Replace exact text in a file that you have read. old_string must occur once, unless replace_all."""

    name = "edit_file"
    old_string: str
    new_string: str
    replace_all: bool = False

    def how(self, bench: Bench, path: str) -> dict[str, Any]:
        return {"old": self.old_string, "new": self.new_string, "everywhere": self.replace_all}

    async def run(self, bench: Bench, target: Target) -> Result:
        changed = await self.apply(bench, target, whole=not bench.shown.in_part(target.path))
        return Result(f"Edited {self.path}{f' in {changed.count} places' if changed.count > 1 else ''}.")
