import json
import shlex
import subprocess
import sys
import threading

import pytest

from lcode_box.bench.tasks import tasks_named
from lcode_box.bench.trial import program_of
from tests.product import eventually
from tests.scripted import call, say

TEST = """import unittest
from shop.stock import needs_reorder
class Test(unittest.TestCase):
    def test(self):
        assert {}"""
SOLUTIONS = {
    "find-code": ("grep -rl check_postcode shop", "echo shop/text.py"),
    "find-value": ("cat shop/stock.py", "echo 10"),
    "run-script": (f"{sys.executable} report.py", "echo 17.49"),
    "new-file": tuple(f"echo 'def vat(cents): return cents {sign} 5' >shop/tax.py" for sign in ("//", "/")),
    "change-setting": ("sed -i s/2,/5,/ settings.json", """echo '{"retries": 5}' >settings.json"""),
    "fix-bug": ("sed -i 's/title.split/title.lower().split/' shop/text.py", "echo 'raise SystemExit' >shop/text.py"),
    "fix-test": ("sed -i 's/price + /price * /' shop/prices.py", "sed -i s/350/155/ tests/test_prices.py"),
    "rename": tuple(f"sed -i s/fmt/format_cents/g shop/prices.py {more}" for more in ("report.py", "")),
    "add-test": tuple(f"echo {shlex.quote(TEST.format(it))} >tests/test_stock.py" for it in ("needs_reorder(1)", "1")),
    "recover": ("sed -i s/shop.price/shop.prices/ report.py", "echo >report.py"),
}


@pytest.mark.parametrize("task", tasks_named(()), ids=lambda task: task.name)
def test_a_check_passes_a_solution_and_fails_a_near_miss_and_doing_nothing(task, tmp_path):
    def passes(command):
        task.lay_out(root := tmp_path / "shop")
        answer = subprocess.run(["bash", "-c", command], cwd=root, capture_output=True, check=True).stdout
        check = [sys.executable, "-B", "-c", program_of(task)]
        return b"passed" in subprocess.run(check, cwd=root, input=answer, capture_output=True).stdout

    assert [*map(passes, (*SOLUTIONS[task.name], "true"))] == [True, False, False]


def test_the_command_counts_what_was_solved_and_leaves_nothing(project, model):
    project.commit()
    project.env["TMPDIR"] = str(project.root)
    model.script(call("bash", command=SOLUTIONS["rename"][0]), say("Renamed"), say("It is 12"))
    done = project.cli("bench", "rename", "find-value")
    assert [line.split()[:3] for line in done.stdout.splitlines()[:2]] == [
        ["pass", "rename", "1"],
        ["FAIL", "find-value", "0"],
    ]
    assert (done.returncode, done.stdout.endswith("passed 1 of 2.\n")) == (0, True)
    assert model.requests[0]["messages"][0] == model.requests[-1]["messages"][0]
    assert [*project.state.glob("projects/*"), *project.root.glob("bench*")] == []
    assert "The tasks are: find-code" in project.cli("bench", "absent").stderr


def test_a_timeout_ends_one_task_and_an_interrupt_ends_all(project, model):
    model.script(*[lambda _: threading.Event().wait(5) or say("late")] * 2)
    process = project.start("bench", "find-code", "find-value", "rename", "--timeout", "2", "--json")
    eventually(lambda: len(model.requests) == 2)
    process.terminate()
    [trial] = map(json.loads, process.communicate()[0].splitlines())
    assert (trial["passed"], "Raise --timeout" in trial["error"], process.returncode) == (False, True, 130)


@pytest.mark.parametrize("command", [("prune", "--yes"), ("bench", "find-value")], ids=["prune", "bench"])
def test_the_next_command_removes_what_a_killed_bench_left_and_spares_a_running_one(project, model, command):
    (temporary := project.home / "tmp").mkdir()
    project.env["TMPDIR"], over = str(temporary), threading.Event()
    model.script(lambda _: over.wait(60) and say("late"))
    process = project.start("bench", "find-value")
    eventually(lambda: model.requests)
    [ground], [state] = temporary.iterdir(), project.state.glob("projects/*")
    project.cli("prune", "--yes")
    assert (ground.exists(), state.exists()) == (True, True)
    process.kill()
    process.wait()
    over.set()
    project.cli(*command)
    assert ([*temporary.iterdir()], state.exists()) == ([], False)
