"""`keirin serve`, held to the API's answers and the command's. Trees are served from the small install."""

import base64
import csv
import http.client
import io
import json
import os
import signal
import socket
import subprocess
import venv
from contextlib import closing, contextmanager
from importlib.metadata import distribution
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import pytest
import tritonclient.http as triton
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from keirin import limits
from keirin.settings import Settings
from tests.deploy import files
from tests.support import contents, packages, pictures, samples
from tests.support.commands import KEIRIN, alive, descendants, invoke
from tests.support.inline import Inline
from tests.support.waiting import until

TOKEN = "a-token-for-this-test-alone"
ROW = {"height": 0.3, "width": None, "colour": "Red"}
ROWS = samples.frame(n_rows=40, seed=1).drop(columns="label")
OLD_MODELS = samples.ROOT / "tests/release/fixtures/0.1.0/models"


def bearer():
    """Made anew each time, since Triton's client adds its own headers."""
    return {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def small_install(tmp_path_factory):
    """The command, in an environment that has the `serve` group, what that requires, Keirin itself and no more."""
    venv.create(folder := tmp_path_factory.mktemp("small"))
    packages.lend(files.PROJECT["dependency-groups"]["serve"], folder)
    (site,) = folder.glob("lib/*/site-packages")
    sources = files.PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    (site / "keirin.pth").write_text("".join(f"{(samples.ROOT / source).parent}\n" for source in sources))
    (record := site / "keirin-0.dist-info").mkdir()
    for name in ("METADATA", "entry_points.txt"):
        (record / name).write_text(distribution("keirin").read_text(name))
    return SimpleNamespace(command=[folder / "bin/python", "-m", "keirin_cli"], site=site)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    inline = Inline(Settings(home=tmp_path_factory.mktemp("api")))
    yield inline
    inline.store.close()


@contextmanager
def serving(command, model, home, *flags, token=TOKEN):
    env = os.environ | {"KEIRIN_TOKEN": token, "KEIRIN_HOME": str(home), "TMPDIR": str(home)}
    with subprocess.Popen(
        [*command, "serve", model, "--port", "0", *flags], env=env, stdout=subprocess.PIPE
    ) as process:
        try:
            url = process.stdout.readline().split()[-1].decode()
            with httpx.Client(base_url=url, headers=bearer(), trust_env=False, timeout=60) as client:
                yield SimpleNamespace(process=process, http=client, address=url.removeprefix("http://"), model=model)
        finally:
            process.terminate()


@contextmanager
def trained_and_served(task, api, small_install, folder, *flags):
    job = api.race(samples.trees_spec(2), samples.frame(task))
    api.model(job).save(folder / task)
    with serving(small_install.command, folder / task, folder, *flags) as served:
        served.in_the_api = f"/v1/models/{job['model']}/predict"
        yield served


@pytest.fixture(scope="module")
def binary(api, small_install, tmp_path_factory):
    with trained_and_served("binary", api, small_install, tmp_path_factory.mktemp("a"), "--workers", "2") as served:
        yield served


@pytest.fixture(scope="module")
def regression(api, small_install, tmp_path_factory):
    with trained_and_served("regression", api, small_install, tmp_path_factory.mktemp("b")) as served:
        yield served


def test_the_small_install_has_nothing_that_trains_and_says_what_a_net_lacks(small_install):
    assert not {"torch", "celery", "sqlalchemy"} & {path.name for path in small_install.site.iterdir()}
    assert set(files.PROJECT["dependency-groups"]["serve"]) < set(files.PROJECT["project"]["dependencies"])
    done = subprocess.run([*small_install.command, "serve", OLD_MODELS / "mlp.zip"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and "No module named 'torch'" in done.stderr


def test_the_image_installs_that_group_and_runs_the_command():
    assert "pip install --group serve" in files.instructions("serve", "RUN")
    (command,) = files.instructions("serve", "CMD")
    assert files.parsed(json.loads(command))[0] == "serve"


BODIES = {
    "one row": ({"rows": [ROW]}, 200, 200),
    "no row": ({"rows": []}, 200, 200),
    "many rows": ({"rows": json.loads(ROWS.to_json(orient="records"))}, 200, 200),
    "warnings": ({"rows": [{"height": 1e6, "width": "1,5", "colour": "mauve", "id": 1}]}, 200, 200),
    "reasons": ({"rows": [ROW], "explain": 2}, 200, 200),
    "threshold": ({"rows": [ROW], "threshold": 0.001}, 200, 422),
    "interval": ({"rows": [ROW], "interval": 0.8}, 422, 200),
    "bad cell": ({"rows": [ROW, ROW | {"height": "tall"}]}, 422, 422),
    "nested cell": ({"rows": [ROW | {"height": [1]}]}, 422, 422),
    "absent column": ({"rows": [{"height": 1}]}, 422, 422),
    "unknown key": ({"rows": [ROW], "treshold": 0.5}, 422, 422),
    "too many rows": ({"rows": [{}] * (limits.EXPLAINED_ROWS + 1), "explain": 1}, 413, 413),
    "not JSON": ('{"rows": [', 400, 400),
}


@pytest.mark.parametrize("case", BODIES)
def test_a_body_gets_the_answer_or_the_error_that_the_api_gives(api, binary, regression, case):
    body, *statuses = BODIES[case]
    text = body if isinstance(body, str) else json.dumps(body)
    for served, status in zip((binary, regression), statuses, strict=True):
        ours, theirs = served.http.post("/predict", content=text), api.http.post(served.in_the_api, data=text)
        assert (ours.status_code, ours.headers["Content-Type"]) == (status, theirs.content_type)
        assert ours.json() == theirs.json
        assert ("warnings" in ours.json()) == (case == "warnings")


@pytest.mark.parametrize(("n_files", "status"), [(1, 200), (2, 422)])
def test_a_file_gets_what_the_api_gives(api, regression, n_files, status):
    sent, form = [("rows.csv", ROWS.to_csv(index=False).encode("utf-16"))] * n_files, {"interval": "0.5"}
    ours = regression.http.post("/predict", files=[("file", file) for file in sent], data=form)
    assert (ours.status_code, ours.json()) == (status, api.post_files(*sent, to=regression.in_the_api, **form).json)


def test_a_body_may_come_in_chunks_and_one_too_large_is_refused_unread(binary):
    whole = binary.http.post("/predict", json={"rows": [ROW]})
    assert (
        binary.http.post("/predict", content=iter([b'{"rows": ', json.dumps([ROW]).encode(), b"}"])).text == whole.text
    )
    with closing(http.client.HTTPConnection(binary.address)) as connection:
        connection.request("POST", "/predict", headers=bearer() | {"Content-Length": limits.JSON_BYTES + 1})
        assert json.load(connection.getresponse())["detail"] == "The request is too large: its limit is 64 MiB."


@pytest.mark.parametrize("authorization", ["", "Bearer wrong", TOKEN])
def test_without_the_token_only_the_probes_and_the_document_answer(binary, authorization):
    headers = {"Authorization": authorization}
    for path in ("/predict", "/v2/models/binary/infer"):
        response = binary.http.post(path, json={"rows": [ROW]}, headers=headers)
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert binary.http.get("/v2/models/binary", headers=headers).status_code == 401
    for path in ("/healthz", "/readyz", "/metrics", "/openapi.json", "/v2/health/ready"):
        assert binary.http.get(path, headers=headers).status_code == 200


def test_the_document_is_valid_openapi(binary):
    validate(document := binary.http.get("/openapi.json").json())
    assert {"/predict", "/v2/models/{name}/infer"} < document["paths"].keys() and document["security"]


def test_metrics_add_up_over_the_processes(binary):
    def counts():
        families = text_string_to_metric_families(binary.http.get("/metrics").text)
        found = {(one.name, one.labels.get("status")): one.value for family in families for one in family.samples}
        return np.array([found.get(key, 0) for key in (("keirin_predictions_total", None), (refused, "405"))])

    refused = "keirin_request_seconds_count"
    before = counts()
    for _ in range(10):  # each on a connection of its own, which either process may take
        binary.http.post("/predict", json={"rows": [ROW, ROW]}, headers={"Connection": "close"})
    binary.http.get("/predict")
    until(lambda: (counts() - before).tolist() == [20, 1], seconds=10)
    assert len(descendants(binary.process)) == 2


def tensor(name, values, *, as_binary=True):
    made = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, binary_data=as_binary)


def printed(served, data, *flags):
    return list(csv.DictReader(io.StringIO(invoke("predict", served.model, data, *flags).stdout)))


@pytest.mark.parametrize("rows", [ROWS[:2], ROWS], ids=["few", "many"])
@pytest.mark.parametrize("as_binary", [True, False])
def test_tritons_client_gets_the_commands_predictions(binary, regression, tmp_path, as_binary, rows):
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    columns = {"height": rows[["height"]], "width": rows.width, "colour": rows.colour.fillna("").astype(object)}
    inputs = [tensor(name, column.to_numpy(), as_binary=as_binary) for name, column in columns.items()]
    with triton.InferenceServerClient(binary.address) as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("binary", "1", bearer())
        assert client.get_server_metadata(bearer())["extensions"] == ["binary_tensor_data"]
        described = client.get_model_metadata("binary", headers=bearer())
        wanted = [triton.InferRequestedOutput(one["name"], binary_data=as_binary) for one in described["outputs"]]
        result = client.infer("binary", inputs, outputs=wanted, request_id="7", headers=bearer())
    expected = printed(binary, data)
    assert [(one["name"], one["datatype"]) for one in described["inputs"]] == [(i.name(), i.datatype()) for i in inputs]
    assert result.get_response()["id"] == "7"
    assert result.as_numpy("prediction").astype(str).tolist() == [row["prediction"] for row in expected]
    classes = json.loads(result.get_output("probabilities")["parameters"]["classes"])
    assert result.as_numpy("probabilities").tolist() == [
        [float(r[f"probability_{c}"]) for c in classes] for r in expected
    ]

    with triton.InferenceServerClient(regression.address) as client:
        result = client.infer("regression", inputs, parameters={"interval": 0.8, "explain": 2}, headers=bearer())
    expected = printed(regression, data, "--interval", 0.8, "--explain", 2)
    for name in ("prediction", "lower", "upper"):
        assert result.as_numpy(name).tolist() == [float(row[name]) for row in expected]
    assert result.as_numpy("reasons")[:, 1].astype(str).tolist() == [row["reason_2"] for row in expected]
    assert result.as_numpy("effects")[:, 1].tolist() == [float(row["effect_2"]) for row in expected]


def test_one_matrix_may_hold_all_columns_and_warnings_come_as_a_parameter(regression):
    matrix = {"name": "x", "shape": [1, 3], "datatype": "BYTES", "data": [["0.3", "", "mauve"]]}
    answer = regression.http.post("/v2/models/regression/infer", json={"inputs": [matrix]}).json()
    expected = regression.http.post("/predict", json={"rows": [ROW | {"colour": "mauve"}]}).json()
    assert answer["outputs"][0]["data"] == [expected["predictions"][0]["prediction"]]
    assert [answer["parameters"]["warnings"]] == expected["warnings"]


def one(name="height", **changes):
    return {"name": name, "shape": [1], "datatype": "FP64", "data": [1], **changes}


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({}, "missing required field `inputs`"),
        ({"inputs": []}, "inputs: There is none"),
        ({"inputs": [one()]}, 'lacks the columns "width", "colour"'),
        ({"inputs": [one(), one()]}, '"height" is given twice'),
        ({"inputs": [one(datatype="FP46")]}, 'There is no datatype "FP46"'),
        ({"inputs": [one(shape=[2])]}, "It has 1 values, and its shape [2] takes 2"),
        ({"inputs": [one(shape=[2, 2], data=[[1, 2, 3], [4]])]}, "Row 1 is not a list of 2 values"),
        ({"inputs": [one(), one("width", shape=[2], data=[1, 2])]}, '"width" has 2 rows, and "height" has 1'),
        ({"inputs": [one(), one("width", shape=[1, 2], data=[1, 2])]}, '"width" has the shape [1, 2]'),
        ({"inputs": [one(data=None)]}, "neither data nor"),
        ({"inputs": [one(parameters={"binary_data_size": 8})]}, "0 bytes are left"),
        ({"inputs": [one()], "parameters": {"explain": "all"}}, "explain: Expected a whole number"),
        ({"inputs": [one(), one("width"), one("colour")], "outputs": [{"name": "predict"}]}, 'mean "prediction"?'),
    ],
)
def test_a_bad_inference_request_gets_the_protocols_error(binary, body, said):
    response = binary.http.post("/v2/models/binary/infer", json=body)
    assert response.status_code == 400 and said in response.json()["error"]


