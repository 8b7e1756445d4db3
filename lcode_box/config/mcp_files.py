"""MCP servers, from the user's mcp.json and a repository's .mcp.json."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Struct
from msgspec.structs import replace
from pydantic import BeforeValidator, Field

from lcode_box.config.document import parse
from lcode_box.config.schema import Entry, Text, Word
from lcode_box.errors import ConfigError

MOST_SERVERS = 100
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]{0,4096}+))?\}")


_Value = Annotated[Word, BeforeValidator(lambda given: json.dumps(given) if isinstance(given, int | float) else given)]


class _Written(Entry):
    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: Text | None = None
    args: list[_Value] = Field([])
    env: dict[Text, _Value] = Field({})
    url: Text | None = None
    headers: dict[Text, Word] = Field({})
    disabled: bool = False
    shared: bool = False
    timeout: float = Field(60, gt=0)


class McpServer(Struct, frozen=True):
    name: str
    source: str
    own: bool
    argv: list[str]
    env: dict[str, str]
    url: str
    headers: dict[str, str]
    timeout: float
    shared: bool

    def variables(self) -> dict[str, bool]:
        """The host's variables that it names, and whether each can be done without."""
        texts = (*self.argv, *self.env.values(), self.url, *self.headers.values())
        found = [match for text in texts for match in _VARIABLE.finditer(text)]
        needed = {match[1] for match in found if match[2] is None}
        return {match[1]: match[1] not in needed for match in found}

    @property
    def apart(self) -> bool:
        """Whether it needs a box of its own. Any value of the user's may be a secret, or in an argument."""
        return self.own and not self.url and not self.shared

    def expanded(self, values: Mapping[str, str]) -> "McpServer":
        def expand(text: str) -> str:
            return _VARIABLE.sub(lambda match: values.get(match[1]) or match[2] or "", text)

        env, headers = ({key: expand(text) for key, text in table.items()} for table in (self.env, self.headers))
        headers = {key: text.strip() for key, text in headers.items()}
        return replace(self, argv=[*map(expand, self.argv)], env=env, url=expand(self.url), headers=headers)

    def describe(self) -> str:
        values = "".join(f", {key}={text!r}" for key, text in (self.env | self.headers).items())
        return f"MCP server {self.name} ({self.source}): {self.url or shlex.join(self.argv)!r}{values}"


def read_servers(name: str, content: bytes, own: bool, notices: list[str]) -> list[McpServer]:
    """A faulty file or server restricts nothing, so it is named and the rest goes on."""
    servers: list[McpServer] = []
    try:
        file = parse(name, content)
        file.expect(("mcpServers",))
        names = list(file["mcpServers"].table())
        if len(names) > MOST_SERVERS:
            raise file["mcpServers"].error(f"it names more than {MOST_SERVERS} servers. Remove some")
    except ConfigError as error:
        notices.append(f"The MCP servers of {name} are not used. {error}")
        return []
    for server in names:
        entry = file["mcpServers"][server]
        try:
            it = entry.read(_Written)
            # Two underscores part a server's name from a tool's.
            short = re.sub(r"[^A-Za-z0-9-]+", "_", server).strip("_")
            if not short or short in (each.name for each in servers):
                raise entry.error("its name has no letter, or differs from another's only in signs. Rename it")
            if bool(it.command) == bool(it.url):
                raise entry.error("give either 'command' or 'url'")
        except ConfigError as error:
            notices.append(f"The MCP server {server} is not used. {error}")
            continue
        if not it.disabled:
            argv = [it.command, *it.args] if it.command else []
            servers.append(McpServer(short, name, own, argv, it.env, it.url or "", it.headers, it.timeout, it.shared))
    notices += file.document.notices
    return servers
