"""Gives half of Schemathesis's requests a real dataset or file, so that their other fields reach the store."""

import itertools
import os

import httpx
import schemathesis

TABLE = ("x,label\n" + "".join(f"{i * i % 7},{'ab'[i % 2]}\n" for i in range(40))).encode()
TURNS = itertools.cycle([True, False])


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.method.upper() == "POST" and isinstance(case.body, dict) and next(TURNS):
        if case.path == "/v1/jobs":
            case.body["dataset"] = os.environ["FUZZ_DATASET"]
        elif case.path == "/v1/datasets":
            case.body = {key: value for key, value in case.body.items() if key not in ("from", "test")} | {
                "file": TABLE
            }


@schemathesis.hook
def after_call(context, case, response):
    if case.path == "/v1/jobs" and response.status_code == 202:  # a random job may be a very long one
        url = f"{response.request.url.partition('?')[0]}/{response.json()['id']}"
        httpx.delete(url, headers={"Authorization": response.request.headers["Authorization"]}, trust_env=False)
