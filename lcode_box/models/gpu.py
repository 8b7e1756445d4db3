"""Which GPU this machine has, and what keeps a model off it. Reads the kernel's files and starts no program."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    import docker

Vendor = Literal["nvidia", "amd"]

TOOLKIT = (
    "Install the NVIDIA Container Toolkit, run `sudo nvidia-ctk runtime configure --runtime=docker`, restart Docker, "
    "and run `lcode-box down`."
)
_NVIDIA_PCI, _DISPLAY_CLASS = "0x10de", "0x03"


class Gpu(Struct, frozen=True):
    vendor: Vendor | None
    """Whose devices to ask the engine for."""
    description: str
    mend: str | None = None
    """Set if there is a GPU that a container cannot use as things stand."""

    @property
    def present(self) -> bool:
        return bool(self.vendor or self.mend)


def find_gpu(api: "docker.APIClient | None", root: Path = Path("/"), platform: str = sys.platform) -> Gpu:
    """Without `api`, the engine's side is not checked."""
    if platform == "darwin":
        return Gpu(
            None,
            "On macOS no container can use the GPU",
            "Only Ollama's own app reaches it: run `lcode-box down` and start that app, which lcode-box then uses.",
        )
    # The second is where WSL 2 puts the Windows driver.
    if (root / "proc/driver/nvidia/version").exists() or (root / "usr/lib/wsl/lib/libcuda.so.1").exists():
        if api and "nvidia" not in (api.info().get("Runtimes") or ()):
            return Gpu("nvidia", "An NVIDIA GPU, but Docker lists no nvidia runtime", TOOLKIT)
        return Gpu("nvidia", "An NVIDIA GPU")
    if _has_nvidia_card(root):
        return Gpu(None, "An NVIDIA GPU without NVIDIA's driver", "Install the driver, and run `lcode-box down`.")
    if (root / "sys/class/kfd/kfd").exists():
        return Gpu("amd", "An AMD GPU")
    return Gpu(None, "No NVIDIA or AMD GPU, so models run on the CPU")


def misplaced(gpu: Gpu, placement: str | None) -> str | None:
    """What to tell a user who has a GPU, if the loaded model is not wholly on it."""
    if placement in (None, "GPU") or not gpu.present:
        return None
    if placement != "CPU":
        return f"The model does not fit in the GPU's memory ({placement}). Lower --context, or pick a smaller with -m."
    if gpu.mend:
        return f"The model runs on the CPU. {gpu.description}. {gpu.mend}"
    unsupported = " A card that ROCm does not list needs HSA_OVERRIDE_GFX_VERSION." if gpu.vendor == "amd" else ""
    return (
        f"The model runs on the CPU. {gpu.description} is here, but Ollama started without it or has lost it. "
        f"Run `lcode-box down` and `lcode-box up`; with compose, add `-f compose.{gpu.vendor}.yaml`.{unsupported} "
        "Ollama's log says what it found."
    )


def _has_nvidia_card(root: Path) -> bool:
    for device in root.glob("sys/bus/pci/devices/*"):
        with suppress(OSError):
            vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
            if vendor.startswith(_NVIDIA_PCI) and kind.startswith(_DISPLAY_CLASS):
                return True
    return False
