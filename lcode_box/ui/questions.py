"""How a question is worded and its answer read, in every terminal."""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

from lcode_box.agent.events import Answer, Question
from lcode_box.ui.diffs import numbered
from lcode_box.ui.text import paint, spelled_out

_WORDS = {"yes": "y", "no": "n", "always": "a", "project": "p", "edit": "e"}
_CHOICES: dict[str, Literal["once", "session", "project", "no"]]
_CHOICES = {"y": "once", "a": "session", "p": "project", "n": "no"}


class Menu(Struct, frozen=True):
    """The lines of `subject` and `options` are painted."""

    subject: Sequence[str]
    options: Sequence[str]
    prompt: str
    letters: str

    def read(self, typed: str) -> tuple[str, str] | None:
        """One of the letters, and for `n` the words after it. Anything else, such as Enter alone, is no answer."""
        word, rest = (*typed.split(maxsplit=1), "", "")[:2]
        word = word.lower().rstrip(",.:")
        word = _WORDS.get(word, word)
        return (word, rest.strip()) if word in {*self.letters} and (word == "n" or not rest) else None


class Asker(Protocol):
    async def choose(self, menu: Menu) -> tuple[str, str]: ...

    async def ask(self, question: Question) -> Answer:
        first, *more = spelled_out(question.action).split("\n")
        subject = [
            *numbered(question.detail),
            paint(f"Allow {first}", "bold"),
            *(paint("    | ", "dim") + paint(line, "bold") for line in more),
            paint(f"  Asked because {spelled_out(question.reason)}.", "dim"),
        ]
        options = {"y": "once"}
        if rules := spelled_out(", ".join(question.rules)):
            options |= {"a": f"always in this session: {rules}", "p": "always in this project: the same, saved"}
        options["n [REASON]"] = "no; the model gets the reason"
        letter, reason = await self.choose(menu_of(subject, options, "Allow? "))
        return Answer(_CHOICES[letter], reason)

    async def confirm(self, question: str) -> bool:
        return (await self.choose(Menu(spelled_out(question).split("\n"), [], "y = yes, n = no: ", "yn")))[0] == "y"


def menu_of(subject: Sequence[str], options: dict[str, str], prompt: str) -> Menu:
    lines = [f"  {paint(key, 'cyan')} = {paint(meaning)}" for key, meaning in options.items()]
    return Menu(subject, lines, prompt, "".join(key[0] for key in options))
