"""The slash commands. A method's docstring is its line in `/help`: what it takes, a colon, and what it does."""

import inspect
from collections.abc import Awaitable, Callable
from difflib import get_close_matches

from msgspec.structs import replace

from lcode_box.agent import compaction
from lcode_box.agent.events import Ending
from lcode_box.config.project import Options, Project
from lcode_box.errors import ConfigError, StoreError
from lcode_box.policy.modes import Mode
from lcode_box.policy.rules import parse_action
from lcode_box.store.sessions import stored_sessions
from lcode_box.ui.live import cards
from lcode_box.ui.live.editor import Suggestion
from lcode_box.ui.live.work import Work
from lcode_box.ui.reports.audit import show_audit
from lcode_box.ui.reports.changes import offer_undo, show_diff
from lcode_box.ui.reports.sessions import overviews, show_sessions
from lcode_box.ui.reports.settings import check_hooks, show_hooks, show_rules, show_verdict
from lcode_box.ui.text import one_line, paint, say, some, table

_KEYS = {
    "Enter": "Send. While the agent works, it reaches the next step",
    "Alt+Enter": "A new line; so does \\ before Enter",
    "Up, Ctrl-R": "Earlier messages",
    "@NAME": "Complete a file's path",
    "!COMMAND": "Run it in the box, and let the model see",
    "Shift+Tab": "The next mode",
    "Ctrl-O": "Show what was folded away, latest first",
    "Ctrl-C, Esc": "Stop the model or the command",
    "Ctrl-D": "Leave",
}
_INIT = (
    "Look through this project, then write AGENTS.md in its root for the coding agents that will work here: what the "
    "project is, the commands to build, test and lint it, its layout, and its conventions. Keep it under 40 lines, "
    "and to what you have seen. If the file exists, improve it."
)
_MOST_SESSIONS = 15


