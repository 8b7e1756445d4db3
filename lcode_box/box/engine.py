"""The Docker engine, through its SDK. Every call here blocks."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import docker
from docker.context import ContextAPI
from docker.context.config import get_current_context_name
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException, NotFound
from docker.utils import kwargs_from_env

from lcode_box.box.launch import LABEL, Launch, is_remote
from lcode_box.errors import EngineError, EngineUnreachable

if TYPE_CHECKING:
    from lcode_box.box.tunnel import Tunnel

_OLDEST_API = "1.41"
_CPU_PERIOD = 100_000
_SELINUX = "/sys/fs/selinux"


def engine_address() -> str:
    if address := os.environ.get("DOCKER_HOST"):
        return address
    # Left to itself, the SDK takes a mistyped context for the default one.
    name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
    try:
        context = ContextAPI.get_context(name)
    except Exception as error:  # The SDK raises a bare one for a damaged file.
        raise EngineError(f"Cannot read the Docker context {name!r}: {error}. Make it anew.") from error
    if context is None:
        raise EngineError(f"There is no Docker context {name!r}. `docker context ls` lists them.")
    return str(context.Host).replace("http+unix://", "unix://")


class Engine:
    def __init__(self, address: str = "") -> None:
        self._address = address = address or engine_address()
        self.remote = is_remote(address)
        self._tunnel: Tunnel | None = None
        with self._explained():
            tls = (kwargs_from_env() if os.environ.get("DOCKER_HOST") else ContextAPI.kwargs_from_context()).get("tls")
            if self.remote and (tls or address.startswith("ssh:")):
                from lcode_box.box import tunnel

                self._tunnel = tunnel.Tunnel(address, None if address.startswith("ssh:") else tls)
                address = f"unix://{self._tunnel.socket}"
            # A ping names the engine's API version. The SDK would ask /version, which starts three programs.
            with _client(address, _OLDEST_API) as first:
                reply = first.get(f"{first.base_url}/_ping", timeout=30)
            if "Api-Version" not in reply.headers:
                raise EngineError(f"{self._address} is not a Docker engine. Check DOCKER_HOST.")
            self.api = _client(address, reply.headers["Api-Version"])
            # Podman labels containers wherever it can, also in a virtual machine, and so does Fedora's Docker.
            self._labels = "Libpod-Api-Version" in reply.headers or (not self.remote and os.path.isdir(_SELINUX))
            # Only an engine that the user started can be rootless, and the question costs 20 ms.
            own = os.getuid() and not self.remote and os.stat(re.sub("^unix:/*", "/", address)).st_uid == os.getuid()
            about = self.api.info() if own else {}
            self._rootless = about.get("Rootless") or "name=rootless" in (about.get("SecurityOptions") or ())
            self.limitless = bool(self._rootless) and about.get("CgroupVersion") == "1"
            """Whether it ignores the limits on memory, CPUs and processes."""

    def close(self) -> None:
        self.api.close()
        if self._tunnel:
            self._tunnel.close()

    def has_image(self, name: str) -> bool:
        with self._explained():
            return bool(self.api.images(name, quiet=True))

    def create(self, launch: Launch) -> tuple[str, socket.socket]:
        """A container that is yet to start, and its attached stream. Closing that ends a started one."""
        host_config = self.api.create_host_config(
            auto_remove=True,
            read_only=True,
            cap_drop=["ALL"],
            # An SELinux label would forbid every mounted file, and relabelling would change them.
            security_opt=["no-new-privileges", *["label=disable"] * self._labels],
            network_mode="none",
            init=False,
            group_add=[str(group) for group in os.getgroups() if not self._rootless],
            log_config={"Type": "none"},  # type: ignore[arg-type]  # The stream carries file contents.
            mem_limit=launch.limits.memory,
            memswap_limit=launch.limits.memory,
            pids_limit=launch.limits.processes,
            cpu_period=_CPU_PERIOD,
            cpu_quota=int(launch.limits.cpus * _CPU_PERIOD),
            tmpfs=launch.tmpfs,
            mounts=[docker.types.Mount(to, source, "bind", not writable) for source, to, writable in launch.binds],
        )
        with self._explained():
            container: str = self.api.create_container(
                launch.image,
                name=f"lcode-box-{os.urandom(8).hex()}",
                entrypoint=launch.argv,
                # A rootless engine maps the container's root to the user.
                user="0:0" if self._rootless else f"{os.getuid()}:{os.getgid()}",
                environment=launch.env,
                working_dir="/",
                hostname="box",
                stdin_open=True,
                volumes=list(launch.volumes),
                network_disabled=not self.remote,  # Faster, but then /etc/hosts has to be mounted.
                healthcheck={"test": ["NONE"]},
                labels={LABEL: launch.session},
                host_config=host_config,
                use_config_proxy=False,  # Or the user's proxy passwords are copied in.
            )["Id"]
            with self._removing_on_failure(container):
                for target, archive in launch.volumes.items():
                    with archive.open("rb") as content:
                        self.api.put_archive(container, target, content)
                    archive.unlink()
                streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
                attached: Any = self.api.attach_socket(container, streams)
                stream: socket.socket = attached._sock.dup()
                attached._response.close()
        return container, stream

    def start(self, container: str) -> None:
        with self._explained(), self._removing_on_failure(container):
            self.api.start(container)

    def remove(self, container: str, has_ended: bool = False) -> None:
        """Return when it is gone, or the engine is. One that `has_ended` is quicker if left to remove itself."""
        with suppress(DockerException, OSError):
            if has_ended and not self.api.wait(container, timeout=2, condition="removed").get("Error"):
                return
        with suppress(DockerException, OSError):
            try:
                self.api.remove_container(container, v=True, force=True)
            except NotFound:
                pass
            except APIError:  # It is removing itself already.
                self.api.wait(container, timeout=30, condition="removed")

    def remove_session(self, session: str) -> None:
        with self._explained():
            for container in self.api.containers(all=True, quiet=True, filters={"label": f"{LABEL}={session}"}):
                self.remove(container["Id"])

    @contextmanager
    def _removing_on_failure(self, container: str) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.remove(container)
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except APIError as error:
            hint = "Mend that and try again."
            if "source path does not exist" in str(error.explanation):
                hint = "The engine does not see this machine's files. Share the folder with it, or use a local one."
            elif "is outside of rootfs" in str(error.explanation):
                hint = "Docker Desktop's VirtioFS cannot mount a file inside a mount. Choose gRPC FUSE in its settings."
            raise EngineError(f"Docker refused to start the box: {error.explanation}. {hint}") from error
        except (DockerException, OSError) as error:
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            if isinstance(cause, PermissionError):
                raise EngineError(
                    f"You have no permission to use the Docker socket {self._address}. Join the docker group "
                    "(`sudo usermod -aG docker $USER`) and log in again."
                ) from error
            why = (self._tunnel and self._tunnel.failure) or getattr(cause, "strerror", None) or cause
            raise EngineUnreachable(
                f"Cannot reach a Docker engine at {self._address}: {why}. "
                "Start Docker, or point DOCKER_HOST at it. lcode-box runs nothing without it."
            ) from error


class _Client(docker.APIClient):
    def _set_auth_headers(self, headers: dict[str, str]) -> None:
        """A build asks every credential helper. Like `docker build`, go on if one is missing or logged out."""
        with suppress(DockerException, StoreError):
            super()._set_auth_headers(headers)  # type: ignore[misc]


def _client(address: str, version: str) -> docker.APIClient:
    client = _Client(address, version, timeout=600)
    client.trust_env = False  # No proxy, and no search of the environment for one on every request.
    return client
