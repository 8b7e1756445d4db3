"""Tools that show a file or a folder."""

from msgspec import Struct
from pydantic import Field

from lcode_box.tools.tool import Bench, Result, Target, Tool

_MOST_NAMES = 500


class Lines(Struct, frozen=True):
    lines: list[str]
    total: int
    shortened: bool
    version: str


class Names(Struct, frozen=True):
    names: list[str]
    total: int


class ReadFile(Tool):
    """Show a whole text file, with line numbers."""

    name = "read_file"
    kind = "read"
    path: str
    offset: int = Field(1, ge=0, description="Omit it, unless a result was cut")
    limit: int = Field(2000, ge=1, description="Omit it, unless the file is huge")

    async def run(self, bench: Bench, target: Target) -> Result:
        first = max(self.offset, 1)
        got, _ = await bench.box.request(
            "read", Lines, path=target.path, offset=first, limit=self.limit, room=bench.room
        )
        if first > got.total > 0:
            return Result(f"The file has only {got.total} lines.", ok=False)
        bench.shown.read(target.path, got.version, first, 0 if got.shortened else len(got.lines), got.total)
        text = "\n".join(f"{number}\t{line}" for number, line in enumerate(got.lines, first))
        following = first + len(got.lines)
        if following <= got.total:
            text += f"\n[... cut after line {following - 1} of {got.total}. Go on with offset={following}.]"
        return Result(text or "(empty file)")


class ListDir(Tool):
    """List a folder."""

    name = "list_dir"
    kind = "read"
    path: str = "."

    async def run(self, bench: Bench, target: Target) -> Result:
        got, _ = await bench.box.request("list", Names, path=target.path, limit=_MOST_NAMES)
        cut = got.total - len(got.names)
        return Result("\n".join([*got.names, *[f"[... {cut} more names cut]"] * bool(cut)]) or "(empty folder)")
