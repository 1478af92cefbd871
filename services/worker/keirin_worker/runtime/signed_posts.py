"""Sends JSON with the headers and the signature of Standard Webhooks (standardwebhooks.com)."""

import asyncio
import base64
import hmac
import ssl
import time
from collections.abc import Sequence
from dataclasses import dataclass

import httpx

from keirin.errors import quoted

SECONDS_TO_ANSWER = 10.0


@dataclass(frozen=True, kw_only=True)
class Post:
    id: str  # the same in every attempt
    url: str
    body: bytes
    secret: bytes


def send_all(posts: Sequence[Post]) -> list[str | None]:
    """Side by side. For each, why it failed, or None."""

    async def gathered() -> list[str | None]:
        # Neither a proxy nor a .netrc of this machine's has any part in a user's request.
        trusted = ssl.create_default_context()
        async with httpx.AsyncClient(trust_env=False, verify=trusted, follow_redirects=False, timeout=None) as http:
            return await asyncio.gather(*(_send(http, post) for post in posts))

    return asyncio.run(gathered())


async def _send(http: httpx.AsyncClient, post: Post) -> str | None:
    try:
        # One limit for the whole, which a receiver that drips its answer cannot stretch. The body is never read.
        async with (
            asyncio.timeout(SECONDS_TO_ANSWER),
            http.stream("POST", post.url, content=post.body, headers=_headers(post)) as response,
        ):
            note = ", and no redirect is followed" if response.is_redirect else ""
            return None if response.is_success else f"The receiver answered {response.status_code}{note}."
    except TimeoutError:
        return f"The receiver did not answer within {SECONDS_TO_ANSWER:g} seconds."
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        return f"The receiver cannot be reached: {quoted(str(error) or type(error).__name__, longest=200)}."


def _headers(post: Post) -> dict[str, str]:
    now = str(int(time.time()))
    signature = hmac.digest(post.secret, f"{post.id}.{now}.".encode() + post.body, "sha256")
    return {
        "Content-Type": "application/json",
        "webhook-id": post.id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
