"""One HTTP exchange. With many in flight, aiohttp takes far less CPU than OpenAI's SDK."""

import ssl
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode, urlsplit

import aiohttp
from yarl import URL

from mmbench.errors import InputError
from mmbench.models.openai.credentials import Credentials
from mmbench.models.openai.errors import ServerDownError, UnreachableError

CONNECT_TIMEOUT = 5.0
IDLE_SECONDS = 4.0  # vLLM and other uvicorn servers hang up after 5
_HEADERS = {"accept": "application/json", "content-type": "application/json"}
_NOT_CONNECTED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    ValueError,  # a host name that cannot be spelled
)


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: Mapping[str, str]  # names are case-insensitive
    content: bytes
    whole: bool  # if not, `content` is the start of a body that is too large

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")


class Transport:
    """The HTTP connections to one server. They belong to the event loop of the first call."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._proxy = _proxy_for(credentials.origin)
        self._tls = _trusted_certificates() if credentials.origin.startswith("https:") else True

    async def post(self, path: str, body: bytes, max_bytes: int) -> HttpResponse:
        try:
            async with self._session.post(
                self._url(path),
                data=body,
                proxy=self._proxy,
                allow_redirects=False,  # a key header would follow to any host
            ) as response:
                content = bytearray()
                while len(content) <= max_bytes and (part := await response.content.readany()):
                    content += part
                whole = len(content) <= max_bytes
                return HttpResponse(response.status, response.headers, bytes(content), whole)
        except aiohttp.ClientHttpProxyError as error:  # its text can hold the proxy's password
            cause = f"the proxy answered HTTP {error.status}"
            raise UnreachableError(f"cannot connect ({cause})") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            cause = self._credentials.quote(str(error) or type(error).__name__)
            if isinstance(error, _NOT_CONNECTED):
                raise UnreachableError(f"cannot connect ({cause})") from None
            raise ServerDownError(f"the connection dropped ({cause})") from None

    async def aclose(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

    def _url(self, path: str) -> URL:
        url = URL(self._credentials.url.rstrip("/") + path)
        query = urlencode(self._credentials.query)  # in a spelling that `Credentials.quote` knows
        return URL(f"{url}?{query}", encoded=True) if query else url

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        own = {name.lower(): value for name, value in self._credentials.headers.items()}
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS, ssl=self._tls),
            headers=_HEADERS | {"user-agent": "mmbench"} | own,
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_TIMEOUT),
            cookie_jar=aiohttp.DummyCookieJar(),
        )


def _proxy_for(origin: str) -> str | None:
    """The environment's proxy. aiohttp's `trust_env` would also send passwords in ~/.netrc."""
    url, proxies = urlsplit(origin), urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(url.netloc):
        return None
    if proxy.startswith("socks"):
        raise InputError(
            f"a SOCKS proxy is set; name an HTTP one, or add {url.hostname} to NO_PROXY"
        )
    return proxy if "://" in proxy else f"http://{proxy}"


def _trusted_certificates() -> ssl.SSLContext:
    """The certificates that downloads trust. On macOS, Python's default may trust none."""
    import httpx2

    return httpx2.create_ssl_context()
