"""Sends the API the requests that stdin lists. It is a script, since the API's image has neither pytest nor httpx."""

import json
import sys
from pathlib import Path

from keirin import registry
from keirin.families import load_family
from keirin.settings import Settings
from keirin.store import Store
from keirin_api.app import create_app

asked = json.load(sys.stdin)
http = create_app(Store(Settings.from_environment())).test_client()
http.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {asked['token']}"

for name in registry.families.names():
    load_family(name).schema()
for path, status in asked["statuses"].items():
    with http.get(path) as response:
        assert response.data and response.status_code == status, (path, response.text)
for spec in asked["specs"]:
    response = http.post("/v1/jobs", json=spec)
    assert response.status_code == 202, (spec, response.text)
for path in asked["models"]:
    with Path(path).open("rb") as file:
        response = http.post("/v1/models", data={"file": file})
    assert response.status_code == 202, (path, response.text)
