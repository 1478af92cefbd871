import base64
import hmac
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import update

from keirin.errors import InputError
from keirin.settings import Settings
from keirin.store import Store
from keirin.store import webhooks as rules
from keirin.store.tables import WebhookRow
from keirin_worker.runtime import signed_posts, webhooks
from tests.support import samples
from tests.support.receiver import HANG, receiver

KEY = "a key that is long enough"


def allow(stack, *hosts):
    stack.store.settings = replace(stack.store.settings, webhook_hosts=",".join(hosts), webhook_key=KEY)


def cancelled(stack, url):
    path = stack.start(stack.post_table().json, webhook=url)
    stack.http.post(f"{path}/cancel")
    return path


def deliver_later(store):
    with store.write() as tx:
        tx.execute(update(WebhookRow).where(WebhookRow.due_at.is_not(None)).values(due_at=0))
    webhooks.deliver(store)


def is_signed(post, secret):
    signed = f"{post.headers['webhook-id']}.{post.headers['webhook-timestamp']}.".encode() + post.body
    digest = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    return post.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


def test_a_job_with_stages_tells_of_its_end_once_signed_with_its_owners_secret(stack):
    with receiver() as ours:
        allow(stack, ours.host)
        path = stack.submit({"stages": [samples.trees_spec(1)] * 2, "webhook": ours.url, "name": "Café", "tags": ["a"]})
        webhooks.deliver(stack.store)
        assert not ours.posts and stack.get(path)["webhook"]["status"] == "pending"
        stack.run()
        with ThreadPoolExecutor(3) as slots:
            list(slots.map(webhooks.deliver, [stack.store] * 3))
        deliver_later(stack.store)

    (post,), job = ours.posts, stack.get(path)
    told = json.loads(post.body)
    assert (post.path, post.headers["webhook-id"], told["type"]) == ("/done?from=keirin", job["id"], "job.succeeded")
    assert told["data"].pop("owner") == "ada" and told["data"].pop("winner")["test"] == job["winner"]["test"]
    assert told["data"].items() <= job.items() and told["data"]["model"]
    assert job["webhook"] == {"url": ours.url, "status": "delivered", "attempts": 1, "error": None}
    assert is_signed(post, stack.get("/v1/me")["webhook_secret"])
    assert not is_signed(post, stack.client_of("bob").get("/v1/me").json["webhook_secret"])
    assert stack.client_of("ada", ["read"]).get("/v1/me").json["webhook_secret"] is None


def test_a_failed_attempt_is_made_again_from_the_tables_and_no_redirect_is_followed(stack, monkeypatch):
    with receiver() as elsewhere, receiver(location=elsewhere.url) as ours:
        allow(stack, ours.host, elsewhere.host)
        path, errors = cancelled(stack, ours.url), []
        for seconds, answer in ((60, 500), (60, 307), (0.5, HANG), (60, 204)):
            ours.answers[:] = [answer]  # on a busy machine, an attempt may run out of time before it gets its own
            monkeypatch.setattr(signed_posts, "SECONDS_TO_ANSWER", seconds)
            deliver_later(restarted := Store(stack.store.settings))
            webhooks.deliver(restarted)  # too early
            restarted.close()
            errors.append(stack.get(path)["webhook"]["error"])
    assert errors == [
        "The receiver answered 500.",
        "The receiver answered 307, and no redirect is followed.",
        "The receiver did not answer within 0.5 seconds.",
        None,
    ]
    assert not elsewhere.posts and stack.get(path)["webhook"]["attempts"] == 4
    assert {json.loads(post.body)["type"] for post in ours.posts} == {"job.cancelled"}


def test_an_attempt_that_dies_with_its_worker_is_made_again(api, monkeypatch):
    with receiver() as ours:
        allow(api, ours.host)
        path = cancelled(api, ours.url)
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(signed_posts, "send_all", sys.exit)
            webhooks.deliver(api.store)
        deliver_later(api.store)
    assert len(ours.posts) == 1 and api.get(path)["webhook"]["status"] == "delivered"


def test_trying_ends_after_ten_attempts_or_with_the_job_or_the_hosts_listing(api):
    with receiver(*[503] * 20) as down, receiver() as struck_off:
        allow(api, down.host, struck_off.host)
        paths = [cancelled(api, one.url) for one in (down, struck_off, down)]
        api.http.delete(paths.pop())
        allow(api, down.host)
        for _ in range(11):
            deliver_later(api.store)
    first, second = (api.get(path)["webhook"] for path in paths)
    assert (first["status"], first["attempts"], len(down.posts)) == ("failed", 10, 10)
    assert "has not listed" in second["error"] and not struck_off.posts


def test_one_owners_many_webhooks_do_not_hold_up_anothers(api, monkeypatch):
    monkeypatch.setattr(webhooks, "_AT_ONCE", 2)
    with receiver() as ours:
        allow(api, ours.host)
        for owner in ("ada", "ada", "ada", "bob"):
            api.http = api.client_of(owner)
            cancelled(api, ours.url)
        webhooks.deliver(api.store)
    assert sorted(json.loads(post.body)["data"]["owner"] for post in ours.posts) == ["ada", "bob"]


def test_without_a_listed_host_a_job_with_a_webhook_is_refused(api):
    with receiver() as ours:
        assert "KEIRIN_WEBHOOK_HOSTS" in api.refusal(api.post_table().json, webhook=ours.url)
    assert api.get("/v1/jobs")["items"] == []


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("https://Hooks.example/a?b=c", None),
        ("http://hooks.example:9000", None),
        ("https://ci.example/", None),
        ("http://ci.example/", "has not listed"),
        ("https://hooks.example.other.example/", "has not listed"),
        ("https://sub.hooks.example/", "has not listed"),
        ("https://hooks.example@other.example/", "is not a URL"),
        ("https://hooks.example\\.other.example/", "is not a URL"),
        ("https://hooks.example/a\r\nHost: b", "is not a URL"),
        ("https://hooks.example:99999/", "is not a URL"),
        ("ftp://hooks.example/", "is not a URL"),
    ],
)
def test_a_url_must_name_a_listed_host_and_port_plainly(home, url, problem):
    """Only the rule is asked, so nothing is sent."""
    found = rules.refusal(Settings(home=home, webhook_hosts="hooks.example, ci.example:443", webhook_key=KEY), url)
    assert problem in found if problem else found is None


@pytest.mark.parametrize(
    ("hosts", "key", "message"), [("https://a.example", KEY, "is not a host"), ("a.example", "x", "KEIRIN_WEBHOOK_KEY")]
)
def test_bad_settings_are_refused_as_a_service_starts(api, hosts, key, message):
    api.store.settings = replace(api.store.settings, webhook_hosts=hosts, webhook_key=key)
    with pytest.raises(InputError, match=message):
        api.store.check_settings()