@pytest.mark.parametrize(
    ("datatype", "content", "said"),
    [
        ("FP64", b"123", "3 bytes are no whole number of FP64 values"),
        ("BYTES", b"\x09\0\0\0red", "String 1 runs past"),
        ("BYTES", b"\x01\0\0\0\xff", "String 1 is not UTF-8"),
    ],
)
def test_bad_binary_data_is_refused(binary, datatype, content, said):
    head = json.dumps({"inputs": [one(datatype=datatype, data=None, parameters={"binary_data_size": len(content)})]})
    headers = {"Inference-Header-Content-Length": str(len(head))}
    response = binary.http.post("/v2/models/binary/infer", content=head.encode() + content, headers=headers)
    assert response.status_code == 400 and said in response.json()["error"]


def test_tritons_client_is_told_the_models_name(binary):
    with triton.InferenceServerClient(binary.address) as client:
        assert not client.is_model_ready("other", headers=bearer())
        with pytest.raises(InferenceServerException, match=r'404.*This server has "binary"'):
            client.get_model_metadata("other", headers=bearer())


def test_a_net_of_images_answers_in_both_protocols(tmp_path):
    sent = [pictures.saved(pictures.picture(name)) for name in pictures.CLASSES]
    pictures.write_folder(folder := tmp_path / "pictures", {f"{n}.png": content for n, content in enumerate(sent)})
    with serving([KEIRIN], OLD_MODELS / "convnet.zip", tmp_path, token="") as served:
        answer = served.http.post("/predict", files=[("file", (f"{n}.png", one)) for n, one in enumerate(sent)]).json()
        assert "This model takes images" in served.http.post("/predict", json={"rows": [ROW]}).json()["detail"]
        with triton.InferenceServerClient(served.address) as client:
            raw = client.infer("convnet", [tensor("file", np.array(sent, object))])
            encoded = np.array(list(map(base64.b64encode, sent)), object)
            as_text = client.infer("convnet", [tensor("file", encoded, as_binary=False)])
    expected = [[float(cell) for cell in list(row.values())[2:]] for row in printed(served, folder)]
    assert [one["file"] for one in answer["predictions"]] == ["0.png", "1.png", "2.png"]
    chances = [list(one["probabilities"].values()) for one in answer["predictions"]]
    for found in (chances, raw.as_numpy("probabilities"), as_text.as_numpy("probabilities")):
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([OLD_MODELS / "mlp.zip", "--host", "0.0.0.0"], "Set KEIRIN_TOKEN to a secret, or pass --allow-anonymous"),
        ([OLD_MODELS / "mlp.zip", "--host", ""], "Set KEIRIN_TOKEN"),
        (["absent", "--host", "0.0.0.0", "--allow-anonymous"], "absent: cannot read the model"),
    ],
)
def test_it_does_not_start_beyond_loopback_without_a_token_or_without_a_model(arguments, said):
    assert said in invoke("serve", *arguments, code=2).stderr


