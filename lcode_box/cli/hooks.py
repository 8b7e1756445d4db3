"""`hooks` and `hooks test`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lcode_box.cli.flags import HERE, Folder, Image, Trust
from lcode_box.ui.text import say, spelled_out, tell

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable

    from lcode_box.config.project import Options, Project
    from lcode_box.hooks.runner import Run
    from lcode_box.session import Session

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def hooks(context: typer.Context, folder: Folder = HERE, trust: Trust = False, image: Image = None) -> None:
    """List the hooks and what they lack, or try them with a sample event."""
    from lcode_box.config.project import Options, Project
    from lcode_box.ui.reports.settings import check_hooks, show_hooks

    context.obj = Options(folder, trust=trust, image=image)
    if context.invoked_subcommand:
        return
    project = Project(context.obj)
    settings = project.settings
    show_hooks(settings)
    for notice in settings.notices:
        say(spelled_out(notice))
    settings.notices.clear()

    if settings.hooks:
        _in_session(project, lambda session: check_hooks(session.hooks))


@app.command("test")
def try_out(
    context: typer.Context,
    event: Annotated[str, typer.Argument(help="In any format's spelling, as in before_tool or Stop.")],
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="The sample call's tool, as in edit_file.")] = None,
    command: Annotated[str | None, typer.Option(metavar="TEXT", help="The sample call's command.")] = None,
    path: Annotated[str | None, typer.Option("--path", metavar="FILE", help="The sample call's file.")] = None,
    text: Annotated[
        str,
        typer.Option("--text", metavar="TEXT", help="The prompt, answer, result, message or file content."),
    ] = "sample",
    folder: Folder = HERE,
    trust: Trust = False,
    image: Image = None,
) -> None:
    """Fire a sample event with no model. The hooks really run; the sample call does not."""
    from msgspec.structs import replace

    from lcode_box.config.project import Project
    from lcode_box.hooks.samples import Sample
    from lcode_box.store.workspace import follow

    outer: Options = context.obj
    project = Project(
        replace(outer, folder=outer.folder / folder, trust=trust or outer.trust, image=image or outer.image)
    )
    root = project.policy.root
    try:
        sample = Sample(event, text, tool, command, path and follow(root, str(project.start / path))[0])
        occasions = sample.occasions(project.settings.hooks, root)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    runs: list[Run] = []

    def watch(run: "Run") -> None:
        runs.append(run)
        say(spelled_out(_report(run)) + "\n")

    async def fire(session: "Session") -> None:
        session.hooks.watch = watch
        for occasion in occasions:
            await session.hooks.fire(occasion)
        await session.hooks.aclose(grace=None)

    _in_session(project, fire)
    if not runs:
        tell(f"No hook in force takes this sample of {event}. See `lcode-box hooks`, and --help here.")
    raise typer.Exit(not runs or any(run.fault for run in runs))


def _in_session(project: "Project", work: "Callable[[Session], Awaitable[None]]") -> None:
    import asyncio

    from lcode_box.session import open_session
    from lcode_box.ui.terminal import Terminal

    async def opened() -> None:
        async with open_session(project, Terminal(may_ask=False)) as session:
            await work(session)

    asyncio.run(opened())


def _report(run: "Run") -> str:
    import json

    rows = [("input", run.stdin.decode())]
    if done := run.finished:
        rows += [("stdout", done.stdout), ("stderr", done.stderr)]
        rows += [("exit code", f"{done.exit_code}, after {done.duration_ms:.0f} ms")]
    rows += [("broken", run.fault or "")]
    if outcome := run.outcome:
        rows += [
            ("decision", f"{outcome.decision or 'none'}{f': {outcome.reason}' if outcome.reason else ''}"),
            ("new input", "" if outcome.arguments is None else json.dumps(outcome.arguments)),
            ("new prompt", outcome.prompt or ""),
            ("to model", "\n".join(outcome.context)),
            ("to you", "\n".join(outcome.messages)),
            ("ends request", outcome.halt or ""),
        ]
    indent = "\n" + " " * 17
    lines = [f"  {name:14} {indent.join(value.strip().splitlines())}" for name, value in rows if value.strip()]
    return "\n".join([run.hook.describe().lstrip(), *lines])
