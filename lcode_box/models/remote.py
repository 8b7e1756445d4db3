"""A `Connection` by httpx, for wherever a proxy or a certificate may be involved."""

import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import cache

import httpx

from lcode_box.errors import ModelError
from lcode_box.models.address import Address
from lcode_box.models.connection import Broken, NotConnected, Request, Response


class Remote:
    def __init__(self, address: Address, headers: Mapping[str, str]) -> None:
        try:
            # An empty context trusts nobody, and spares plain HTTP the loading of certificates.
            secure = address.url.startswith("https:")
            self._client = httpx.AsyncClient(
                base_url=address.url,
                headers=headers,
                verify=httpx.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                trust_env=not address.loopback,
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            # The error's own text may quote a proxy's password.
            raise ModelError(
                f"Cannot set up a connection to {address.url} ({type(error).__name__}). Check that address, "
                "SSL_CERT_FILE and the proxy variables. A SOCKS proxy needs `pip install socksio`."
            ) from None
        self._url_of = cache(lambda path: self._client.build_request("GET", path).url)
        """Parsing it anew would be a tenth of a request's time."""

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator[Response]:
        timeout = httpx.Timeout(request.silence_seconds, connect=request.connect_seconds)
        url = self._url_of(request.path)
        with _translated():
            async with self._client.stream(request.method, url, content=request.body, timeout=timeout) as got:
                yield Response(got.status_code, _body(got))

    async def aclose(self) -> None:
        await self._client.aclose()


async def _body(response: httpx.Response) -> AsyncIterator[bytes]:
    with _translated():
        async for data in response.aiter_raw():
            yield data


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        raise NotConnected(str(error)) from error
    except httpx.TimeoutException as error:
        raise TimeoutError from error
    except (httpx.HTTPError, ssl.SSLError) as error:
        raise Broken(str(error)) from error
