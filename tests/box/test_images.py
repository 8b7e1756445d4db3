"""Images, against the real engine. Users' images are tiny ones, so that each build takes a moment."""

import hashlib
import io
import json
import os
import socket
import subprocess
import sys
import tarfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import docker
import pytest

from lcode_box.box.builds import FOLDER, Build, StepFailed
from lcode_box.box.certificates import host_bundle
from lcode_box.box.images import ensure_image, ready_image
from lcode_box.errors import EngineError

PROGRAMS = dict.fromkeys(["bash", "python3", "git", "jq", "rg"], "")
NO_JQ = {name: script for name, script in PROGRAMS.items() if name != "jq"}
INSTALL_JQ = "cp /bin/git /bin/jq"
CERTIFICATE = b"-----BEGIN CERTIFICATE-----\nZXhhbXBsZQ==\n-----END CERTIFICATE-----\n"
PROXIES = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}


@pytest.fixture(scope="module")
def run(engine, default_image):
    """Run a script in the default image; unless told otherwise, as the box would."""

    def run(script, **options):
        box = {
            "user": "4321:4321",
            "read_only": True,
            "network_mode": "none",
            "tmpfs": {"/home/box": "exec,mode=1777", "/tmp": "exec"},
            "environment": {"HOME": "/home/box", **PROXIES},
        }
        container = engine.containers.run(default_image, ["bash", "-ec", script], detach=True, **box | options)
        try:
            status = container.wait()["StatusCode"]
            assert status == 0, container.logs().decode()[-3000:]
            return container.logs(stderr=False).decode()
        finally:
            container.remove(force=True)

    return run


@pytest.fixture(scope="module")
def shell_tar(run):
    programs = "/bin/sh /bin/rm /bin/cp /bin/cat /bin/sleep"
    libraries = rf"$(ldd {programs} | grep -oP '\s\K/\S+' | sort -u)"
    return bytes.fromhex(run(f"tar -ch {programs} {libraries} | basenc --base16"))


@pytest.fixture
def make_image(engine, shell_tar):
    """Make an image of a shell and the given scripts. It goes afterwards, with all that was built on it."""
    label = f"lcode-box-test={uuid.uuid4().hex}"

    def make_image(scripts, *changes):
        data = io.BytesIO(shell_tar)
        with tarfile.open(fileobj=data, mode="a") as tar:
            for name, script in scripts.items():
                content = f"#!/bin/sh\n{script}\n".encode()
                entry = tarfile.TarInfo(f"bin/{name}")
                entry.size, entry.mode = len(content), 0o755
                tar.addfile(entry, io.BytesIO(content))
        name = f"lcode-box-test:{uuid.uuid4().hex}"
        engine.api.import_image_from_data(data.getvalue(), name, changes=[f"LABEL {label}", *changes])
        return name

    make_image.images = lambda: engine.api.images(filters={"label": label})
    make_image.containers = lambda: engine.api.containers(all=True, filters={"label": label})
    yield make_image
    while images := make_image.images():
        parents = {image["ParentId"] for image in engine.api.images(all=True, filters={"label": label})}
        last = next(image["Id"] for image in images if image["Id"] not in parents)
        engine.api.remove_image(last, force=True)


@pytest.fixture
def registry():
    """A registry on loopback, with one image, `empty`, that holds no files."""
    layer = bytes(1024)
    digest = "sha256:" + hashlib.sha256(layer).hexdigest()
    config = {"os": "linux", "comment": uuid.uuid4().hex, "rootfs": {"type": "layers", "diff_ids": [digest]}}
    files = {"/v2/": b"{}"}

    def blob(kind, content):
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        files[f"/v2/empty/blobs/{digest}"] = files[f"/v2/empty/manifests/{digest}"] = content
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest, "size": len(content)}

    manifest = {
        "schemaVersion": 2,
        "config": blob("config.v1+json", json.dumps(config).encode()),
        "layers": [blob("layer.v1.tar", layer)],
    }
    files["/v2/empty/manifests/latest"] = json.dumps(manifest).encode()
    media_type = blob("manifest.v1+json", files["/v2/empty/manifests/latest"])["mediaType"]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def copy_scripts(folder):
    """Shell text that writes the image scripts into a container's folder."""
    scripts = (f"cat >{folder}/{path.name} <<'END'\n{path.read_text()}END\n" for path in FOLDER.glob("*.sh"))
    return f"mkdir {folder}\n{''.join(scripts)}"


def test_a_built_image_is_found_in_one_silent_call(engine, default_image, monkeypatch):
    calls = []
    monkeypatch.setitem(engine.api.hooks, "response", [lambda reply, **_: calls.append(reply.url)])
    assert ensure_image(engine.api, None, pytest.fail) == default_image
    assert len(calls) == 1


