"""Gathers the user's settings and the repository's, and decides what is in force."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field

from lcode_box.config import toml_files
from lcode_box.config.additions import Additions, own_additions, repository_additions
from lcode_box.config.declared import EFFECTS, Declared, rules_of
from lcode_box.config.document import LARGEST, Value, parse
from lcode_box.config.repository import digest, read_inside, read_own, trace
from lcode_box.config.saved import saved_rules
from lcode_box.config.schema import Config
from lcode_box.config.trust import Offer
from lcode_box.errors import ConfigError
from lcode_box.hooks.hook import Hook
from lcode_box.policy.rules import Rule
from lcode_box.store.folders import config_folder, config_home

if TYPE_CHECKING:
    from lcode_box.config.devcontainer import Devcontainer

REPOSITORY_FILES = (
    (".lcode/settings.toml",),
    (".loopcode/settings.json", ".loopcode/settings.local.json"),
    (".claude/settings.json", ".claude/settings.local.json"),
    (".kodr/hooks.json",),
)
"""By format, in the order in which their hooks run."""
_DEVCONTAINER_FILES = (".devcontainer/devcontainer.json", ".devcontainer.json")
_MOST_NOTICES = 12


class Settings(Struct):
    config: Config
    rules: list[Rule] = []
    hooks: list[Hook] = []
    denied_tools: dict[str, str] = {}
    """Tools that are denied whole where no rule can say so, each with the file that denies it."""
    protected: list[str] = []
    """Settings files and the scripts that hooks name, present or not, as literal paths in the workspace."""
    notices: list[str] = []
    """For the user, at the start."""
    trust_notices: list[str] = []
    """Those of them that say what is off for want of trust."""
    devcontainer: "Devcontainer | None" = None
    additions: Additions = field(default_factory=Additions)
    offer: Offer | None = None
    """What in the repository needs trust, whether or not it has it."""
    untrusted: Offer | None = None
    """The offer, if it is off."""

    def note_lack_of_trust(self, text: str) -> None:
        self.notices.append(text)
        self.trust_notices.append(text)

    def other_notices(self) -> list[str]:
        return [text for text in self.notices if text not in self.trust_notices]


def load(
    workspace: Path,
    *,
    trust: bool = False,
    allow: Iterable[str] = (),
    ask: Iterable[str] = (),
    deny: Iterable[str] = (),
) -> Settings:
    """`trust` holds for this run only. Raises `ConfigError` rather than lose a guard or a deny."""
    settings = _load_own(workspace)
    for effect, texts in zip(EFFECTS, (allow, ask, deny), strict=True):
        for text in texts:
            settings.rules += rules_of(text, effect, f"--{effect}", True, workspace)
    settings.rules += saved_rules(workspace)
    settings.additions = own_additions(settings.notices)
    if offer := _load_repository(workspace, settings):
        _weigh(offer, settings, trust)
    settings.protected = list(dict.fromkeys(settings.protected))
    return settings


def config_file() -> Path:
    return config_folder() / "config.toml"


def _load_own(workspace: Path) -> Settings:
    ours, lcodes = config_file(), config_home() / "lcode" / "config.toml"
    files = {path: parse(str(path), read_own(path, LARGEST) or b"", foreign=path != ours) for path in (ours, lcodes)}
    settings = Settings(files[ours].read(Config, also=toml_files.TABLES))
    files[lcodes].others(toml_files.TABLES)
    for path, file in files.items():
        declared = toml_files.read(file, workspace, own=True, lcodes=path == lcodes)
        hooks, scripts = _examine(declared.hooks, workspace, path)
        settings.rules += declared.rules
        settings.hooks += hooks
        settings.notices += _notices(file)
        # The workspace may be the user's dotfiles, and hold the very files that restrain the box.
        named = (path.parent / name.partition(f"/{path.parent.name}/")[2] for hook in hooks for name in hook.files)
        real = [Path(os.path.realpath(each)) for each in (path, *named)]
        settings.protected += [str(each.relative_to(workspace)) for each in real if workspace in each.parents]
        settings.protected += scripts
    return settings


def _load_repository(workspace: Path, settings: Settings) -> Offer | None:
    """Puts in force what only restricts, and gives the rest."""
    hooks: list[Hook] = []
    allowed: list[Rule] = []
    states: dict[str, str] = {}
    for names in REPOSITORY_FILES:
        of_format: list[Hook] = []
        switched_off_by = None
        for name in names:
            if (content := _content(workspace, name, settings)) is None:
                continue
            states[name] = digest(content)
            file = parse(name, content)
            declared = _declared(file, workspace)
            settings.notices += _notices(file)
            settings.rules += [rule for rule in declared.rules if rule.effect != "allow"]
            settings.denied_tools |= dict.fromkeys(declared.denied_tools, name)
            allowed += [rule for rule in declared.rules if rule.effect == "allow"]
            known = {hook.identity for hook in of_format if name.startswith(".claude/")}
            of_format += [hook for hook in declared.hooks if hook.identity not in known]
            if declared.hooks_off is not None:
                switched_off_by = name if declared.hooks_off else None
        if of_format and switched_off_by:
            settings.notices.append(f"{switched_off_by}: disableAllHooks turns off {_count(of_format, 'hook')}.")
        else:
            hooks += of_format
    hooks, scripts = _examine(hooks, workspace)
    devcontainer = _devcontainer(workspace, settings)
    additions = repository_additions(workspace, settings.notices)
    states |= scripts | additions.states | (devcontainer.states if devcontainer else {})
    wanted = hooks or allowed or devcontainer or additions
    return Offer(workspace, hooks, allowed, states, devcontainer, additions) if wanted else None


def _devcontainer(workspace: Path, settings: Settings) -> "Devcontainer | None":
    """A faulty one restricts nothing, so it does not stop the start."""
    for name in _DEVCONTAINER_FILES:
        if os.path.lexists(workspace / name):
            from lcode_box.config.devcontainer import read_devcontainer

            try:
                found = read_devcontainer(workspace, name)
            except ConfigError as error:
                settings.notices.append(f"{name} is not used. {error}")
                return None
            if found and not found.describe():
                settings.notices += found.notices()
                return None
            return found
    return None


def _content(workspace: Path, name: str, settings: Settings) -> bytes | None:
    trail = trace(workspace, name)
    if trail.end is None:
        raise ConfigError(
            f"{next(iter(trail.links))} is a link that leaves the workspace or leads nowhere, so the hooks and rules "
            f"of {name} cannot be read. Replace the link with a copy, or remove it."
        )
    settings.protected += [name, *trail.links, trail.end]
    return read_inside(workspace, trail.end, LARGEST)


def _declared(file: Value, workspace: Path) -> Declared:
    if file.document.name.endswith(".json"):
        from lcode_box.config import json_files

        return json_files.read(file, workspace)
    for key in file.others(toml_files.TABLES):
        why = "only your own config.toml sets it" if key in Config.model_fields else "it is not supported"
        file.notice(f"'{key}' has no effect: {why}")
    return toml_files.read(file, workspace, own=False, lcodes=True)


def _examine(hooks: list[Hook], workspace: Path, own: Path | None = None) -> tuple[list[Hook], dict[str, str]]:
    """The hooks with what they need, and the state of each script in the workspace that they name."""
    if not hooks:
        return [], {}
    from lcode_box.config.scripts import Scripts, with_own_files

    scripts = Scripts(workspace)
    return [scripts.examine(with_own_files(hook, own) if own else hook) for hook in hooks], scripts.states


def _weigh(offer: Offer, settings: Settings, for_this_run: bool) -> None:
    settings.offer = offer
    changed = offer.changed()
    if changed != [] and not for_this_run:
        settings.untrusted = offer
        things: dict[str, Sequence[object]] = {
            "hook": offer.hooks,
            "allow rule": offer.rules,
            "MCP server": offer.additions.servers,
        }
        things |= {kind: list(offer.additions.named(kind)) for kind in ("command", "skill", "agent")}
        parts = [_count(each, noun) for noun, each in things.items() if each]
        parts += [offer.devcontainer.file] if offer.devcontainer else []
        why = f"{', '.join(changed)} changed since you trusted it" if changed else "it is not trusted"
        settings.note_lack_of_trust(
            f"Off in this repository, because {why}: {' and '.join(parts)}. "
            "Review them with `lcode-box trust`, or pass --trust for one run."
        )
        return
    settings.hooks += offer.hooks
    settings.additions.include(offer.additions)
    settings.devcontainer = devcontainer = offer.devcontainer
    if devcontainer:
        settings.notices += devcontainer.notices()
    settings.protected += offer.states
    for rule in offer.rules:
        if rule.kind == "web" and changed != []:
            # The flag shows nothing, and the network opens only on a yes to that very host.
            mend = f"Pass --allow '{rule}', or use `lcode-box trust`"
            settings.note_lack_of_trust(f"{rule.source}: --trust does not open the network. {mend}.")
        else:
            settings.rules.append(rule)


def _notices(file: Value) -> list[str]:
    notices = list(dict.fromkeys(file.document.notices))
    if len(notices) > _MOST_NOTICES:
        notices[_MOST_NOTICES:] = [f"{file.document.name}: and {len(notices) - _MOST_NOTICES} more like these."]
    return notices


def _count(things: Sequence[object], noun: str) -> str:
    return f"{len(things)} {noun}{'s' * (len(things) != 1)}"
