"""Finds what adds to the agent: MCP servers, commands, skills and subagents. Where there are none, it costs nothing."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from lcode_box.config.document import LARGEST
from lcode_box.config.repository import digest, read_inside, read_own, trace
from lcode_box.errors import ConfigError
from lcode_box.store.folders import config_folder

if TYPE_CHECKING:
    from lcode_box.config.extensions import Extension
    from lcode_box.config.mcp_files import McpServer

_OF_REPOSITORY = [
    ("command", ".claude/commands"),
    ("command", ".lcode/commands"),
    ("skill", ".claude/skills"),
    ("skill", ".agents/skills"),
    ("skill", ".lcode/skills"),
    ("agent", ".lcode/agents"),
]


class Additions(Struct):
    servers: list["McpServer"] = []
    extensions: list["Extension"] = []
    states: dict[str, str] = {}
    """For trust: a digest of each of the repository's files."""

    def __bool__(self) -> bool:
        return bool(self.servers or self.extensions)

    def describe(self) -> list[str]:
        return [server.describe() for server in self.servers] + [each.describe() for each in self.extensions]

    def include(self, other: "Additions") -> None:
        """Of two with one name, the user's own wins."""
        self.servers += [each for each in other.servers if each.name not in {own.name for own in self.servers}]
        self.extensions[:0] = other.extensions

    def callable_by_name(self) -> dict[str, "Extension"]:
        """What `/NAME` stands for. A command wins over a skill."""
        return self.named("skill") | self.named("command")

    def named(self, kind: str) -> dict[str, "Extension"]:
        return {each.name: each for each in self.extensions if each.kind == kind}


def own_additions(notices: list[str]) -> Additions:
    additions, file = Additions(), config_folder() / "mcp.json"
    try:
        if content := read_own(file, LARGEST):
            from lcode_box.config.mcp_files import read_servers

            additions.servers = read_servers(str(file), content, True, notices)
    except ConfigError as error:
        notices.append(f"The MCP servers of {file} are not used. {error}")
    folders = [(kind, config_folder() / f"{kind}s") for kind in ("command", "skill", "agent")]
    if any(folder.exists() for _, folder in folders):
        from lcode_box.config.extensions import read_own_extensions

        found = read_own_extensions(folders)
        additions.extensions = found.extensions
        notices += found.notices
    return additions


def repository_additions(workspace: Path, notices: list[str]) -> Additions:
    additions = Additions()
    if folders := [(kind, folder) for kind, folder in _OF_REPOSITORY if os.path.lexists(workspace / folder)]:
        from lcode_box.config.extensions import read_repository_extensions

        found = read_repository_extensions(workspace, folders)
        additions.extensions, additions.states = found.extensions, found.states
        notices += found.notices

    try:
        end = trace(workspace, ".mcp.json").end
        if end and (content := read_inside(workspace, end, LARGEST)):
            from lcode_box.config.mcp_files import read_servers
            from lcode_box.config.scripts import Scripts

            additions.states[end] = digest(content)
            servers = read_servers(".mcp.json", content, False, notices)
            scripts = Scripts(workspace)
            for server in servers:
                if server.argv:
                    scripts.note(server.argv)
            additions.states |= scripts.states
            additions.servers = servers
    except ConfigError as error:
        notices.append(f"The MCP servers of .mcp.json are not used. {error}")
    return additions
