"""The general settings of config.toml. Only the user's own file sets them."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from lcode_box.policy.modes import Mode
from lcode_box.policy.paths import check_pattern

UNFIT = "[\0\ud800-\udfff]"
"""What neither a file's name nor a program's argument can hold."""


class Entry(BaseModel):
    """A table of a settings file. Its validator is built on first use, as most starts need few of them."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


def _runnable(text: str) -> str:
    if re.search(UNFIT, text):
        raise ValueError("should hold only characters that a program can be given")
    return text


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("should hold something")
    return text


def _size(given: object) -> int:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *(?:([kmgt])i?)?b?", str(given).strip().lower())
    size = int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " ")) if found else 0
    if size < 64 << 20:
        raise ValueError('should be a size of "64m" or more, such as "4g"')
    return size


def token_count(given: object) -> object:
    """Reads "32k" and "32768". Anything else is left as it is."""
    size = re.fullmatch(r"([1-9][0-9]{0,8})(k?)", given.lower()) if isinstance(given, str) else None
    return int(size[1]) * (1024 if size[2] else 1) if size else given


def _pattern(text: str) -> str:
    check_pattern(text)
    return text


Pattern = Annotated[str, AfterValidator(_pattern)]
Word = Annotated[str, AfterValidator(_runnable)]
Text = Annotated[Word, AfterValidator(_filled)]


class Config(Entry):
    model: Text | None = None
    """The model to use."""
    context: Annotated[int | None, BeforeValidator(token_count)] = Field(None, gt=0)
    """The context window in tokens, written as 32768 or "32k"."""
    image: Text | None = None
    """The box's image, in place of the default one."""
    ollama_host: Text | None = None
    """Where Ollama answers."""
    base_url: Text | None = None
    """An OpenAI-style server to use in place of Ollama."""
    search_url: Text | None = None
    """A SearXNG server, which gives the model `web_search`."""
    subagents: int = Field(1, ge=1, le=16)
    """How many subagents may work at once."""
    permission_mode: Mode = Field(Mode.ASK, strict=False)
    """What happens to an action that no rule names."""
    max_steps: int = Field(100, gt=0)
    """Model replies per request."""
    think: bool | None = None
    """Whether a model that can think does so."""
    keep_alive: str | int | None = None
    """How long Ollama keeps the model loaded. Unset, the server decides."""
    memory: Annotated[int, BeforeValidator(_size)] = 4 << 30
    """The box's memory limit in bytes, written as "4g" or "512m"."""
    cpus: float | None = Field(None, ge=0.01)
    """How many CPUs the box may use."""
    writable: list[Pattern] = []
    """Data that is too large for undo, and that the box may change all the same."""
    processes: int = Field(1024, ge=16)
    """How many processes and threads the box may hold."""
