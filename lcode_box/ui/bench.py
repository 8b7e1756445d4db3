"""Shows each trial as it ends, and then the count."""

from collections.abc import Sequence

from msgspec.structs import asdict, replace

from lcode_box.bench.ground import practice_ground
from lcode_box.bench.tasks import Task
from lcode_box.bench.trial import attempt
from lcode_box.config.project import Options
from lcode_box.ui.interrupts import INTERRUPTED, Interrupts
from lcode_box.ui.json_lines import emit
from lcode_box.ui.terminal import Terminal
from lcode_box.ui.text import say


async def bench(tasks: Sequence[Task], options: Options, seconds: float, as_json: bool) -> int:
    terminal, interrupts, passed = Terminal(may_ask=False, streaming=False), Interrupts(), 0
    with practice_ground() as root:
        for task in tasks:
            terminal.tell(f"{task.name}: {task.request}")
            trial = await interrupts.during(attempt(task, replace(options, folder=root), terminal, seconds))
            if trial is None:
                return INTERRUPTED
            passed += trial.passed
            if as_json:
                emit(asdict(trial))
            else:
                verdict = "pass" if trial.passed else "FAIL"
                cost = f"{trial.tool_calls:3} calls {trial.seconds:6.0f} s"
                say(f"{verdict}  {task.name:14} {cost}  {trial.error or ''}".rstrip())
    if trial and not as_json:
        say(f"{trial.model} passed {passed} of {len(tasks)}.")
    return 0
