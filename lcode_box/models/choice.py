"""From the user's wishes to a model that is ready to answer. What only a first run needs is imported late."""

import asyncio
from functools import partial
from typing import Protocol

from msgspec import Struct

from lcode_box.models.address import Address, parse_host
from lcode_box.models.catalogue import DEFAULT_CONTEXT, entry_of, fitting_context
from lcode_box.models.chat import Model
from lcode_box.models.failures import MissingModel, Unreachable
from lcode_box.models.ollama import Ollama
from lcode_box.models.sources import name_in_ollama
from lcode_box.models.stack import current_stack

LOOK_SECONDS = 1.0


class Wishes(Struct, frozen=True):
    """`None` leaves a choice to lcode-box."""

    model: str | None = None
    context: int | None = None
    ollama_host: str | None = None
    base_url: str | None = None
    """Of an OpenAI-style server, to use in place of Ollama."""
    api_key: str | None = None
    think: bool | None = None
    keep_alive: str | int | None = None
    pull: bool = False
    """Download what is missing without asking."""

    @property
    def host(self) -> str:
        return self.ollama_host or current_stack().url

    @property
    def address(self) -> Address:
        return parse_host(self.host)


class User(Protocol):
    def notice(self, text: str) -> None: ...

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        """What a long wait is waiting for; with a `total`, in bytes."""

    async def confirm(self, question: str) -> bool | None:
        """`None` if nobody can be asked."""


async def open_model(wishes: Wishes, user: User) -> Model:
    """The caller closes it."""
    if wishes.base_url:
        from lcode_box.models.openai import OpenAI

        return await _prepared(OpenAI(wishes.base_url, wishes.model, wishes.context, api_key=wishes.api_key))
    try:
        return await _prepared(_ollama(wishes, name_in_ollama(wishes.model), user))
    except (Unreachable, MissingModel) as lack:
        if wishes.ollama_host and isinstance(lack, Unreachable):
            raise
    from lcode_box.models.first_run import provide_model, running_ollama

    async with running_ollama(wishes, user) as server:
        return await _prepared(_ollama(wishes, await provide_model(server, wishes, user), user))


async def _prepared(model: Model) -> Model:
    try:
        await model.prepare()
    except BaseException:
        await model.aclose()
        raise
    return model


def _ollama(wishes: Wishes, name: str | None, user: User) -> Ollama:
    return Ollama(
        wishes.host,
        name,
        wishes.context,
        think=wishes.think,
        keep_alive=wishes.keep_alive,
        fit_context=None
        if wishes.context or wishes.address.url != current_stack().url
        else partial(_fit_context, wishes.address),
        after_load=partial(_check_placement, user) if wishes.address.loopback else None,
    )


async def _fit_context(address: Address, name: str) -> int:
    if entry := entry_of(name):
        from lcode_box.models.first_run import memory_at

        if memory := await memory_at(address):
            return fitting_context(entry, memory)
    return DEFAULT_CONTEXT


async def _check_placement(user: User, model: Ollama) -> None:
    await asyncio.sleep(LOOK_SECONDS)  # Keeps out of the start's way.
    from lcode_box.models.gpu import find_gpu, misplaced

    if (gpu := find_gpu(None)).present:
        while (placement := await model.placement()) is None:
            await asyncio.sleep(LOOK_SECONDS)
        if text := misplaced(gpu, placement):
            user.notice(text)