def test_sigterm_closes_the_port_and_lets_a_request_under_way_finish(binary, small_install, tmp_path):
    body = json.dumps({"rows": [ROW]}).encode()
    head = f"POST /predict HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    with serving(small_install.command, binary.model, tmp_path, token="") as served:
        expected = served.http.post("/predict", content=body).content  # and this connection stays open, idle
        address = ("127.0.0.1", served.http.base_url.port)
        with socket.create_connection(address) as connection:
            connection.sendall(head.encode())
            assert b"100 Continue" in connection.recv(100)
            processes = [psutil.Process(served.process.pid), *descendants(served.process)]
            served.process.send_signal(signal.SIGTERM)
            until(lambda: all(one.status != "LISTEN" for process in processes for one in process.net_connections()))
            connection.sendall(body)
            assert connection.makefile("rb").read().endswith(expected)
        assert served.process.wait() == 0
    assert not alive(processes) and not list(tmp_path.glob("keirin-*"))


def test_a_process_that_dies_is_replaced_and_none_outlives_the_command(binary, small_install, tmp_path):
    with serving(small_install.command, binary.model, tmp_path) as served:
        (first,) = until(lambda: descendants(served.process))
        first.kill()
        (second,) = until(lambda: [one for one in descendants(served.process) if one != first])
        assert served.http.post("/predict", json={"rows": [ROW]}).status_code == 200
        served.process.kill()
    until(lambda: not alive([second]))


