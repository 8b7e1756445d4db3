"""Reads the text of OLLAMA_HOST as Ollama's own command line does."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import unquote

from msgspec import Struct

from lcode_box.errors import ModelError

_PORTS = {"": 11434, "http": 80, "https": 443}
_PARTS = re.compile(r"(?:(?P<scheme>\w+)://)?(?:(?P<login>.*)@)?(?P<place>[^/]*)(?P<path>.*)", re.DOTALL)


class Address(Struct, frozen=True):
    url: str
    """Has no credentials, so it may be shown."""
    loopback: bool
    login: tuple[str, str] | None = None

    def __repr__(self) -> str:
        return f"Address({self.url!r})"


def parse_host(text: str | None) -> Address:
    text = (text or "").strip().strip("\"'").strip()
    parts = _PARTS.fullmatch("https://ollama.com" if text == "ollama.com" else text)
    assert parts
    scheme, place, path = (parts["scheme"] or "").lower(), parts["place"], parts["path"].rstrip("/")

    host, port = place, ""
    if ":" in place and not _ip(place):
        host, _, port = place.rpartition(":")
    ip = _ip(host or "127.0.0.1")
    if scheme not in _PORTS or not (ip or re.fullmatch(r"[\w.-]+", host)) or re.search(r"[\s?#]", path):
        raise ModelError(
            "The address of Ollama is not valid. Set OLLAMA_HOST, or `ollama_host` in the config, "
            "to a host, host:port, or an http or https URL."
        )
    if ip:
        if ip.is_unspecified:
            ip = ip_address("127.0.0.1" if ip.version == 4 else "::1")
        host = str(ip) if ip.version == 4 else f"[{ip}]"
    number = int(port) if re.fullmatch("[0-9]{1,5}", port) and int(port) < 2**16 else _PORTS[scheme]
    user, _, password = (parts["login"] or "").partition(":")
    return Address(
        f"{scheme or 'http'}://{host}:{number}{path}",
        loopback=ip.is_loopback if ip else host.lower().rstrip(".").rpartition(".")[2] == "localhost",
        login=(unquote(user), unquote(password)) if parts["login"] else None,
    )


def sendable(key: str | None, variable: str) -> str:
    """A key for an HTTP header. The error that httpx has for a faulty one would quote it."""
    if not re.fullmatch("[ -~]*", key := (key or "").strip()):
        raise ModelError(f"{variable} holds a character that HTTP cannot send. Copy the key again.")
    return key


def _ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host.strip("[]"))
    except ValueError:
        return None
