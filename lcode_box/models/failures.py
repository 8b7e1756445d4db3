"""The ways in which a request to Ollama fails, each with the user's next step."""

import re

from lcode_box.errors import ModelError

UNREADABLE = "Your tool call could not be read, so nothing ran. Send it again, complete and well-formed."
CHECK_ADDRESS = "Check OLLAMA_HOST, or `ollama_host` in the config."

# Anchored, because these messages go on to quote the model, which may have written anything.
_PARSER = re.compile(
    r"(unexpected )?EOF$|.{0,30}?(tool.?call|XML syntax|expected element|failed to parse|function name"
    r"|invalid character|unexpected end of JSON)",
    re.IGNORECASE,
)
# Go's "context canceled" and "context deadline exceeded" are about something else.
_CONTEXT = re.compile(r"context(?! canceled| deadline)", re.IGNORECASE)


class ContextOverflow(ModelError):
    """The conversation does not fit in the context window."""


class Transient(ModelError):
    """The same request may well succeed in a moment."""


class Unreachable(Transient):
    """Nothing takes the connection."""


class Unusable(ModelError):
    """The reply was ended for a fault of the model's, which it can be told of."""


class Repeating(Unusable):
    """The model was stuck in a repetition."""


class UnreadableCall(Unusable):
    """The server's parser rejected a call that the model wrote."""


class UnknownModel(ModelError):
    """The server lacks the model."""


class MissingModel(ModelError):
    """There is no model to use until one is downloaded."""


def not_ollama(url: str, answer: str) -> ModelError:
    return ModelError(f"The server at {url} does not answer as Ollama does ({answer}). {CHECK_ADDRESS}")


def refusal(url: str, status: int, error: str | None) -> ModelError:
    """What a status and the `error` in its body mean. The status is 200 for an error in mid-stream."""
    text = " ".join((error or "")[:300].split())
    said = f"Ollama at {url} answered: {text or f'HTTP {status}'}."
    if status in (200, 500) and _PARSER.match(text):
        return UnreadableCall(text)
    if text.startswith("prediction aborted, token repeat limit"):
        return Repeating(text)
    if _CONTEXT.search(text) and (status in (400, 413) or "exceed" in text):
        return ContextOverflow(text)
    if status == 404 and re.match("model .*not found", text):
        return UnknownModel(f"{said} Get it with `ollama pull`.")
    if status in (401, 403):
        return ModelError(
            f"{said} Check the credentials in its address, or run `ollama signin` for a cloud model. "
            "An Ollama that is bound to loopback also refuses most host names: use its IP address."
        )
    if re.search("memory|alloc", text):
        return ModelError(f"{said} Lower --context, or pick a smaller model with -m.")
    if status in (200, 429, 500, 502, 503, 504):
        return Transient(f"{said} Its log may say why.")
    if error is None or status == 404:
        return not_ollama(url, f"HTTP {status}")
    return ModelError(f"{said} Check the model settings in the config, or update Ollama.")
