"""A round is one command that a fault strikes, the command with which a user would go on, and the checks."""

import random
from collections import Counter
from functools import partial

from lcode_box.box.launch import LABEL
from lcode_box.store.sessions import stored_sessions
from tests.faults.soak import checks
from tests.faults.soak.faults import KINDS, NEED_A_SESSION, filler
from tests.faults.soak.moments import Moments
from tests.faults.soak.user import User
from tests.faults.soak.work import HOOKS, Work
from tests.product import eventually
from tests.sessions.trees import contents

_IN_A_SESSION = [*KINDS, "kill", "kill", "remove_box", "remove_box", "cut_stream"]
"""Weighted, since only a session gives these a call or a box to hit."""
_UNDO_HAS_NO_MORE = ("nothing to undo", "No file was put back")


class Soak:
    def __init__(self, project, engine, disk, seed):
        self.engine, self.disk = engine, disk
        self.rounds, self.struck = Counter(), Counter()
        """By command, and by kind of fault. A fault that came too late counts in neither."""
        self._project, self._chance = project, random.Random(seed)
        self.user, self.work = User(project), Work(project.model, self._chance)
        self._moments = Moments(project, self._chance)
        self._isolated = bool(seed % 2)
        project.configure(HOOKS)

    def containers(self):
        sessions = {file.stem for file in self._project.state.glob("projects/*/audit/*")}
        found = self.engine.containers(all=True, filters={"label": LABEL})
        return [container for container in found if container["Labels"][LABEL] in sessions]

    def play(self):
        """One session from its start, by way of `apply` if it is isolated, to its undo and redo."""
        project, user = self._project, self.user
        self._isolated = not self._isolated
        user.tidy()
        start = contents(project.root)
        if session := self._run():
            if session.isolated:  # What the user saved before the copy was made is the session's to overwrite.
                start, user.saved = contents(project.root), []
                self._apply(session)
            end, saved = contents(project.root), len(user.saved)
            self._undo(session)
            checks.undo_restores(project, session, start, {path for path, _ in user.saved})
            checks.redo_restores(project, session, end, {path for path, _ in user.saved[saved:]})
        else:
            checks.saves_are_there(project, user.saved)
        checks.git_is_sound(project, user.commits)

    def _run(self):
        """Returns the session, unless the fault came before there was one."""
        project, requests = self._project, self._project.model.requests
        earlier, (text, calls) = self._sessions(), self.work.request()
        requests.clear()
        self.user.anywhere = self._isolated
        command = ["run", "--yolo", "--output", "stream-json", *["--isolated"] * self._isolated, "-p", text]
        self._strike(command, [0, 0, *range(calls + 2)], _IN_A_SESSION)
        eventually(lambda: not self.containers(), seconds=60)  # With no further command.
        new = [session for session in self._sessions() if session.id not in {each.id for each in earlier}]
        if not new:
            assert project.cli("sessions").returncode == 0
            assert (requests, [*(project / "ran").iterdir()]) == ([], []), "something ran with no session"
            return None
        (session,), sent = new, requests[-1]["messages"] if requests else []
        done = project.run(prompt=self.work.resumption(), flags=["--yolo", "--resume", session.id])
        assert (done.returncode, "".join(done.results[-1:])[:7]) == (0, "resumed"), (
            f"it does not resume: {done.results[-1:]} {done}"
        )
        checks.conversation_goes_on(sent, requests[-1]["messages"])
        checks.audit_has_all_that_ran(project, session)
        checks.saves_are_there(project, self.user.saved)
        assert not (project / "src/.envrc").exists(), "a planted file is left"
        return session

    def _apply(self, session):
        done = self._strike_and_repeat(["apply", "--yes", "-s", session.id])
        assert done.returncode == 0 or "both you and the session changed it" in done.stdout, done
        checks.saves_are_there(self._project, self.user.saved)

    def _undo(self, session):
        saved = len(self.user.saved)
        done = self._strike_and_repeat(["undo", "--yes", session.id])
        assert done.returncode == 0 or any(text in done.stdout for text in _UNDO_HAS_NO_MORE), done
        checks.saves_are_there(self._project, self.user.saved[saved:])

    def _strike_and_repeat(self, command):
        self.user.anywhere = True
        done = self._strike(command, [0, 1, 1, 1], KINDS.keys() - NEED_A_SESSION)
        if done.returncode:
            done = self._project.cli(*command)
            done.stdout += done.stderr
        return done

    def _strike(self, command, phases, kinds):
        """With one fault or two. Kinds that are yet to strike come first."""
        chance, kinds = self._chance, sorted(kinds)
        chosen = chance.sample(kinds, chance.randint(1, 2))
        if missing := sorted({*kinds} - self.struck.keys()):
            chosen = missing[: chance.randint(1, 2)]
        faults = {kind: partial(KINDS[kind], self, chance=random.Random(chance.random())) for kind in chosen}
        try:
            done, struck = self._moments.run(command, phases, faults)
        finally:
            if self.disk:
                filler(self.disk).unlink(missing_ok=True)
        print(*command, struck, done.returncode, done.stdout, sep=" | ")
        self.struck.update(struck)
        self.rounds.update([command[0] + " --isolated" * ("--isolated" in command)] * bool(struck))
        # Until it has reached the program, Python reports a Ctrl-C in its own way.
        assert "Traceback" not in done.stdout or (
            "KeyboardInterrupt" in done.stdout and "/lcode_box/cli" not in done.stdout
        ), done.stdout
        return done

    def _sessions(self):
        return [each for folder in self._project.state.glob("projects/*") for each in stored_sessions(folder)]
