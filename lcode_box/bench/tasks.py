"""The tasks of tasks.toml, and the project that each starts from."""

from collections.abc import Sequence
from pathlib import Path

import tomli
from dulwich.repo import Repo
from msgspec import Struct

from lcode_box.errors import ConfigError
from lcode_box.store.trees import discard

_CONTENT = tomli.loads(Path(__file__).with_name("tasks.toml").read_text())


class Task(Struct, frozen=True):
    name: str
    request: str
    check: str
    fault: Sequence[str] = ()

    def lay_out(self, root: Path) -> None:
        """Replaces whatever is at `root`."""
        files: dict[str, str] = dict(_CONTENT["files"])
        if self.fault:
            name, right, wrong = self.fault
            files[name] = files[name].replace(right, wrong)
        discard(root)
        # A repository, so that it is the whole workspace even if a folder above it is one too.
        Repo.init(root, mkdir=True).close()
        for name, text in files.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)


def tasks_named(names: Sequence[str]) -> list[Task]:
    """All of them if none is named."""
    tasks = {each["name"]: Task(**each) for each in _CONTENT["tasks"]}
    if unknown := [name for name in names if name not in tasks]:
        raise ConfigError(f"There is no task {unknown[0]!r}. The tasks are: {', '.join(tasks)}.")
    return [tasks[name] for name in names or tasks]
