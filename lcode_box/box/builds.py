"""One image build: its context, the host's proxy and CAs, its log, and clearing up after it."""

import hashlib
import io
import os
import re
import tarfile
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import docker
from docker.errors import DockerException

from lcode_box.box.certificates import host_bundle
from lcode_box.errors import EngineError

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folder inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "images" if (_PACKAGE / "images").is_dir() else _PACKAGE.parent / "images"

# The SDK lets its HTTP library's errors through, and those are OSErrors.
ENGINE_FAILURES = (DockerException, OSError)

_LABEL = "lcode-box.build"
_WORK = "/lcode-build"
# The engine keeps exactly these names out of an image's history and environment.
PROXIES = ("http_proxy", "https_proxy", "no_proxy")
_LOOPBACK = re.compile(r"(^|//|@)(localhost|127(\.\d+){3}|\[::1\])([:/]|$)")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_COLOUR = re.compile(r"\x1b\[\d*m")


class StepFailed(Exception):
    """A pull, an import or a build reported an error."""


def content_tag(files: Iterable[str], base: str) -> str:
    """The tag of the image that these files of the images folder make from `base`."""
    content = b"\0".join([base.encode(), *((FOLDER / name).read_bytes() for name in files)])
    return f"lcode-box:{hashlib.sha256(content).hexdigest()[:16]}"


def host_proxies() -> dict[str, str]:
    return {name: value for name in PROXIES if (value := os.environ.get(name) or os.environ.get(name.upper()))}


def needs_host_network(variables: Mapping[str, str]) -> bool:
    """The host's network is lent only when a proxy or an index can be reached in no other way."""
    return any(_LOOPBACK.search(value) for name, value in variables.items() if name.lower() != "no_proxy")


def archive(contents: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


class Build:
    """The steps towards one image. They share a log, and a label on every image that they make."""

    def __init__(self, api: docker.APIClient, progress: Callable[[str], None]) -> None:
        self.api = api
        self._progress = progress
        self._tail: deque[str] = deque(maxlen=15)
        self._id = os.urandom(16).hex()

    def log(self, text: str) -> None:
        for line in _CREDENTIALS.sub("***@", _COLOUR.sub("", text)).splitlines():
            if line := line.strip():
                self._tail.append(line)
                self._progress(line)

    @contextmanager
    def explaining(self, failure: str, next_step: str) -> Iterator[None]:
        """Turn a failed step into an error that holds the cause, the log's tail and the next step."""
        try:
            yield
        except (StepFailed, *ENGINE_FAILURES) as error:
            cause = _CREDENTIALS.sub("***@", str(getattr(error, "explanation", None) or error))
            tail = "".join(f"  {line[:300]}\n" for line in self._tail)
            raise EngineError(f"{failure}: {cause}\n{tail}{next_step}") from error

    def pull(self, name: str) -> None:
        self.follow(self.api.pull(name, stream=True, decode=True))

    def import_tar(self, tar: IO[bytes], tag: str | None = None, changes: Sequence[str] = ()) -> str:
        """Make an image of a root file system, and return its ID."""
        reply = self.api.import_image_from_data(tar, tag, changes=[f"LABEL {_LABEL}={self._id}", *changes])
        if not (found := re.search(r"sha256:\w{64}", reply)):
            raise StepFailed(reply.strip())
        return found[0]

    def import_output(
        self, image: str, files: tuple[str, ...], command: list[str], tag: str, changes: Sequence[str]
    ) -> None:
        """Run a command beside `files` in a container of `image`, and make an image of the tar that it prints."""
        variables = host_proxies() | {"HOME": _WORK, "SSL_CERT_FILE": f"{_WORK}/ca.pem"}
        if index := os.environ.get("PIP_INDEX_URL"):
            variables["UV_DEFAULT_INDEX"] = index
        host_config = self.api.create_host_config(
            auto_remove=True,
            log_config={"Type": "none"},  # type: ignore[arg-type]
            network_mode="host" if needs_host_network(variables) else None,
        )
        container = self.api.create_container(
            image, command, environment=variables, working_dir=_WORK, volumes=[_WORK], host_config=host_config
        )["Id"]
        try:
            self.api.put_archive(container, _WORK, _context(_read(files)))
            output = self.api.attach(container, stream=True, demux=True)
            with closing(output._response), tempfile.TemporaryFile() as tar:  # type: ignore[attr-defined]
                self.api.start(container)
                for printed, said in output:
                    tar.write(printed or b"")
                    self.log((said or b"").decode(errors="replace"))
                if not tar.tell():
                    raise StepFailed(f"{files[0]} failed")
                tar.seek(0)
                self.import_tar(tar, tag, changes)
        finally:
            with suppress(*ENGINE_FAILURES):  # Once it has ended, it removes itself.
                self.api.remove_container(container, v=True, force=True)

    def without_triggers(self, image: str) -> str:
        """A copy of the image without its ONBUILD steps, which expect another project's context."""
        container = self.api.create_container(image, entrypoint=["true"], use_config_proxy=False)
        try:
            return str(self.api.commit(container, changes=f"LABEL {_LABEL}={self._id}")["Id"])
        finally:
            self.api.remove_container(container, v=True)

    def run(self, files: tuple[str, ...], tag: str, **arguments: str) -> None:
        """Build `files`, of which the first is the Dockerfile."""
        self.run_on(_read(files), files[0], tag, **arguments)

    def run_on(self, contents: dict[str, bytes], dockerfile: str, tag: str, **arguments: str) -> None:
        for name, value in host_proxies().items():
            arguments |= {name: value, name.upper(): value}
        events = self.api.build(
            fileobj=io.BytesIO(_context(contents)),
            custom_context=True,
            dockerfile=dockerfile,
            tag=tag,
            buildargs=arguments | {"BUILD": self._id},
            network_mode="host" if needs_host_network(arguments) else None,
            nocache=True,
            rm=True,
            forcerm=True,
            decode=True,
        )
        self.follow(events)

    def clear_up(self, base: str) -> None:
        """Remove this build's images that the tagged one does not rest on. `base` is the user's, and stays."""
        unused = {"dangling": True, "label": f"{_LABEL}={self._id}"}
        # The engine refuses to remove an image that another rests on, which ends the walk.
        with suppress(*ENGINE_FAILURES):
            for last in self.api.images(quiet=True, filters=unused):
                for step in self.api.history(last):  # type: ignore[no-untyped-call]
                    if step["Tags"] or step["Id"] == base:
                        break
                    self.api.remove_image(step["Id"], noprune=True)

    def follow(self, events: Iterable[dict[str, Any]]) -> None:
        pending, layers = "", {}
        for event in events:
            if event.get("status") == "Downloading":
                layers[event.get("id")] = event["progressDetail"].get("current", 0)
                self._progress(f"Pulling the image: {sum(layers.values()) / 1e6:,.0f} MB so far")
            # `error` is the deprecated twin of `errorDetail`.
            if failure := (event.get("errorDetail") or {}).get("message") or event.get("error"):
                self.log(pending)
                raise StepFailed(failure)
            if "status" in event and not event.get("progressDetail"):
                self.log(f"{event.get('id', '')} {event['status']}")
            # Output arrives in pieces, and a password is only recognised in a whole line.
            lines, _, pending = (pending + event.get("stream", "")).rpartition("\n")
            self.log(lines)


def _read(files: Iterable[str]) -> dict[str, bytes]:
    return {name: (FOLDER / name).read_bytes() for name in files}


def _context(contents: dict[str, bytes]) -> bytes:
    return archive(contents | {"ca.pem": host_bundle()})