def test_the_default_image_has_working_tools_and_no_build_settings(engine, default_image, run):
    assert "PIP_INDEX_URL" not in str(engine.api.history(default_image))
    output = run("""
        test ! -e /lcode-build; test ! -e /bootstrap
        for program in git python python3 uv node jq rg make curl ps; do $program --version >&2; done
        cd; echo 'int main() { return 0; }' >a.c; make CFLAGS='-include stdio.h' a >&2; ./a
        python3 -I -S -v -c 'import ctypes, json, selectors, subprocess, threading' 2>&1
    """)
    assert "code object from '/usr/lib/python3" in output
    assert "could not create" not in output


def test_global_installs_go_to_the_home_folder_and_a_venv_keeps_its_own(run):
    output = run("""
        cd; mkdir -p py/hello-1.dist-info js; touch py/hello.py py/hello-1.dist-info/RECORD
        printf 'Metadata-Version: 2.1\nName: hello\nVersion: 1\n' >py/hello-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >py/hello-1.dist-info/WHEEL
        python -m zipfile -c hello-1-py3-none-any.whl py/*
        python -m ensurepip --version >&2; python -m venv --without-pip venv
        pip install *.whl >&2; pip --python venv/bin/python install *.whl >&2
        for bin in /usr/bin venv/bin; do $bin/python -c 'import hello; print(hello.__file__)'; done
        echo '{"name": "hi", "version": "1.0.0", "bin": "hi.js"}' >js/package.json
        printf '#!/usr/bin/env node\nconsole.log("hi")' >js/hi.js
        tar -czf js.tgz js; npm install -g --offline --no-audit ./js.tgz >&2; ~/.local/bin/hi
        cd js; npm query :root | jq -r '.[0].name'
    """)
    user, venv, *node = output.split()
    assert user.startswith("/home/box/.local/")
    assert venv.startswith("/home/box/venv/")
    assert node == ["hi", "hi"]


def test_the_base_is_made_without_root_and_only_from_a_signed_mirror(run):
    output = run(
        copy_scripts("/tmp/images")
        + """
        sh /tmp/images/base.sh | tar -t | grep -x ./usr/bin/apt-get
        . /etc/os-release
        index=/tmp/mirror/dists/$VERSION_CODENAME/main/binary-$(dpkg --print-architecture)
        mkdir -p $index; dpkg --status apt | grep -v ^Status >$index/Packages
        echo "deb [trusted=yes] file:/tmp/mirror $VERSION_CODENAME main" >/tmp/unsigned.list
        echo 'Dir::Etc { sourcelist "/tmp/unsigned.list"; sourceparts "/tmp/images"; };' >/tmp/apt.conf
        APT_CONFIG=/tmp/apt.conf sh /tmp/images/base.sh 2>&1 || echo refused
        """,
        network_mode="bridge",
    )
    assert output.startswith("./usr/bin/apt-get\n")
    assert "None of this host's apt sources gave a signed index" in output
    assert output.endswith("refused\n")


def test_apt_really_adds_a_missing_program_and_having_no_installer_is_explained(run):
    script = """
        PATH=/absent /bin/sh /lcode-build/install.sh jq 2>&1 || echo refused
        dpkg --remove jq >&2; sh /lcode-build/tools.sh >&2; jq -n 1+1
    """
    options = {"user": "0", "read_only": False, "network_mode": "bridge"}
    output = run(copy_scripts("/lcode-build") + script, **options)
    assert output == "The image lacks jq, and has no apt-get, apk or dnf to install with.\nrefused\n2\n"


def test_an_old_python_is_named_and_the_failed_build_leaves_only_the_users_image(engine, make_image):
    name = make_image({**PROGRAMS, "python3": "echo Python 3.6.8; exit 1"})
    nameless = engine.images.get(name).id
    engine.api.tag(other := make_image({}), *name.split(":"))
    with pytest.raises(EngineError, match=r"needs Python 3\.8 or later.*Python 3\.6\.8"):
        ensure_image(engine.api, nameless, print)
    assert {image["Id"] for image in make_image.images()} == {nameless, engine.images.get(other).id}
    assert not make_image.containers()


