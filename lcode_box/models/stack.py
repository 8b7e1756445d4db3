"""The names and the port that `up` and compose.yaml share. Two variables give a second stack its own."""

import os
import re

from msgspec import Struct

from lcode_box.errors import ConfigError

OLLAMA_PORT = 11434


class Stack(Struct, frozen=True):
    name: str
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def volume(self) -> str:
        return f"{self.name}-models"

    @property
    def ollama(self) -> str:
        """The name of the container and its network, and of compose's image."""
        return f"{self.name}-ollama"


def current_stack() -> Stack:
    name = os.environ.get("LCODE_BOX_STACK") or "lcode-box"
    port = os.environ.get("LCODE_BOX_PORT") or str(OLLAMA_PORT)
    if not re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", name):
        raise ConfigError("LCODE_BOX_STACK is not valid. Use small letters, digits and hyphens, as in lcode-box-2.")
    if not (re.fullmatch("[1-9][0-9]{0,4}", port) and int(port) < 2**16):
        raise ConfigError("LCODE_BOX_PORT is not valid. Set it to a port's number, such as 11435.")
    return Stack(name, int(port))
