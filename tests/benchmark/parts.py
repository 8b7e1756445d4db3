"""What single features cost."""

import json
import re
import subprocess
import threading
import time
import timeit
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import docker

from lcode_box.box.launch import LABEL
from lcode_box.policy.judge import Policy
from lcode_box.policy.modes import Mode
from lcode_box.policy.rules import Action, parse_rule
from tests.benchmark.timing import ms, repository, session, show
from tests.scripted import call, say

STEPS = 100


def step(project, reply, flags=("run", "--yolo")):
    return median(session(project, [reply(number) for number in range(STEPS)], flags).steps)


def echo(number):
    return call("bash", command=f"echo {number}")


def hooks(_):
    with repository(100) as project:
        bare = step(project, echo)
        project.configure('[[hooks]]\nevent = "before_tool"\ntools = ["grep"]\ncommand = "true"\n' * 20)
        show("shell step with no hooks, and with 20 that do not match", ms(bare), ms(step(project, echo)))
        show("", "on the host", "as a hook", "more")
        for command in ("true", "jq -r .tool"):
            project.configure(f'[[hooks]]\nevent = "before_tool"\ncommand = "{command}"\n' * 4)
            boxed = (step(project, echo) - bare) / 4
            run = lambda: subprocess.run(["bash", "-c", command], input=b"{}", capture_output=True)  # noqa: B023, E731
            host = median(timeit.repeat(run, number=1, repeat=STEPS))
            show(command, ms(host), ms(boxed), ms(boxed - host))


def rules(_):
    forms = ("bash:tool{0} run --flag{0} *", "bash:git sub{0} *", "edit:folder{0}/**", "read:**/*.kind{0}")
    effects = ("allow", "ask", "deny")
    listed = [parse_rule(forms[n % 4].format(n), effects[n % 3], "benchmark", True) for n in range(200)]
    policy = Policy(listed, "/project")
    for kind, target in (
        ("bash", "git status"),
        ("bash", "cd app && CI=1 timeout 60 pytest -q tests/{} 2>&1 | tail -5 > src/out.txt"),
        ("edit", "src/deep/folder/{}.py"),
    ):
        actions = iter([Action(kind, target.format(number)) for number in range(1000)])
        judge = lambda: policy.judge(next(actions), Mode.ASK, "/project")  # noqa: B023, E731
        show(f"verdict with 200 rules: {target[:32]}", ms(median(timeit.repeat(judge, number=1, repeat=1000))))

    def loop(number):
        return call("bash", command=f"for n in $(seq 200); do /usr/bin/true {number}; done")

    with repository(100) as project:

        def per_exec(*flags):
            return median(session(project, [loop(n) for n in range(15)], ("run", "--yolo", *flags)).steps) / 200

        bare = per_exec()
        show("added per exec, of a program that no rule names", ms(per_exec("--deny", "bash:git push*") - bare))
        show("added per exec, of one that the host must judge", ms(per_exec("--deny", "bash:true never") - bare))


def gate(_):
    size = 1 << 30

    class Large(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(size))
            self.end_headers()
            for _ in range(size >> 20):
                self.wfile.write(block)

        def log_message(self, *_):
            pass

    block = bytes(1 << 20)
    with repository(0) as project, ThreadingHTTPServer(("127.0.0.1", 0), Large) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"127.0.0.1:{server.server_port}"
        for name, flag in (("1 GiB through a CONNECT tunnel", "-p"), ("1 GiB by plain HTTP", "")):
            curl = f"curl -s {flag} --noproxy '' -o /dev/null -w '%{{speed_download}}' {endpoint}"
            speeds = [float(project.exec(curl, "--allow", f"web:{endpoint}").stdout) for _ in range(3)]
            show(name, f"{median(speeds) / 1e6:.0f} MB/s")
        server.shutdown()


def timed(project, *arguments):
    began = time.perf_counter()
    done = project.cli(*arguments)
    assert done.returncode == 0, done.stderr
    return ms(time.perf_counter() - began)


def sizes(_):
    def searching(tool, pattern):
        return ms(median(session(project, [call(tool, pattern=pattern.format(n)) for n in range(4)]).steps[1:]))

    def peak_memory():
        def look(_):
            peaks.append(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
            return say("done")

        peaks = []
        project.model.script(echo(0), look)
        process = project.start("run", "-p", "Do it")
        process.communicate()
        return f"{int(peaks[0]) >> 10} MB"

    show("files in the repository", "100", "100,000")
    columns = []
    for files in (100, 100_000):
        with repository(files) as project:
            time.sleep(2)  # Files that are newer than this are not reused from a snapshot.
            columns.append(
                {
                    "exec, with the first snapshot": timed(project, "exec", "true"),
                    "exec, later": timed(project, "exec", "true"),
                    "a later session's first model request": ms(session(project, [echo(0)]).first_request),
                    "shell step": ms(step(project, echo)),
                    "edit step": ms(step(project, lambda n: call("write_file", path=f"src/new{n}.py", content="x"))),
                    "undo of those 100 files": timed(project, "undo", "--yes"),
                    "grep": searching("grep", "n_{}_7"),
                    "glob": searching("glob", "**/*_{}.py"),
                    "exec --isolated": timed(project, "exec", "--isolated", "touch new"),
                    "apply": timed(project, "apply", "--yes"),
                    "the controller's peak memory": peak_memory(),
                }
            )
    for name in columns[0]:
        show(name, *(column[name] for column in columns))


def audit(_):
    with repository(0) as project:
        project.configure('[[hooks]]\nevent = "before_tool"\ncommand = "true"\n')
        project.exec("true")
        [file] = project.state.glob("projects/*/audit/*.jsonl")
        records = project.audit()
        show("records in the session", "table", "--json")
        for count in (1000, 100_000):
            lines = (json.dumps(records[number % len(records)] | {"id": number}) + "\n" for number in range(count))
            file.write_text("".join(lines))
            show(f"{count:,}", timed(project, "audit"), timed(project, "audit", "--json"))


def load(_):
    with repository(100) as project:
        began = time.perf_counter()
        processes = [project.start("exec", "--isolated", f"echo {n} >made_{n}; cat made_*") for n in range(20)]
        assert [process.communicate()[0] for process in processes] == [f"{n}\n" for n in range(20)]
        show("20 isolated sessions at once, each with the right result", ms(time.perf_counter() - began))
        ids = [json.loads(line)["session_id"] for line in project.cli("sessions", "--json").stdout.splitlines()]
        for each in ids:
            timed(project, "apply", "--yes", "-s", each)
        labels = [each["Labels"].get(LABEL) for each in docker.from_env().api.containers(all=True)]
        left = [*set(ids) & set(labels), *project.state.glob("projects/*/live/*")]
        show("files applied; containers and folders left behind", len(list(project.root.glob("made_*"))), len(left))


SECTIONS = {"hooks": hooks, "rules": rules, "gate": gate, "sizes": sizes, "audit": audit, "load": load}
