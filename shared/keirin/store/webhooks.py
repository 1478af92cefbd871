"""Where a webhook may go, and the secret that signs it."""

import base64
import hmac
import re

from keirin.errors import InputError, quoted
from keirin.settings import Settings
from keirin.store.database import Transaction
from keirin.store.tables import JobRow, WebhookRow

# So narrow that no two parsers can find different hosts in a URL: no user, no backslash, nothing but ASCII.
_HOST = r"(?P<host>[A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(?::(?P<port>[1-9][0-9]{0,4}))?"
_URL = re.compile(rf"(?P<scheme>https?)://{_HOST}(?:[/?][!-~]*)?")
_SHORTEST_KEY = 16


def add(tx: Transaction, settings: Settings, job: JobRow, url: str) -> None:
    if problem := refusal(settings, url):
        raise InputError.at("webhook", problem)
    tx.add(WebhookRow(job_id=job.id, url=url, due_at=tx.now))


def refusal(settings: Settings, url: str) -> str | None:
    """Why nothing may be sent there, if that is so."""
    if (found := _URL.fullmatch(url)) is None or int(found["port"] or 0) > 65535:
        return f"{quoted(url)} is not a URL such as https://example.com/done, in ASCII and without a user's name."
    host, port = found["host"].lower(), found["port"] or {"http": "80", "https": "443"}[found["scheme"]]
    if not {host, f"{host}:{port}"} & listed_hosts(settings):
        return f"The server's operator has not listed {quoted(f'{host}:{port}')} in KEIRIN_WEBHOOK_HOSTS."
    return None


def listed_hosts(settings: Settings) -> set[str]:
    hosts = (settings.webhook_hosts or "").lower().replace(",", " ").split()
    if bad := [host for host in hosts if not re.fullmatch(_HOST, host)]:
        raise InputError(
            f"KEIRIN_WEBHOOK_HOSTS: {quoted(bad[0])} is not a host. Write example.com or example.com:8443."
        )
    if hosts and len(settings.webhook_key or "") < _SHORTEST_KEY:
        raise InputError(
            f"Webhooks are signed. Set KEIRIN_WEBHOOK_KEY to a secret of {_SHORTEST_KEY} characters or more."
        )
    return set(hosts)


def secret(settings: Settings, owner: str) -> bytes:
    """Each owner has their own, so none can forge another's. It is derived, so the database holds none."""
    assert settings.webhook_key
    return hmac.digest(settings.webhook_key.encode(errors="replace"), owner.encode(), "sha256")


def spelled(key: bytes) -> str:
    """As the libraries for Standard Webhooks take it."""
    return f"whsec_{base64.b64encode(key).decode()}"
