"""Hosts and addresses: one spelling for each, the patterns of `web:` rules, and what counts as public."""

import ipaddress
import re
from functools import lru_cache

from msgspec import Struct

SEARCH = "search"
WEB_PORTS = (80, 443)

_ENDPOINT = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<name>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"0x[0-9a-f]*|[0-9]+")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# What `is_global` gets wrong in some releases of Python, and one cloud's host agent.
_ALSO_PRIVATE = tuple(
    map(ipaddress.ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2002::/16", "3fff::/20"))
)


@lru_cache(maxsize=256)
def parse_endpoint(text: str, default_port: int) -> tuple[str, int]:
    """Split `host[:port]`. The host comes back in lower-case ASCII, an IPv6 address without brackets."""
    found = _ENDPOINT.fullmatch(text) if len(text) < 1024 else None
    if not found:
        raise ValueError(f"{text!r} is not HOST or HOST:PORT")
    port = int(found["port"] or default_port)
    if not 0 < port < 65536:
        raise ValueError(f"{port} is not a port")
    if not found["v6"]:
        return _host_name(found["name"]), port
    address = ipaddress.IPv6Address(found["v6"])
    return str(address.ipv4_mapped or address), port


def format_endpoint(host: str, port: int | None = None) -> str:
    name = f"[{host}]" if ":" in host else host
    return name if port is None else f"{name}:{port}"


def is_public(address: str) -> bool:
    """Whether an IP address is on the internet proper. Junk is not."""
    try:
        ip = ipaddress.ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.ipv4_mapped or ip in _NAT64:
            return is_public(str(ipaddress.IPv4Address(ip.packed[-4:])))
        if ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _ALSO_PRIVATE)


class HostPattern(Struct, frozen=True):
    host: str
    """Empty for `*`."""
    below: bool
    """Whether it began with `*`."""
    port: int | None
    """None if it names no port, 0 for `:*`."""

    def allows(self, host: str, port: int) -> bool:
        named = self._is_above(host) if self.below else host == self.host
        return named and (port in WEB_PORTS if self.port is None else self.port in (0, port))

    def restricts(self, host: str, port: int) -> bool:
        named = self._is_above(host) or (host == self.host and not self.below)
        return named and self.port in (None, 0, port)

    def _is_above(self, host: str) -> bool:
        return not self.host or host.endswith("." + self.host)


@lru_cache(maxsize=4096)
def host_pattern(text: str) -> HostPattern:
    """Raises `ValueError` on junk."""
    every_port = text.endswith(":*")
    text = text.removesuffix(":*")
    anywhere = text.partition(":")[0] == "*"
    below = anywhere or text.startswith("*.")
    host, port = parse_endpoint("any" + text[1:] if anywhere else text.removeprefix("*."), 1)
    named_port = port if re.search(r":[0-9]+\Z", text) else None
    return HostPattern("" if anywhere else host, below, 0 if every_port else named_port)


def _host_name(text: str) -> str:
    name = (text if text.isascii() else text.encode("idna").decode()).lower().removesuffix(".")
    labels = name.split(".")
    if len(name) > 253 or not all(map(_LABEL.fullmatch, labels)):
        raise ValueError(f"{text!r} is not a host name")
    return _ipv4(labels) if _NUMBER.fullmatch(labels[-1]) else name


def _ipv4(labels: list[str]) -> str:
    """Resolvers also take `127.1`, `0x7f.0.0.1`, `0177.0.0.1` and `2130706433`."""
    if len(labels) <= 4 and all(map(_NUMBER.fullmatch, labels)):
        *head, last = (int(n, 16 if n.startswith("0x") else 8 if n.startswith("0") else 10) for n in labels)
        room = 4 - len(head)
        if all(n < 256 for n in head) and last < 256**room:
            return str(ipaddress.IPv4Address(bytes(head) + last.to_bytes(room)))
    raise ValueError(f"{'.'.join(labels)!r} is not an IPv4 address")
