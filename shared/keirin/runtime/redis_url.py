"""The URL of a Redis, spelled so that kombu and redis-py read it alike, and a check that it answers."""

from urllib.parse import parse_qsl, urlencode

from keirin.errors import InputError

_VERIFYING = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}


def normalised(url: str) -> str:
    """Unless it is told to, kombu verifies no certificate, and would give the password to any server."""
    if not url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise InputError("KEIRIN_BROKER_URL must be a Redis URL, such as redis://127.0.0.1:6379/0.")
    if not url.startswith("rediss://"):
        return url
    place, _, query = url.partition("?")
    options = _VERIFYING | dict(parse_qsl(query))
    options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("cert_")
    if options["ssl_cert_reqs"] not in ("required", "optional", "none"):
        raise InputError("KEIRIN_BROKER_URL: ssl_cert_reqs must be required, optional or none.")
    return f"{place}?{urlencode(options)}"


def check(url: str) -> None:
    import redis

    url = normalised(url).replace("redis+socket://", "unix://")
    try:
        with redis.Redis.from_url(url, socket_timeout=3) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise InputError(f"KEIRIN_BROKER_URL: cannot use that Redis: {error}") from None
