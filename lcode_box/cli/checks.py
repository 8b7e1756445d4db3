"""The checks of `doctor`. Each goes the way that a session would, short of building, downloading or running hooks."""

import sys
from collections import Counter
from contextlib import ExitStack, closing

from msgspec.structs import replace

from lcode_box.agent.events import Event, Notice
from lcode_box.box.engine import Engine, engine_address
from lcode_box.box.images import ready_image
from lcode_box.cli.findings import Findings
from lcode_box.cli.model_checks import examine_model
from lcode_box.config.own_file import OwnFile
from lcode_box.config.project import Options, Project
from lcode_box.config.schema import Config
from lcode_box.errors import ConfigError
from lcode_box.session import open_session, wishes
from lcode_box.store.audit import audit_file
from lcode_box.store.history import History
from lcode_box.store.listing import Listing
from lcode_box.store.trees import discard
from lcode_box.store.workspace import enter_workspace
from lcode_box.ui.json_lines import JsonLines

_NO_SUCH_PROGRAM = "bash:lcode-box-doctor"
"""The worker only tries to judge programs if some are denied."""


async def examine(options: Options, findings: Findings) -> None:
    config, project = _settings(options, findings)
    if project:
        _rules(project, findings)
        with findings.trying("watcher"):
            _watcher(project, findings)
    else:
        findings.skip("Needs the workspace and its settings.", "trust", "rules", "watcher")
    with ExitStack() as stack:
        engine, ready = None, False
        with findings.trying("engine"):
            engine = stack.enter_context(closing(Engine()))
            version = engine.api.version().get("Version")
            findings.add("engine", "ok", f"Version {version} at {engine_address()}.")
        if engine and config:
            with findings.trying("image"):
                ready = _image(_image_name(options, config, project, engine), engine, findings)
        else:
            findings.skip("Needs the engine and config.toml.", "image")
        if ready and project:
            await _box(options, project, findings)
        else:
            findings.skip("Needs the image and the workspace's settings.", "probe", "kernel", "hooks")
        await examine_model(wishes(options, config, {}) if config else None, engine, findings)


def _settings(options: Options, findings: Findings) -> tuple[Config | None, Project | None]:
    """A fault in the repository's files leaves the user's own to go on with."""
    workspace = config = project = None
    try:
        workspace = enter_workspace(options.folder)
        findings.add("workspace", "ok", str(workspace))
    except ConfigError as error:
        # A check of the installation is often run from the home folder.
        findings.add("workspace", "warn" if options.folder.is_dir() else "fail", str(error))
    with findings.trying("settings"):
        file = OwnFile()
        config = file.config()
        project = Project(options) if workspace else None
        notices = project.settings.other_notices() if project else []
        own = f"Yours are in {file.path}." if file.path.exists() else "You have no config.toml."
        findings.judge("settings", notices, f"Valid. {own}")
    return config, project


def _rules(project: Project, findings: Findings) -> None:
    settings = project.settings
    fine = "What the repository asks for is in force." if settings.offer else "Nothing here needs trust."
    findings.judge("trust", settings.trust_notices, fine)
    counts = Counter(rule.effect for rule in settings.rules)
    text = f"{counts['deny']} deny, {counts['ask']} ask, {counts['allow']} allow. The mode is {project.mode}."
    findings.add("rules", "ok", text)


def _watcher(project: Project, findings: Findings) -> None:
    with closing(Listing(project.policy, project.tree)) as listing:
        listing.catch_up()
        fd, blind, folders = listing.watcher.fd, listing.watcher.blind, len(list(listing.index.folders()))
    if sys.platform != "linux":
        why = "This system has no inotify"
    else:
        limit = "max_user_instances" if fd < 0 else "max_user_watches"
        why = f"inotify is used up. Double fs.inotify.{limit} with `sudo sysctl`"
    problem = f"Each call will list the whole workspace, which is slow in a large one. {why}."
    findings.judge("watcher", [problem * blind], f"inotify watches {folders} folder{'s' * (folders != 1)}.")


def _image_name(options: Options, config: Config, project: Project | None, engine: Engine) -> str | None:
    if not project:
        return options.image or config.image
    tag = project.recipe.tag(project.tree.root) if project.recipe else None
    return tag if tag and engine.has_image(tag) else project.image


def _image(name: str | None, engine: Engine, findings: Findings) -> bool:
    ready = bool(ready_image(engine.api, name))
    work = f"fetches {name} if need be and adds the box's programs" if name else "builds it, which takes a few minutes"
    problem = f"Not ready yet. The first run {work}. `lcode-box exec -- true` does that now."
    findings.judge("image", [problem * (not ready)], f"{name or 'The default image'} is ready.")
    return ready


class _Listener(JsonLines):
    """Asks nobody, and keeps the notices."""

    def __init__(self) -> None:
        super().__init__(streaming=False)
        self.notices: list[str] = []

    def show(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notices.append(event.text)


async def _box(options: Options, project: Project, findings: Findings) -> None:
    front, seen = _Listener(), None
    with findings.trying("probe"):
        trial = Project(replace(options, deny=[_NO_SUCH_PROGRAM]))
        trial.settings.notices.clear()
        try:
            async with open_session(trial, front) as session:
                await session.box.ready()
                seen = session.box.unjudged, await session.hooks.check()
        finally:
            _forget(trial)
    if seen is None:
        return findings.skip("Needs a box.", "kernel", "hooks")
    unjudged, broken = seen
    notices = [text for text in front.notices if not (unjudged and unjudged in text)]
    findings.add("probe", "warn" if notices else "ok", "\n".join(["A box started on this workspace.", *notices]))
    problem = (
        f"bash: rules are checked before each command, but not inside scripts: {unjudged}. "
        "That takes Linux 5.5 or later on x86-64 or arm64, runc or crun, and kernel.yama.ptrace_scope of 1 or less."
    )
    needed = project.policy.watched_programs != frozenset()
    findings.judge("kernel", [unjudged and problem], "bash: rules hold inside scripts.", "fail" if needed else "warn")
    fine = f"{len(project.settings.hooks)} in force, and the box has what they name. None was run."
    return findings.judge("hooks", broken, fine if project.settings.hooks else "None is in force.", "fail")


def _forget(trial: Project) -> None:
    """Or the trial would be this project's latest session."""
    session = trial.session
    audit_file(trial.folder, session.id).unlink(missing_ok=True)
    if session.isolated:
        discard(session.folder)
        with closing(History(trial.folder)) as history, history.transaction():
            history.forget(session.id)
