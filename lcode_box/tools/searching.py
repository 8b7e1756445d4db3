"""Tools that search, by ripgrep. They skip what git ignores."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from pydantic import Field

from lcode_box.box.commands import Command
from lcode_box.errors import NoSuchPath, ToolError
from lcode_box.policy.paths import literal, tidy
from lcode_box.store.workspace import relative
from lcode_box.tools.tool import Bench, Result, Target, Tool

_SECONDS = 60
_GATHERED = 1 << 20
_MOST_COMPARED = 2000
_EVERYTHING = re.compile(r"(?P<folder>(?:(?!\.\./)[^*?\[{/]+/)*)(?P<stars>\*{0,2}(?:/\*)?)")
_UNLIKE = re.compile(r"(?P<escape>\\.)|(?P<brace>[{}])|\?|\[[!^]?\]?[^\]]*\]")


class Glob(Tool):
    """Find files by a pattern such as **/*.py."""

    name = "glob"
    kind = "read"
    pattern: str
    path: str = "."

    async def run(self, bench: Bench, target: Target) -> Result:
        pattern = self.pattern.removeprefix(target.path + "/").removeprefix("./")
        found = await _ripgrep(bench, target, ["--files"], pattern)
        return _listing(sorted(found), bench, target, "No file matches.")


class Grep(Tool):
    """Find where a name, a word or a regular expression occurs in the files."""

    name = "grep"
    kind = "read"
    pattern: str
    path: str = "."
    glob: str = Field("", description="Only files like this, such as *.py")
    ignore_case: bool = False
    context: int = Field(0, ge=0, le=100, description="Lines around each match")

    async def run(self, bench: Bench, target: Target) -> Result:
        options = ["--line-number", "--with-filename", "--max-columns=400", "--max-columns-preview", "--crlf"]
        options += ["--engine=auto", f"--context={self.context}", f"--regexp={self.pattern}"]
        options += ["--ignore-case"] * self.ignore_case
        found = await _ripgrep(bench, target, options, self.glob)
        if not self.context:  # ripgrep's threads finish files in any order.
            found.sort(key=lambda line: line.partition(":")[0])
        slashed = len(self.pattern) > 2 and self.pattern[0] == self.pattern[-1] == "/"
        return _listing(found, bench, target, "No match." + " Try it without the slashes around it." * slashed)


@asynccontextmanager
async def suggesting_paths(bench: Bench, target: Target) -> AsyncIterator[None]:
    """Tells a model that named a missing file what it may have meant. Small models garble long paths."""
    try:
        yield
    except NoSuchPath as error:
        if not target.path:
            raise
        raise ToolError(f"{error}. {await _hint(bench, target)}") from None


async def _hint(bench: Bench, target: Target) -> str:
    from difflib import get_close_matches

    async def nearest(folder: str, pattern: str, *options: str) -> list[str]:
        found = await _ripgrep(bench, Target(target.cause, folder), ["--files", *options], pattern)
        shown = filter(is_shown, found[:_MOST_COMPARED])
        return get_close_matches(os.path.relpath(target.path, bench.cwd), shown, cutoff=0)

    def is_shown(path: str) -> bool:
        return not bench.box.journal.survey.hidden(relative(bench.box.root, os.path.join(bench.cwd, path)) or "")

    folder, name = os.path.split(target.path)
    if namesakes := await nearest(bench.box.root, literal(name)[1:]):
        return f"Did you mean {' or '.join(namesakes)}?"
    with suppress(ToolError):  # The folder is missing too.
        if relative(bench.box.root, target.path) and (beside := await nearest(folder, "", "--max-depth=1")):
            return f"The closest names in its folder: {', '.join(beside)}."
    return "Find it with glob or list_dir."


async def _ripgrep(bench: Bench, target: Target, options: list[str], pattern: str) -> list[str]:
    """Runs from the workspace's root, where rules are anchored. The lines' paths are from the shell's folder."""
    root = bench.box.root if (target.path + "/").startswith(bench.box.root + "/") else "/"
    where = os.path.relpath(target.path, root)
    # A glob overrides .gitignore for whatever it matches, and one that ends in a bare star matches every folder.
    if whole := _EVERYTHING.fullmatch(pattern):
        where = os.path.normpath(os.path.join(where, whole["folder"]))
        options += ["--max-depth=1"] * (bool(whole["folder"]) and whole["stars"] == "*")
    else:
        above = "" if where == "." or "/" not in pattern else literal(where)[1:] + "/"
        options.append(f"--glob={above}{pattern}")
    start = os.path.join(root, where).removesuffix("/.")
    if not start:
        raise ToolError("/ is the whole box, which takes too long to search. The project is at the path '.'.")
    if bench.unsearched and not target.asked:
        # ripgrep leaves out only what it meets below its start, and by the name under which it meets it.
        start = await bench.box.resolve(start)
        if (inside := relative(bench.box.root, start)) and bench.unsearched.covers(inside, True):
            return []
        options += [f"--glob=!{_as_glob(each, bench.box.root, root)}" for each in bench.unsearched.patterns]
    argv = ["rg", "--no-config", "--hidden", "--no-require-git", *options, "--glob=!.git", "--", start]
    done = await bench.runner.run(Command(argv, root, _SECONDS, "search", limit=_GATHERED, label=target.cause))
    if done.timed_out:
        raise ToolError(f"The search took over {_SECONDS} s. Give a narrower path.")
    if done.exit_code > 1 and not done.stdout and "No files were searched" not in done.stderr:
        raise ToolError(done.stderr.strip()[:2000])
    return [line.removeprefix(bench.cwd + "/").rstrip("\r") for line in done.stdout.split("\n") if line]


def _as_glob(pattern: str, workspace: str, cwd: str) -> str:
    """Matches at least what a rule's pattern does. To ripgrep, braces are a choice, and `?` or a class is one byte."""
    pattern = tidy(pattern)
    if cwd != workspace and "/" in pattern.rstrip("/"):  # Such a slash anchors it.
        pattern = f"{literal(os.path.relpath(workspace, cwd))}/{pattern.removeprefix('/')}"
    return _UNLIKE.sub(lambda found: found["escape"] or (f"\\{found[0]}" if found["brace"] else "?*"), pattern)


def _listing(lines: list[str], bench: Bench, target: Target, nothing: str) -> Result:
    text = "\n".join(lines) or nothing
    if len(text) > bench.room:
        text = text[: bench.room].rpartition("\n")[0] + "\n[... more results cut. Narrow the search.]"
    if bench.unsearched and not target.asked:
        text += f"\n[Left out, since reading it needs the user's yes: {' '.join(bench.unsearched.patterns)}]"
    return Result(text)
