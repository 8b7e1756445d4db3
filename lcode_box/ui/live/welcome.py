"""The first screen: what the session works with, and what it can reach."""

from pathlib import Path

from lcode_box.agent.compaction import SHORTENED
from lcode_box.session import Session
from lcode_box.ui.live import cards
from lcode_box.ui.live.status import thousands
from lcode_box.ui.live.view import View
from lcode_box.ui.text import paint, some, spelled_out

_MODES = {
    "ask": "edits and commands need your yes",
    "plan": "nothing can be changed",
    "auto-edit": "commands need your yes",
    "yolo": "edits and commands run unasked",
}
_REPLAYED = 6


def welcome(session: Session, view: View) -> None:
    project, status, width = session.project, view.status, view.screen.width
    settings, journal, workspace = project.settings, session.box.journal, project.workspace
    place = {None: "on its server", "": "loading"}.get(status.placement, f"on {status.placement}")
    hosts = [rule.pattern for rule in project.policy.rules if (rule.effect, rule.kind) == ("allow", "web")]
    hidden = some([spelled_out(path) for path in sorted(journal.survey.marks().hidden)], 4) or "nothing"
    mode, trust = session.permissions.mode, "trusted" if settings.offer else "the repository asks for none"
    rows = {
        "model": f"{place}, with a context of {thousands(status.window)} tokens",
        "image": "the repository's Dockerfile, if built" if project.recipe else project.image or "the default",
        "mode": f"{mode}: {_MODES[mode]}{', in a private copy' if project.tree.isolated else ''}",
        "network": f"open to {some(hosts, 3)}; other hosts ask" if hosts else "closed; each new host asks",
        "hidden": hidden if journal.listing.index.complete else f"{hidden} so far",
        "trust": "not trusted: its hooks and allow rules are off" if settings.untrusted else trust,
    }
    folder = "~" / workspace.relative_to(Path.home()) if workspace.is_relative_to(Path.home()) else workspace
    lines = ["", f"{paint('lcode-box', 'cyan')} {paint(f'{status.model} in {folder}', 'bold')}"]
    for name, text in rows.items():
        first, *more = cards.wrapped(text, width, indent=" " * 11)
        lines += [paint(f"  {name:9}", "dim") + first.lstrip(), *more]
    view.print([*lines, "", paint("  /help lists the keys and commands. Ctrl-D leaves.", "dim")])
    _replay(session, view)


def _replay(session: Session, view: View) -> None:
    """The end of a resumed conversation."""
    conversation = session.conversation
    spoken = [each for each in conversation.messages if each.role in ("user", "assistant") and each.content.strip()]
    for message in spoken[-_REPLAYED:]:
        if message.role == "assistant":
            view.answer(message.content)
        elif message.content.startswith(SHORTENED):
            view.print(["", paint("  What came before was replaced by a summary.", "dim")])
        elif own_words := [request for request in conversation.requests if request in message.content]:
            view.print(cards.message(max(own_words, key=len)))
