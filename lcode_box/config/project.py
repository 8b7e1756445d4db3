"""A workspace with all that is in force in it: the settings files, with the command line's flags on top."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from lcode_box.box import head_start
from lcode_box.box.recovery import recover
from lcode_box.config.load import load
from lcode_box.errors import ConfigError
from lcode_box.policy.judge import Policy
from lcode_box.policy.modes import Mode
from lcode_box.policy.paths import literal
from lcode_box.policy.rules import Rule
from lcode_box.store.folders import project_folder
from lcode_box.store.repository import paths_that_git_loads
from lcode_box.store.sessions import Stored, pick, stored_sessions
from lcode_box.store.workspace import Tree, enter_workspace, follow

if TYPE_CHECKING:
    from lcode_box.box.recipe import Recipe


class Options(Struct, frozen=True):
    """The flags. `None` leaves a setting to config.toml."""

    folder: Path
    mode: Mode | None = None
    allow: Sequence[str] = ()
    ask: Sequence[str] = ()
    deny: Sequence[str] = ()
    trust: bool = False
    image: str | None = None
    model: str | None = None
    context: int | None = None
    max_steps: int | None = None
    allowed_tools: str | None = None
    isolated: bool = False
    resume: str | None = None
    """A session's id, or empty for the latest."""
    base_url: str | None = None
    pull: bool = False
    build: bool = False
    publish: Sequence[tuple[int, int]] = ()
    """Ports on the host's loopback, each with the port in the box that it shows."""
    variables: Sequence[str] = ()
    """The host's variables that a repository's MCP servers may have."""


class Project:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.workspace = workspace = enter_workspace(options.folder)
        self.start = options.folder.resolve()
        self.folder = project_folder(workspace)
        """Its state on the host."""
        notices = recover(workspace, self.folder)
        self.settings = load(workspace, trust=options.trust, allow=options.allow, ask=options.ask, deny=options.deny)
        self.settings.notices += notices
        self.config = self.settings.config
        self.mode = options.mode or self.config.permission_mode
        self.max_steps = options.max_steps or self.config.max_steps
        self.session = (
            head_start.new_session(self.folder, options.isolated) if options.resume is None else self._resumed()
        )
        self.policy = self._policy(self.settings.rules)

    @property
    def image(self) -> str | None:
        """The flag's, else a trusted devcontainer.json's, else config.toml's."""
        devcontainer = self.settings.devcontainer
        return self.options.image or (devcontainer and devcontainer.image) or self.config.image

    @property
    def recipe(self) -> "Recipe | None":
        """A trusted devcontainer.json's Dockerfile, unless a flag names the image."""
        devcontainer = None if self.options.image else self.settings.devcontainer
        return devcontainer.recipe if devcontainer else None

    @property
    def tree(self) -> Tree:
        return self.session.tree(self.workspace)

    def for_subagent(self, mode: Mode) -> "Project":
        """A new isolated session under the same settings, and the rules that the user has added since."""
        apart = copy.copy(self)
        apart.options, apart.mode = replace(self.options, publish=(), build=False), mode
        apart.settings = replace(self.settings, notices=[])
        apart.session = Stored(self.folder, isolated=True, parent=self.session.id)
        apart.policy = apart._policy(self.policy.rules)
        return apart

    def _policy(self, rules: Sequence[Rule]) -> Policy:
        root = str(self.workspace)
        protected = [literal(path) for path in (*self.settings.protected, *sorted(paths_that_git_loads(root, root)))]
        return Policy(rules, root, protected, lambda path: follow(root, path, self.tree.location)[0])

    def _resumed(self) -> Stored:
        head_start.call_off()
        resumable = [each for each in stored_sessions(self.folder) if each.transcript.exists() or each.isolated]
        session = pick(resumable, self.options.resume, "session to resume")
        if self.options.isolated and not session.isolated:
            raise ConfigError(f"Session {session.id} was not isolated, and cannot become so. Leave out --isolated.")
        return session