@pytest.mark.parametrize("kind", ["text", "multilabel", "sounds", "mixed"])
def test_text_sound_and_mixed_models_answer_alike_everywhere(api, small_install, tmp_path, kind):
    if kind == "sounds":
        learnt, new = contents.sounds(), contents.sounds(1, start=100, form="FLAC")
    elif kind == "mixed":
        learnt, new = (contents.with_table(*contents.mixed(n, n, medium="audio")) for n in (120, 3))
    else:
        make = contents.messages if kind == "text" else contents.tagged_messages
        learnt, new = (contents.with_table(make(n, n), {}) for n in (200, 3))
    learnt, new = pictures.write_zip(tmp_path / "learnt.zip", learnt), pictures.write_zip(tmp_path / "new.zip", new)
    spec = {"definitions": [{"family": "sparse_linear"}], "race": {"max_epochs": 2}}
    job = api.race_on(api.dataset_of_files(learnt, folds=1), **spec)
    (model := api.model(job)).save(tmp_path / "model")

    with serving(small_install.command, tmp_path / "model", tmp_path) as served:
        answer = served.http.post("/predict", files={"file": (new.name, new.read_bytes())}).json()
        if kind in ("text", "multilabel"):
            rows = make(3, 3)[["text"]]
            assert served.http.post("/predict", json={"rows": rows.to_dict("records")}).json() == answer
            inputs = [{"name": "text", "shape": [3], "datatype": "BYTES", "data": list(rows.text)}]
            inferred = served.http.post("/v2/models/model/infer", json={"inputs": inputs}).json()
            assert inferred["outputs"][0]["data"] == list(model.predict(rows))
    assert answer == api.post_files(new, to=f"/v1/models/{job['model']}/predict").json
    labels = [one["prediction"] for one in answer["predictions"]]
    assert len(labels) == 3 and labels == list(model.predict(new)) == [
        row["prediction"] for row in printed(served, new)
    ]
