"""The environment variables that a user's code gets: those of its worker, less the stack's credentials."""

import os
from urllib.parse import unquote, urlsplit

from keirin.settings import Settings

_OF_THE_STORES = ("AWS_", "CELERY_", "FLOWER_", "PG", "POSTGRES", "REDIS")
_SHORTEST_SECRET = 8  # a shorter one could be part of anything


def for_own_machine() -> dict[str, str]:
    """A private stack uses no database server and no S3, so any such credentials are the user's own."""
    return {name: value for name, value in os.environ.items() if not name.startswith("KEIRIN_")}


def for_server(settings: Settings) -> dict[str, str]:
    """A variable of any name goes too if it holds one of the stack's secrets."""
    urls = [url for url in (settings.database_url, settings.broker_url) if url]
    passwords = [password for url in urls if (password := urlsplit(url).password)]
    others = [settings.token, settings.flower_password, settings.webhook_key]
    others += map(os.environ.get, ("AWS_SECRET_ACCESS_KEY", "PGPASSWORD"))
    secrets = {*urls, *passwords, *map(unquote, passwords), *filter(None, others)}
    return {
        name: value
        for name, value in for_own_machine().items()
        if not name.startswith(_OF_THE_STORES) and value not in secrets
        if not any(secret in value for secret in secrets if len(secret) >= _SHORTEST_SECRET)
    }
