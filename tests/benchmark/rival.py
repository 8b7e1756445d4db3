"""lcode-box beside lcode with its sandbox on: one scripted model, one repository, one image, runs in turn."""

import json
import subprocess
import sys
from statistics import median

import docker

from lcode_box.box.images import ensure_image
from tests.benchmark.timing import ms, repository, session, show
from tests.product import COMMAND
from tests.scripted import call

HOOKS = "".join(f'[[hooks]]\nevent = "{event}"\ncommand = "true"\n' for event in ("before_tool", "after_tool"))
ROUNDS_OF_THREE = 20


def script():
    for number in range(ROUNDS_OF_THREE):
        yield call("bash", command=f"echo step {number}")
        yield call("read_file", path="counter.py", limit=number + 1)
        yield call("edit_file", path="counter.py", old_string=f"= {number}\n", new_string=f"= {number + 1}\n")


def install_beside(project, options, settings=""):
    """Returns lcode's command. Its sandbox is on, with the box's image."""
    image, folder = ensure_image(docker.from_env().api, None, print), project.home / "lcode"
    config = project.home / ".config/lcode/config.toml"
    config.parent.mkdir()
    config.write_text(f'sandbox = "docker"\nsandbox_image = "{image}"\n{settings}')
    if not options.lcode:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "lcode-cli==0.51.0"], check=True)
    return options.lcode or str(folder / "bin/lcode")


def compare(options):
    with repository(options.files) as project:
        lcode = install_beside(project, options, HOOKS)  # lcode-box reads the hooks in lcode's config too.
        runs = {"lcode": [], "again": [], "cold": []}
        for _ in range(options.rounds + 1):
            for name, timed in runs.items():
                command, *flags = (lcode, "--yolo") if name == "lcode" else (COMMAND, "run", "--yolo")
                for record in project.state.glob("projects/*/launch.json") if name == "cold" else ():
                    record.unlink()
                project.write("counter.py", "count = 0\n")
                project.command = [command]
                timed.append(session(project, list(script()), flags))
                assert (project / "counter.py").read_text() == f"count = {ROUNDS_OF_THREE}\n"
                assert "step 19" in timed[-1].results[-3]
    show("", "lcode", "lcode-box", "ratio", "target", "no head start", "ratio")
    for name, measure, target in (
        ("start, until the first shell result is sent", lambda run: run.start, 2),
        ("shell step", lambda run: median(run.steps[3::3]), 6),
        ("edit step", lambda run: median(run.steps[2::3]), 2),
        ("whole session of 60 steps", lambda run: run.whole, 4),
        ("first request: prompt and tools, in characters", prompt_size, 3),
    ):
        # The first round warms the caches.
        theirs, ours, cold = (median(map(measure, timed[1:])) for timed in runs.values())
        unit = round if measure is prompt_size else ms
        show(name, unit(theirs), unit(ours), f"{theirs / ours:.2f}x", f"{target}x", unit(cold), f"{theirs / cold:.2f}x")


def prompt_size(run):
    return len(run.prompt["messages"][0]["content"]) + len(json.dumps(run.prompt["tools"]))