@pytest.mark.parametrize(
    ("installer", "proxy", "host_network"), [("apk", "127.0.0.1", True), ("dnf", "proxy.example.org", False)]
)
def test_what_an_image_lacks_is_added_once_through_the_proxy_whose_password_is_neither_kept_nor_shown(
    engine, make_image, monkeypatch, tmp_path, installer, proxy, host_network
):
    """One build serves for all of this, since each takes seconds."""
    for variable in PROXIES:
        monkeypatch.delenv(variable)
    (tmp_path / "ca.pem").write_bytes(CERTIFICATE)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:hunter2@{proxy}:3128")
    monkeypatch.setenv("no_proxy", "localhost")
    script = f'echo "asked: $*"; echo "$https_proxy"; cat "$SSL_CERT_FILE"; sleep 0.5; {INSTALL_JQ}'
    in_the_way = ['ENTRYPOINT ["/absent"]', "USER nobody-here", *["ONBUILD COPY absent /"] * host_network]
    name = make_image({**NO_JQ, installer: script}, *in_the_way, "ENV KEPT=yes")
    log, networks = [], set()

    def progress(line):
        log.append(line)
        networks.update(container["HostConfig"]["NetworkMode"] for container in make_image.containers())

    assert not ready_image(engine.api, name)
    with ThreadPoolExecutor() as pool:
        [image] = set(pool.map(lambda _: ensure_image(engine.api, name, progress), range(2)))
    assert sum(line.startswith("Successfully tagged") for line in log) == 1
    assert [line for line in log if line.startswith("asked:") and line.endswith(" jq") and "git" not in line]
    assert engine.containers.run(image, ["-c", "jq; echo $KEPT"], entrypoint="sh", remove=True) == b"yes\n"

    assert {f"http://***@{proxy}:3128", "ZXhhbXBsZQ=="} <= set(log)
    assert ("host" in networks) == host_network
    assert b"hunter2" not in b"".join(engine.api.get_image(image)) + str(log).encode()
    assert "SSL_CERT_FILE" not in str(engine.api.inspect_image(image))

    assert ready_image(engine.api, name)
    for same in [name, engine.images.get(name).id]:
        assert ensure_image(engine.api, same, pytest.fail) == image
    engine.api.tag(make_image(NO_JQ), *name.split(":"))
    assert not ready_image(engine.api, name), "a name that moves is checked again"


def test_a_killed_build_leaves_no_container(make_image):
    name = make_image({**NO_JQ, "apk": "echo installing; sleep 100"})
    code = (
        "import docker; from lcode_box.box.images import ensure_image;"
        f"ensure_image(docker.from_env().api, {name!r}, print)"
    )
    with subprocess.Popen([sys.executable, "-uc", code], stdout=subprocess.PIPE, text=True) as process:
        assert "installing\n" in process.stdout
        assert make_image.containers()
        process.kill()
    deadline = time.monotonic() + 20
    while make_image.containers():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.usefixtures("default_image")  # Or its time would run out while that is built.
def test_an_absent_image_is_pulled_and_an_unknown_one_is_explained(engine, registry):
    with pytest.raises(EngineError, match=r"(?s)/unknown is not on this machine.*docker login"):
        ensure_image(engine.api, f"{registry}/unknown", print)
    with pytest.raises(EngineError, match=r"(?s)cannot be used as a box.*Add /bin/sh"):
        ensure_image(engine.api, f"{registry}/empty", print)
    engine.api.remove_image(f"{registry}/empty")


@pytest.mark.parametrize("name", ["", "a b", "a\nRUN true", "a/../b", "$BASE", "--help"])
def test_what_is_not_an_image_name_is_refused(engine, name):
    with pytest.raises(EngineError, match="is not an image name"):
        ensure_image(engine.api, name, pytest.fail)


@pytest.mark.parametrize("event", [{"errorDetail": {"message": "it broke"}}, {"error": "it broke"}])
def test_a_failed_step_is_seen_in_either_field(engine, event):
    with pytest.raises(StepFailed, match="it broke"):
        Build(engine.api, print).follow([event])


def test_a_lost_engine_is_an_engine_error():
    with socket.socket() as nobody_listens:
        nobody_listens.bind(("127.0.0.1", 0))
        api = docker.APIClient(f"tcp://127.0.0.1:{nobody_listens.getsockname()[1]}", version="1.41")
        with api, pytest.raises(EngineError, match="Check that `docker images` works"):
            ensure_image(api, None, pytest.fail)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"])
def test_the_bundle_holds_the_named_certificates_and_no_key(monkeypatch, tmp_path, variable):
    for name in ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"]:
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    assert host_bundle().count(b"BEGIN CERTIFICATE") > 2, "a setting that names no file leaves the system's"
    key = CERTIFICATE.replace(b"CERTIFICATE", b"PRIVATE KEY")
    (tmp_path / "ca.pem").write_bytes(b"-----BEGIN CERTIFICATE-----\n" + key + CERTIFICATE + key + CERTIFICATE)
    monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    assert host_bundle() == CERTIFICATE * 2
