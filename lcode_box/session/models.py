"""Which model, on which server, the flags and settings ask for. The client is imported only once it is needed."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lcode_box.config.project import Options
from lcode_box.config.schema import Config
from lcode_box.errors import ConfigError

if TYPE_CHECKING:
    from lcode_box.models.choice import Wishes


def wishes(options: Options, config: Config, earlier: Mapping[str, Any]) -> "Wishes":
    """Flags come first, then what a resumed session used, then the environment, then config.toml."""
    from lcode_box.models.choice import Wishes

    base_url = options.base_url or config.base_url
    if earlier.get("openai") and not (base_url or options.model):
        raise ConfigError("That session used an OpenAI-style server. Give --base-url again, or -m for one in Ollama.")
    return Wishes(
        options.model or earlier.get("model") or os.environ.get("LCODE_BOX_MODEL") or config.model,
        options.context or earlier.get("context") or config.context,
        os.environ.get("OLLAMA_HOST") or config.ollama_host,
        base_url,
        os.environ.get("LCODE_BOX_API_KEY"),
        config.think,
        config.keep_alive,
        options.pull,
    )
