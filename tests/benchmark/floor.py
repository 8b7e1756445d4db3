"""What the targets' measures cost with none of lcode-box's own code."""

import json
import subprocess
import sys
import time
import timeit
from statistics import median

import docker
import httpx

from lcode_box.box.environment import VARIABLES
from lcode_box.box.images import ensure_image
from tests.benchmark.timing import ms, show
from tests.scripted import ScriptedModel

RUNS = 9
LIBRARIES = "import gc; gc.disable(); import os, asyncio, typer, docker; from pydantic import BaseModel; {}os._exit(0)"
SPAWNS = """\
import os, time
print("up", flush=True)
times = []
for _ in range(201):
    began = time.perf_counter()
    os.waitpid(os.posix_spawn("/usr/lib/lcode-box/bash", ["bash", "-c", "true"], os.environ), 0)
    times.append(time.perf_counter() - began)
print(sorted(times)[100])
"""


def typical(work, runs=RUNS):
    return median(timeit.repeat(work, number=1, repeat=runs))


def measure(_):
    for name, more in (("Python with typer, pydantic and docker", ""), ("and httpx", "import httpx, httpcore; ")):
        show(name, ms(typical(lambda: subprocess.run([sys.executable, "-c", LIBRARIES.format(more)], check=True))))  # noqa: B023
    api = docker.from_env().api
    image = ensure_image(api, None, print)
    names = "a container with no mounts, until its Python answers", "`bash -c true` in it", "its removal"
    for name, seconds in zip(names, zip(*(container(api, image) for _ in range(RUNS)), strict=True), strict=True):
        show(name, ms(median(seconds)))
    with ScriptedModel() as model, httpx.Client(base_url=model.url, trust_env=False) as client:
        show("one request and its answer by httpx", ms(typical(lambda: client.get("/api/version"), 200)))


def container(api, image):
    began = time.perf_counter()
    settings = {"network_disabled": True, "host_config": api.create_host_config(network_mode="none")}
    made = api.create_container(
        image, entrypoint=["python3", "-I", "-S", "-c", SPAWNS], environment=VARIABLES, **settings
    )["Id"]
    try:
        output = api.attach(made, stream=True)
        api.start(made)
        next(output)
        start = time.perf_counter() - began
        spawn = json.loads(next(piece for piece in output if piece.strip()))
        began = time.perf_counter()
        api.wait(made)
    finally:
        api.remove_container(made, force=True)
    return start, spawn, time.perf_counter() - began
