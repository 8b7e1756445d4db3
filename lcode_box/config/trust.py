"""The user's approval of all in a repository that runs or allows something. It lives on the host, and is by content."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from lcode_box.config.additions import Additions
from lcode_box.hooks.hook import Hook
from lcode_box.policy.rules import Rule
from lcode_box.store.folders import load_json, project_folder, save_json, storing

if TYPE_CHECKING:
    from lcode_box.config.devcontainer import Devcontainer

VERSION = 1


class Offer(Struct, frozen=True):
    """What a repository asks to have in force, as it was when it was read."""

    workspace: Path
    hooks: Sequence[Hook]
    rules: Sequence[Rule]
    states: Mapping[str, str]
    """A digest of each settings file and named script."""
    devcontainer: "Devcontainer | None"
    additions: Additions

    def changed(self) -> list[str] | None:
        """The files that differ from what was approved, or None if nothing was."""
        approved = load_json(_path(self.workspace), VERSION).get("files")
        if not isinstance(approved, dict):
            return None
        return sorted(path for path in {*approved, *self.states} if approved.get(path) != self.states.get(path))

    def describe(self) -> str:
        """Everything in full and as it is, so show it with its control characters spelled out."""
        lines = []
        if changed := self.changed():
            lines += [f"Changed since you trusted this repository: {', '.join(changed)}", ""]
        if self.hooks:
            lines += ["Hooks, which run in the box:", *(hook.describe() for hook in self.hooks), ""]
        if self.devcontainer:
            described = (f"  {line}" for line in self.devcontainer.describe())
            lines += [f"The box's environment, from {self.devcontainer.file}:", *described, ""]
        if self.additions:
            described = (f"  {line}" for line in self.additions.describe())
            lines += ["Servers, and instructions for the model:", *described, ""]
        if self.rules:
            lines.append("Allow rules, which let actions through without asking:")
            for rule in self.rules:
                warning = "  OPENS THE NETWORK: the workspace's content can be sent there" * (rule.kind == "web")
                lines.append(f"  {rule}  ({rule.source}){warning}")
            lines.append("")
        return "\n".join([*lines, f"Trust ends when one of these changes: {', '.join(self.states)}"])

    def grant(self) -> None:
        """Approves what was shown. A file that has changed since then is asked about again."""
        save_json(_path(self.workspace), VERSION, {"files": dict(self.states)})


def revoke(workspace: Path) -> bool:
    """Whether there was an approval to take back."""
    path = _path(workspace)
    existed = path.exists()
    with storing(path):
        path.unlink(missing_ok=True)
    return existed


def _path(workspace: Path) -> Path:
    return project_folder(workspace) / "trust.json"
