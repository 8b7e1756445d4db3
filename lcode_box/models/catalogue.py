"""The models that suit an agent, and which of them, with how much context, fits a machine's memory."""

from msgspec import Struct

DEFAULT_CONTEXT = 32768
_WORKING_BYTES = 10**9
_SHARE_OF_RAM = 0.6
"""The rest is for the box and the user's own programs."""


class Memory(Struct, frozen=True):
    ram: int
    gpu: int = 0

    def __str__(self) -> str:
        return f"{(self.gpu or self.ram) / 2**30:.0f} GiB of {'GPU memory' if self.gpu else 'memory'}"

    @property
    def ordinary(self) -> int:
        return int(self.ram * _SHARE_OF_RAM)


class Entry(Struct, frozen=True):
    name: str
    gigabytes: float
    """Of its weights."""
    cache: int
    """KiB per token of context."""

    def fits(self, room: int, context: int = DEFAULT_CONTEXT) -> bool:
        return self.gigabytes * 1e9 + self.cache * 1024 * context + _WORKING_BYTES <= room


CATALOGUE = (
    Entry("qwen3.6:35b-a3b-coding", 22.6, 22),
    Entry("gpt-oss:20b", 13.8, 24),
    Entry("qwen3.5:9b", 6.6, 32),
    Entry("qwen3.5:4b", 3.4, 32),
)
"""Best first."""
FALLBACK = Entry("hf.co/HuggingFaceTB/SmolLM3-3B", 1.9, 72)
"""For where Ollama's library does not answer."""


def best_fit(memory: Memory | None) -> Entry:
    """The best that fits the GPU, else the best that fits in ordinary memory, else the smallest."""
    rooms = (memory.gpu, memory.ordinary) if memory else ()
    return next((entry for room in rooms for entry in CATALOGUE if entry.fits(room)), CATALOGUE[-1])


def entry_of(name: str) -> Entry | None:
    return next((entry for entry in (*CATALOGUE, FALLBACK) if entry.name == name.removesuffix(":latest")), None)


def fitting_context(entry: Entry, memory: Memory) -> int:
    """A CPU gets no more than the default, since it reads a long prompt too slowly."""
    choices = [(memory.gpu, size) for size in (65536, 32768, 16384)]
    choices += [(memory.gpu + memory.ordinary, size) for size in (32768, 16384)]
    return next((size for room, size in choices if entry.fits(room, size)), 8192)
