"""The ways to drive a session: one request, a conversation, one command, and a shell."""

import os
import time

from lcode_box.agent.events import Ending, FrontEnd, Notice, Status
from lcode_box.config.project import Options, Project
from lcode_box.errors import LcodeBoxError
from lcode_box.session import Session, open_session
from lcode_box.ui.interrupts import INTERRUPTED as INTERRUPTED
from lcode_box.ui.interrupts import Interrupts
from lcode_box.ui.json_lines import JsonLines, emit_result
from lcode_box.ui.opening import BUSY, farewell, how_to_apply, is_busy, offer_isolation, with_trust
from lcode_box.ui.output import loss
from lcode_box.ui.terminal import Terminal, remarks_of
from lcode_box.ui.text import one_line, tell

_EXIT_CODES: dict[Status, int] = {
    "success": 0,
    "error": 1,
    "blocked": 1,
    "max_steps": 3,
    "loop": 4,
    "interrupted": INTERRUPTED,
}
_BROKEN_PIPE = 141


async def answer(options: Options, prompt: str, output: str) -> int:
    """One request, with nobody to ask."""
    began, session_id, model = time.monotonic(), None, options.model
    front: FrontEnd = Terminal(False, os.isatty(1)) if output == "text" else JsonLines(output == "stream-json")
    interrupts, ending = Interrupts(), Ending("error", error="An internal error ended the run.")
    try:
        project = Project(options)
        session_id = project.session.id
        if is_busy(project):
            front.show(Notice(f"{BUSY} --isolated would keep them apart."))
        async with open_session(project, front) as session:
            ending = await interrupts.during(session.request(prompt)) or Ending("interrupted", error="Interrupted.")
            model = session.model_name or model
            if session.stored.isolated:
                front.show(Notice(how_to_apply(session)))
    except LcodeBoxError as error:
        ending.status, ending.error = "error", str(error)
    finally:
        if isinstance(front, Terminal):
            front.finish(ending)
        else:
            emit_result(ending, session_id, model, time.monotonic() - began)
    return _EXIT_CODES[ending.status]


async def converse(options: Options) -> int:
    """One request per line, where the input or the output is not a terminal that can be drawn on."""
    terminal, interrupts = Terminal(may_ask=True), Interrupts()
    project = await interrupts.during(with_trust(options, terminal))
    if project is None or await interrupts.during(offer_isolation(project, terminal)) is None:
        return INTERRUPTED
    async with open_session(project, terminal) as session:
        if await interrupts.during(session.start_agent()) is None:
            return INTERRUPTED
        terminal.tell(
            f"{session.model_name} in {project.workspace}, {project.mode} mode. Ctrl-C stops a request, Ctrl-D leaves."
        )
        while (line := await interrupts.during(terminal.keyboard.line("> "))) not in (None, "/exit", "/quit"):
            if line and line.strip():
                ending = await interrupts.during(session.request(line))
                terminal.finish(ending or Ending("interrupted", error="Interrupted."))
            if interrupts.leaving:
                break
        tell(farewell(session))
    return INTERRUPTED if interrupts.leaving else 0


async def execute(options: Options, command: str | None) -> int:
    """One command, or with `None` each line of the input. Returns the last one's exit code."""
    terminal, interrupts = Terminal(may_ask=True), Interrupts()
    project = await interrupts.during(with_trust(options, terminal))
    if project is None:
        return INTERRUPTED
    async with open_session(project, terminal) as session:
        if session.stored.isolated:
            tell(how_to_apply(session))
        if command is not None:
            return await _typed(session, command, terminal, interrupts)
        await interrupts.during(session.begin())
        code = 0
        while not interrupts.leaving and code != _BROKEN_PIPE and not loss():
            prompt = f"box:{one_line(os.path.basename(session.calls.bench.cwd), 40)}$ "
            line = await interrupts.during(terminal.keyboard.line(prompt, editing=True))
            if line is None or line.strip() == "exit":
                break
            if line.strip():
                code = await _typed(session, line, terminal, interrupts)
        return code


async def _typed(session: Session, command: str, terminal: Terminal, interrupts: Interrupts) -> int:
    stopped = INTERRUPTED

    def pass_on(stream: int, data: bytes) -> None:
        nonlocal stopped
        try:
            terminal.pass_on(stream, data)
        except OSError as error:  # As in `lcode-box exec -- yes | head`, or on a full disk.
            stopped = _BROKEN_PIPE if isinstance(error, ConnectionError) else 1
            interrupts.cancel()

    result = await interrupts.during(session.execute(command, pass_on))
    if result is None:
        return stopped
    for remark in remarks_of(result):
        tell(remark)
    return 1 if result.exit_code is None else result.exit_code
