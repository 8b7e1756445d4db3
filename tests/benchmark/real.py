"""Both agents on a real model: how soon a reply begins, and how many of `lcode-box bench`'s tasks they solve."""

import asyncio
import json
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from lcode_box.bench.tasks import tasks_named
from lcode_box.bench.trial import passes
from lcode_box.config.project import Options
from lcode_box.ui.json_lines import JsonLines
from tests.benchmark.rival import install_beside
from tests.benchmark.timing import repository, show
from tests.product import COMMAND

CONTEXT = 16384


@contextmanager
def relay(ollama):
    """Passes for an Ollama that is new enough for lcode, so that both agents use the same API and settings.

    Gives its URL, and for each chat the time of the reply's first piece and the number of messages sent.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            chat = self.path == "/api/chat" and json.loads(body).get("messages")
            with suppress(ConnectionError), client.stream(self.command, self.path, content=body) as response:
                self.send_response(response.status_code)
                self.end_headers()
                if chat and response.is_success:
                    replies.append((time.perf_counter(), len(chat)))
                for piece in [b'{"version": "0.30.0"}'] if self.path == "/api/version" else response.iter_bytes():
                    self.wfile.write(piece)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    replies = []
    client = httpx.Client(base_url=ollama, timeout=None, trust_env=False)
    with client, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", replies
        server.shutdown()


def load_afresh(options):
    """Loaded, with nothing in its cache."""
    for setting in ({"keep_alive": 0}, {"options": {"num_ctx": CONTEXT}}):
        body = {"model": options.model, **setting}
        httpx.post(f"{options.ollama}/api/generate", json=body, timeout=600, trust_env=False).raise_for_status()
        time.sleep(1)


def compare(options):
    if not options.model:
        return print("Needs --model, in the Ollama at --ollama.")

    def ask(request, *flags):
        flags += ("--yolo", "-m", options.model, "--context", CONTEXT, "--max-steps", 15)
        process = project.start("-p", request, *flags)
        try:
            return process.communicate(timeout=options.timeout)[0]
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
            process.communicate()
            return json.dumps({"status": "timeout", "text": ""})

    with repository(0) as project, relay(options.ollama) as (project.env["OLLAMA_HOST"], replies):
        os.environ |= {"XDG_STATE_HOME": str(project.home / "checks"), "XDG_CONFIG_HOME": str(project.home / "checks")}
        # lcode's web tools would run on the host, and its notes would carry over from task to task.
        lcode = [install_beside(project, options), "--no-web", "--no-memory"]
        for name, project.command in {"lcode-box": [COMMAND, "run"], "lcode": lcode}.items():
            load_afresh(options)
            tasks = tasks_named(())
            tasks[0].lay_out(project.root)
            for which, flags in (("first", ()), ("later", ("-c",))):
                began, before = time.perf_counter(), len(replies)
                ask("Answer with one word: hello.", *flags)  # With JSON output, lcode would ignore -c.
                arrived, messages = replies[before]
                assert (messages > 2) == (which == "later"), f"{name} sent {messages} messages"
                show(f"{name}: until a {which} reply begins", f"{arrived - began:.1f} s")
            if options.no_tasks:
                continue
            solved = 0
            for task in tasks:
                task.lay_out(project.root)
                began, before = time.perf_counter(), len(replies)
                result = json.loads(ask(task.request, "--output", "json"))
                cost = f"{len(replies) - before} replies", f"{time.perf_counter() - began:.0f} s"
                passed = asyncio.run(passes(task, Options(project.root), result["text"] or "", JsonLines(False)))
                show(f"{name}: {task.name}", "pass" if passed else "FAIL", result["status"], *cost)
                solved += passed
            show(f"{name}: solved", f"{solved} of {len(tasks)}")
