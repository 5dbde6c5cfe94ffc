"""An RFC 3161 client that honours the proxy and CA environment variables."""

import ssl
from typing import Any

import aiohttp
from pyhanko.sign.timestamps import HTTPTimeStamper, TimeStamper, TimestampRequestError

from tailcert.errors import Problem, Refusal

_TIMEOUT_SECONDS = 20


class TimestampClient(TimeStamper):
    def __init__(self, url: str) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise Refusal(Problem("invalid", "The timestamp authority is not an http or https URL."))
        super().__init__()  # type: ignore[no-untyped-call]
        self._url = url

    async def async_request_tsa_response(self, req: Any) -> Any:
        # pyHanko's default session ignores the proxy variables and SSL_CERT_FILE.
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context())
        async with aiohttp.ClientSession(connector=connector, trust_env=True) as session:
            client = HTTPTimeStamper(self._url, timeout=_TIMEOUT_SECONDS, session=session)
            try:
                return await client.async_request_tsa_response(req)
            except (TimestampRequestError, TimeoutError) as error:
                cause = error if isinstance(error, TimeoutError) else error.__cause__ or error
                raise TimestampRequestError(_describe_error(cause)) from None


def _describe_error(error: BaseException) -> str:
    """Describe a request failure without its URL, which may contain a password."""
    if isinstance(error, aiohttp.ContentTypeError):
        return error.message
    if isinstance(error, aiohttp.ClientResponseError):
        source = " from the proxy" * isinstance(error, aiohttp.ClientHttpProxyError)
        return f"HTTP {error.status} {error.message}{source}"
    if isinstance(error, aiohttp.InvalidURL):
        return "the URL of the authority or the proxy is malformed"
    if isinstance(error, TimeoutError):
        return f"timeout after {_TIMEOUT_SECONDS} seconds"
    return str(error)