class Commands:
    def __init__(self, work: Work, leave: Callable[[Options | None], None]) -> None:
        """`leave` ends this session, for another if it is given one."""
        self._work = work
        self._leave = leave
        self._session, self._project, self._view = work.session, work.session.project, work.view

    async def run(self, line: str) -> Ending:
        name, *rest = line[1:].split(maxsplit=1) or [""]
        if not (command := _COMMANDS.get("exit" if name == "quit" else name)):
            if name in _custom(self._project):
                return await self._work.request(line)
            guess = "".join(f" Did you mean /{each}?" for each in get_close_matches(name, _COMMANDS, 1))
            raise ConfigError(f"There is no command /{name}.{guess} /help lists them.")
        if rest and not _usage(name)[0].endswith("]"):
            raise ConfigError(f"/{name} takes nothing after it.")
        return await command(self, "".join(rest)) or Ending()

    async def do_help(self, _: str) -> None:
        """: The keys and commands"""
        for rows in (
            _KEYS.items(),
            map(_usage, _COMMANDS),
            ((f"/{name}", text) for name, text in _custom(self._project).items()),
        ):
            self._view.print([""])
            for usage, meaning in rows:
                first, *more = cards.wrapped(meaning, self._view.screen.width, indent=" " * 20)
                self._view.print([paint(f"  {usage:18}", "cyan") + first.lstrip(), *more])

    async def do_plan(self, request: str) -> Ending | None:
        """[REQUEST]: Only read, and propose a plan"""
        self._work.set_mode(Mode.PLAN)
        if request:
            return await self._work.request(request)
        say("Plan mode is on. Say what to plan; Shift+Tab leaves it.")
        return None

    async def do_diff(self, which: str) -> None:
        """[last]: What this session changed"""
        show_diff(self._session.stored, self._project.workspace, last=_is(which, "last"))

    async def do_undo(self, which: str) -> None:
        """[redo]: Put the last request's files back"""
        project, redo = self._project, _is(which, "redo")
        with offer_undo(project.workspace, project.folder, project.session.id, redo, again="/undo redo") as carry_out:
            if await self._view.confirm("Go ahead?"):
                what = "restored" if redo else "undid"
                self._session.box.notes.append(f"The user {what} the last changes to {some(carry_out(), 20)}.")

    async def do_rules(self, action: str) -> None:
        """[ACTION]: The rules, or the verdict on an action"""
        if not action:
            return show_rules(self._project.policy.rules)
        session = self._session
        return show_verdict(self._project, session.box.journal.survey, session.permissions.mode, parse_action(action))

    async def do_hooks(self, _: str) -> None:
        """: The hooks, and what they lack"""
        show_hooks(self._project.settings)
        if self._project.settings.hooks:
            await check_hooks(self._session.hooks)

    async def do_audit(self, which: str) -> None:
        """[failed]: What ran, and each decision"""
        show_audit(self._project.folder, self._session.stored.id, failed=_is(which, "failed"))

    async def do_model(self, name: str) -> None:
        """[NAME]: The models, or go on with another"""
        if not name:
            if installed := await self._session.installed_models():
                say(f"Installed: {some(installed, 20)}")
            return say(f"The model is {self._session.model_name}. /model NAME goes on with another.")
        self._view.status.wait_for(f"Getting {name} ready")
        await self._session.switch_model(name)
        await self._work.look_at_model()
        return say(f"The model is now {self._session.model_name}.")

    async def do_context(self, _: str) -> None:
        """: What fills the model's window"""
        agent, messages = self._work.agent, self._session.conversation.messages
        used, window = agent.context.used(), agent.model.context
        names = {"system": "instructions", "user": "your messages", "assistant": "answers", "tool": "tool results"}
        say(f"About {used:,} of {window:,} tokens. Shortened at {compaction.FULL:.0%}.")
        sizes = {name: compaction.tokens([m for m in messages if m.role == role]) for role, name in names.items()}
        sizes["tools and the rest"] = max(0, used - sum(sizes.values()))
        table([[f"  {name}", f"{size:8,}", "█" * round(25 * size / max(used, 1))] for name, size in sizes.items()])

    async def do_compact(self, instructions: str) -> None:
        """[FOCUS]: Replace the conversation by a summary"""
        if not await self._work.agent.compact(instructions):
            say("The conversation stays as it is.")
        await self._work.look_at_model()

    async def do_clear(self, _: str) -> None:
        """: Start a new session"""
        session, context = self._session, self._work.agent.model.context
        same = replace(self._project.options, model=session.model_name, context=context, mode=session.permissions.mode)
        self._leave(replace(same, resume=None, isolated=session.stored.isolated))

    async def do_resume(self, name: str) -> None:
        """[ID]: The sessions, or go on with one"""
        if not name:
            show_sessions(overviews(self._project.workspace, self._project.folder)[-_MOST_SESSIONS:])
            return say("/resume ID goes on with one. The end of an id is enough.")
        options = replace(self._project.options, resume=name, isolated=False)
        if (wanted := Project(options).session).running():
            raise StoreError(f"Session {wanted.id} is running already.")
        return self._leave(options)

    async def do_init(self, _: str) -> Ending:
        """: Have the model write AGENTS.md"""
        return await self._work.request(_INIT)

    async def do_exit(self, _: str) -> None:
        """: Leave"""
        self._leave(None)


_COMMANDS: dict[str, Callable[[Commands, str], Awaitable[Ending | None]]] = {
    name.removeprefix("do_"): method for name, method in vars(Commands).items() if name.startswith("do_")
}


def suggest_command(typed: str, project: Project) -> list[Suggestion]:
    name, space, rest = typed[1:].partition(" ")
    if name == "resume" and space:
        others = (each for each in stored_sessions(project.folder) if each.title and each.id != project.session.id)
        found = [each for each in others if rest.lower() in f"{each.id} {each.title}".lower() and " " not in rest]
        return [Suggestion(f"{each.id} ", f"{each.id}  {one_line(each.title, 80)}", True) for each in reversed(found)]
    usages = {each: (f"/{each}", text) for each, text in _custom(project).items()} | {
        each: _usage(each) for each in _COMMANDS
    }
    fitting = [] if space else [each for each in usages if each.startswith(name)]
    return [Suggestion(f"/{each} ", "{:17} {}".format(*usages[each]), True) for each in fitting]


def _custom(project: Project) -> dict[str, str]:
    """The custom commands and skills, with their descriptions."""
    every = project.settings.additions.callable_by_name()
    return {name: one_line(each.about.description or each.body, 80) for name, each in every.items()}


def _usage(name: str) -> tuple[str, str]:
    takes, _, meaning = (inspect.getdoc(_COMMANDS.get(name, Commands.do_exit)) or "").partition(": ")
    return f"/{name} {takes}".rstrip(), meaning


def _is(given: str, word: str) -> bool:
    if given not in ("", word):
        raise ConfigError(f"Give `{word}` or nothing, and not {given!r}.")
    return bool(given)
