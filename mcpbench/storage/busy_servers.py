"""Retrying requests to a busy web server, and reporting a lasting failure as temporary and not as bad input."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from mcpbench.errors import RunError

if TYPE_CHECKING:
    from aiohttp import ClientRequest, ClientResponse

TEMPORARY_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
RETRY_DELAYS = (0.5, 2.0, 8.0)  # in seconds, unless the server asks for another wait
LONGEST_DELAY = 60


async def retry_when_busy(
    request: "ClientRequest", send: Callable[["ClientRequest"], Awaitable["ClientResponse"]]
) -> "ClientResponse":
    """Send a request again after a temporary status. This is an aiohttp middleware, so it covers every request."""
    for delay in RETRY_DELAYS:
        response = await send(request)
        if response.status not in TEMPORARY_STATUSES:
            return response
        retry_after = response.headers.get("Retry-After", "")
        response.release()
        await asyncio.sleep(min(int(retry_after), LONGEST_DELAY) if retry_after.isdecimal() else delay)
    return await send(request)


def raise_if_temporary(error: BaseException, url: str) -> None:
    """Raise RunError, which a schedule retries, if a web server's failure may be temporary.

    fsspec reports every failure to describe a web file as FileNotFoundError, with the real one as its cause.
    """
    cause = error.__cause__ if isinstance(error, FileNotFoundError) else error
    if cause is None:
        return
    import aiohttp  # it takes a while to load

    if isinstance(cause, aiohttp.ClientResponseError) and cause.status in TEMPORARY_STATUSES:
        raise RunError(f"The server of {url} is busy or down (HTTP status {cause.status}). Try again later.") from None
    broken = aiohttp.ClientConnectionError | aiohttp.ClientPayloadError | TimeoutError
    if isinstance(cause, broken) and not isinstance(cause, aiohttp.ClientSSLError):
        raise RunError(f"The connection to {url} failed ({type(cause).__name__}). Try again later.") from None
