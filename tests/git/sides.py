"""A repository seen from both sides. The host's git stands in for the box's, pointed at the private folder."""

import os
import subprocess
from fnmatch import fnmatch
from pathlib import Path

from lcode_box.store.git.bridge import Bridge
from lcode_box.store.git.pair import Place, Restraints
from lcode_box.store.git.repositories import Repositories

IDENTITY = "[user]\nname = Ada\nemail = ada@example.org\n[init]\ndefaultBranch = main\n[protocol]\nallow = always\n"


class Sides:
    def __init__(self, top):
        self.top, self.root, self.folder = top, top / "work", top / "bridge"
        self.tree = self.root
        self.hidden, self.guarded = set(), {".envrc", ".vscode/tasks.json"}
        self.bridge = None
        self.root.mkdir()
        (top / "gitconfig").write_text(IDENTITY)
        self._env = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_GLOBAL": str(top / "gitconfig"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_EDITOR": "true",
            "GIT_OPTIONAL_LOCKS": "0",
        }
        self.host("git init -q --template=")

    def host(self, script, check=True, **variables):
        cwd = self.tree if variables else self.root
        command = [
            "bash",
            "-ec" if check else "-c",
            'put() { echo "$2" >"$1"; git add "$1"; git commit -qm "$2"; }\n' + script,
        ]
        done = subprocess.run(command, cwd=cwd, env=self._env | variables, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout.rstrip()

    def start(self):
        """A new bridge on the same folder, as after a restart."""
        self.close()
        restraints = Restraints(
            lambda path: any(fnmatch(path, each) for each in self.guarded | self.hidden),
            lambda: self.hidden,
            lambda path: path == ".vscode",
        )
        self.bridge = Bridge(str(self.root), str(self.tree), self.folder, restraints)
        return self.bridge

    def inside(self, script, check=True):
        """Run in the box, with no pull afterwards."""
        if not self.bridge:
            self.start()
        if not (self.top / "borrowed").exists():
            (self.top / "borrowed").mkdir()
            for source, target, _ in self.bridge.binds()[1:]:
                Path(target).symlink_to(source)
        return self.host(script, check, GIT_DIR=str(self.folder / "git"), GIT_WORK_TREE=str(self.tree))

    def box(self, script, meanwhile="", check=True, then=""):
        """One call, whose output goes to `said`. Returns the notices. The host runs `meanwhile` as it begins."""
        notices = (self.bridge or self.start()).push()
        if meanwhile:
            self.host(meanwhile, check)
        self.said = self.inside(script, check)
        if then:
            self.host(then)
        return "\n".join(notices + self.bridge.pull())

    def sees(self, script):
        assert not self.box(script)
        return self.said

    def stored(self):
        return Repositories(Place(str(self.root), str(self.tree), self.folder), [])

    def status(self):
        """The host's, once its repository has been found sound."""
        return self.host("git fsck --strict --no-dangling 2>&1 | grep -v ^notice: || true; git status --porcelain")

    def log(self, revisions="HEAD"):
        return self.host(f"git log --topo-order --format=%s {revisions}").splitlines()

    def close(self):
        if self.bridge:
            self.bridge.close()
