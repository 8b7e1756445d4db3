"""The tools and commands that a session has only where they are configured."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from lcode_box.tools.tool import Tool, variant
from lcode_box.tools.web import WebSearch

if TYPE_CHECKING:
    from lcode_box.session.session import Session


def optional_tools(session: "Session") -> Iterator[type[Tool]]:
    if url := session.project.config.search_url:
        yield variant(WebSearch, WebSearch.__doc__ or "", provider=url)
    every = session.project.settings.additions.named("skill")
    if skills := {name: skill for name, skill in every.items() if not skill.about.disable_model_invocation}:
        from lcode_box.session.skills import skill_tool

        yield skill_tool(skills, session.box)


def expand(text: str, session: "Session") -> tuple[str, Sequence[str]]:
    """A request with a leading `/NAME` replaced, and the tools that it may use."""
    additions = session.project.settings.additions
    word, *rest = text.split(maxsplit=1) or [""]
    found = additions.callable_by_name().get(word[1:]) if word.startswith("/") else None
    if not found:
        return text, ("*",)
    from lcode_box.agent.templates import fill
    from lcode_box.session.skills import load_skill

    if found.kind == "skill":
        return fill(load_skill(found, session.box), "".join(rest)), ("*",)
    return fill(found.body, "".join(rest)), ("*",) if found.about.tools is None else found.about.tools
