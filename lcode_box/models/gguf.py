"""Rewrites the safetensors of a SmolLM model as GGUF, since Ollama runs SmolLM3 but cannot import it.

GGUF holds bfloat16 too, so the weights are only copied, as a stream. Ollama quantizes them afterwards, if it can.
"""

import json
import struct
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

from msgspec import Struct

_SPLITTERS = {("smollm3", 128256): "smaug-bpe", ("llama", 49152): "smollm"}
"""llama.cpp's name for the way text is split before it is tokenized, by architecture and size of vocabulary."""
_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}
_SETTINGS = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "vocab_size": "vocab_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
}
_CODES = {int: 4, float: 6, bool: 7, str: 8, list: 9}
_SIGNED = 5
_F32, _BF16 = 0, 30
_NORMAL, _CONTROL, _USER_DEFINED = 1, 3, 4
_ALIGNMENT = 32
_PIECE = 1 << 20


class _Tensor(Struct, frozen=True):
    name: str
    shape: list[int]
    file: Path
    offset: int

    @property
    def is_vector(self) -> bool:
        """Those have to be float32."""
        return len(self.shape) == 1

    @property
    def size(self) -> int:
        return prod(self.shape) * (4 if self.is_vector else 2)


def is_smollm(folder: Path) -> bool:
    config = _json(folder / "config.json")
    return _family(config) in _SPLITTERS and "bfloat16" in (config.get("torch_dtype"), config.get("dtype"))


def as_gguf(folder: Path) -> Iterator[bytes]:
    config = _json(folder / "config.json")
    head = config["hidden_size"] // config["num_attention_heads"]
    tensors = [tensor for file in sorted(folder.glob("*.safetensors")) for tensor in _tensors(file)]
    facts = _facts(config, head) | _vocabulary(config, _json(folder / "tokenizer.json"))
    header = bytearray(struct.pack("<4sIQQ", b"GGUF", 3, len(tensors), len(facts)))
    for key, value in facts.items():
        header += _encoded(key) + struct.pack("<I", _CODES[type(value)]) + _encoded(value)
    offset = 0
    for tensor in tensors:
        rank, kind = len(tensor.shape), _F32 if tensor.is_vector else _BF16
        header += _encoded(tensor.name) + struct.pack(f"<I{rank}QIQ", rank, *tensor.shape[::-1], kind, offset)
        offset += tensor.size + -tensor.size % _ALIGNMENT
    yield bytes(header) + bytes(-len(header) % _ALIGNMENT)
    for tensor in tensors:
        yield from _weights(tensor, head)
        yield bytes(-tensor.size % _ALIGNMENT)


def _json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def _family(config: dict[str, Any]) -> tuple[Any, Any]:
    return config.get("model_type"), config.get("vocab_size")


def _facts(config: dict[str, Any], head: int) -> dict[str, Any]:
    own = {key: config[source] for key, source in _SETTINGS.items()}
    own |= {"rope.freq_base": float(config["rope_theta"]), "rope.dimension_count": head}
    # Type 1, float16, is what Ollama agrees to quantize. It goes by each tensor's own type when it does.
    general = {"general.architecture": config["model_type"], "general.file_type": 1}
    return general | {f"{config['model_type']}.{key}": value for key, value in own.items()}


def _vocabulary(config: dict[str, Any], tokenizer: dict[str, Any]) -> dict[str, Any]:
    tokens, kinds = [""] * config["vocab_size"], [_NORMAL] * config["vocab_size"]
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = text
    for added in tokenizer["added_tokens"]:  # A control token is never printed, and the mark of a call must be.
        tokens[added["id"]], kinds[added["id"]] = added["content"], _CONTROL if added["special"] else _USER_DEFINED
    facts = {
        "model": "gpt2",
        "pre": _SPLITTERS[_family(config)],
        "tokens": tokens,
        "token_type": kinds,
        "merges": [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]],
        "eos_token_id": config["eos_token_id"],
        "add_bos_token": False,
    }
    return {f"tokenizer.ggml.{key}": value for key, value in facts.items()}


def _encoded(value: Any) -> bytes:
    match value:
        case str():
            return struct.pack("<Q", len(value.encode())) + value.encode()
        case list():
            kind = _CODES[str] if isinstance(value[0], str) else _SIGNED
            return struct.pack("<IQ", kind, len(value)) + b"".join(map(_encoded, value))
    return struct.pack("<?" if isinstance(value, bool) else "<I" if isinstance(value, int) else "<f", value)


def _tensors(file: Path) -> Iterator[_Tensor]:
    with file.open("rb") as content:
        length = min(int.from_bytes(content.read(8), "little"), file.stat().st_size)
        table = json.loads(content.read(length))
    table.pop("__metadata__", None)
    for name, about in table.items():
        if about["dtype"] != "BF16" or 8 + length + about["data_offsets"][1] > file.stat().st_size:
            raise ValueError(f"{name} is cut short, or is not bfloat16")
        for theirs, ours in _NAMES.items():
            name = name.replace(theirs, ours)
        yield _Tensor(name, about["shape"], file, 8 + length + about["data_offsets"][0])


def _weights(tensor: _Tensor, head: int) -> Iterator[bytes]:
    with tensor.file.open("rb") as content:
        content.seek(tensor.offset)
        if tensor.is_vector:  # A bfloat16 is the upper half of a float32.
            yield b"".join(b"\0\0" + content.read(2) for _ in range(tensor.shape[0]))
        elif tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
            # Transformers rotates a row with the one half a head further on, and llama.cpp with the next one.
            for _ in range(tensor.shape[0] // head):
                rows = [content.read(2 * tensor.shape[1]) for _ in range(head)]
                yield b"".join(rows[number] + rows[number + head // 2] for number in range(head // 2))
        else:
            for done in range(0, tensor.size, _PIECE):
                yield content.read(min(_PIECE, tensor.size - done))
