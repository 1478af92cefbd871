"""`keirin export --onnx`: nets, every sort of input, and the files that it writes."""

import json
import os
import sys
from dataclasses import replace
from importlib.metadata import EntryPoint
from threading import Thread

import numpy as np
import pandas as pd
import pytest
import torch
from marshmallow import Schema
from torch import nn
from werkzeug.serving import make_server

import keirin
from keirin import registry, tensorfile
from keirin.data.cells.calendar_parts import calendar_part, varying_parts
from keirin.data.cells.values import feature_cells
from keirin.data.encoding.raw_inputs import BYTES, IMAGES, Contents, Images
from keirin.data.encoding.transform import encode_parts
from keirin.data.reading import table_from_records
from keirin.errors import InputError
from keirin.families import load_family
from keirin.learning.onnx_graph import Graph
from keirin.model.bundle import ENCODERS, Bundle
from keirin.model.export import exportable
from keirin.model.export.date_parts import DateParts
from keirin.model.export.image_inputs import ImageInputs
from keirin.model.export.runtime import open_in_onnx_runtime
from keirin.model.manifest import Calibration
from keirin.nets.feeds import CPU, ImageFeed
from keirin.nets.inference import to_arrays
from keirin.plugins import ImageShape
from keirin.settings import Settings
from tests.support import pictures
from tests.support.backbones import TINY, write_backbone
from tests.support.exporting import (
    MANUAL,
    assert_agrees,
    assert_runtime_agrees,
    columns,
    export,
    mixed,
    odd_rows,
    onnx,
    zipped,
)
from tests.support.inline import Inline
from tests.support.samples import definition, frame, small_spec

pytestmark = pytest.mark.filterwarnings("ignore::keirin.errors.InputWarning")

TABLE_NETS = [
    ("mlp", {"widths": [8], "batch_norm": True, "dropout": 0.1}),
    ("mlp", {"widths": [8], "numeric_encoding": "robust", "activation": "gelu"}),
    ("mlp", {"widths": [], "numeric_encoding": "piecewise_linear"}),
    ("mlp", {"widths": [8], "numeric_encoding": "tree_bins", "activation": "silu"}),
    ("mlp", {"widths": [8], "numeric_encoding": "periodic", "activation": "tanh"}),
    ("tabm", {"widths": [8], "members": 3}),
    ("resnet_mlp", {"width": 8, "hidden_width": 8, "blocks": 1}),
    ("field_mlp", {"widths": [8], "embedding": 3}),
    ("realmlp", {"widths": [8]}),
    ("linear", {}),
]
LAYERS = [
    {"type": "conv", "channels": 8, "kernel": 4},
    {"type": "group_norm", "groups": 2},
    "gelu",
    {"type": "max_pool", "size": 3, "stride": 2, "padding": 1},
    {"type": "residual", "channels": 4, "stride": 2},
    {"type": "average_pool", "size": 3, "stride": 1, "padding": 1},
    "dropout",
    "layer_norm",
]
VECTOR_LAYERS = ["global_average_pool", {"type": "dense", "width": 8}, "batch_norm", "layer_norm", "tanh"]
IMAGE_NETS = [
    ("convnet", {"widths": [4, 8], "mirror_average": True}),
    ("resnet", {"widths": [4, 8], "resolution": 11}),
    ("layers", {"layers": LAYERS}),
    ("layers", {"layers": VECTOR_LAYERS}),
]
BYTE_NETS = [
    ("perceiver", {"max_bytes": 50, "buckets": 64, "width": 8, "heads": 2, "kernel": 4}),
    ("byte_convnet", {"max_bytes": 300, "buckets": 64, "width": 8, "patch": 24}),
]
BRIEF = {"epochs": 1, "steps_per_epoch": 2}


def with_nets(bundle, nets, **changes):
    """An even mix of untrained nets. Their weights are shaken, since some start at 0 or 1 and would hide a fault."""
    torch.manual_seed(0)
    files, members, encoders = {ENCODERS: bundle.files[ENCODERS]}, [], bundle.encoders()
    for place, (name, given) in enumerate(nets):
        family = load_family(name)
        shapes, arrays = [encoder.shape_for(family.takes) for encoder in encoders], {}
        params = family.settle(family.schema().load(given), shapes[0])
        for fold, shape in enumerate(shapes):
            state = family.new_net(params, shape).state_dict()
            shaken = {k: t + (0.1 * torch.randn_like(t) if t.is_floating_point() else 0) for k, t in state.items()}
            arrays |= {f"fold{fold}.{key}": array for key, array in to_arrays(shaken).items()}
        files[f"w{place}"] = tensorfile.dumps("weights", arrays, folds=len(shapes))
        member = {"name": f"{name}-{place}", "family": name, "params": params, "weights": f"w{place}"}
        members.append(replace(bundle.manifest.members[0], **member, weight=1 / len(nets)))
    return Bundle.create(replace(bundle.manifest, members=members, **changes), files)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    inline = Inline(Settings(home=tmp_path_factory.mktemp("home")))
    yield inline
    inline.store.close()


@pytest.fixture(scope="module")
def of_table(lab):
    spec = {"definitions": [definition("net", **BRIEF)]}
    return lab.bundle(lab.race(spec, mixed(700, seed=0), folds=2, kind="code=categorical"))


@pytest.fixture(scope="module")
def of_plain_table(lab):
    return lab.bundle(lab.race(small_spec(1, max_epochs=1)))


def of_files(lab, folder, files, net):
    dataset = lab.dataset_of_files(pictures.write_zip(folder / "set.zip", files), folds=1)
    return lab.bundle(lab.race_on(dataset, definitions=[net | {"training": BRIEF}]))


def paths_of(folder, files):
    return sorted(path for path in pictures.write_folder(folder / "new", files).rglob("*") if path.is_file())


@pytest.mark.parametrize("sign", [1, -1])
def test_the_graph_and_the_model_keep_the_labels_sign(lab, tmp_path, sign):
    rows = frame("regression").assign(label=lambda rows: sign * (rows.height.clip(0) * 10))
    spec = {"definitions": [definition("line", widths=[], lr=0.1)], "race": {"max_epochs": 3}}
    bundle = lab.bundle(lab.race(spec, rows, folds=2))
    assert_agrees(bundle, tmp_path, rows)
    assert (sign * keirin.Model(bundle).predict(rows)).min() == 0


def test_every_net_for_tables_answers_from_raw_columns_as_keirin_does(of_table, tmp_path, capfd):
    calibration = Calibration(temperature=0.7, offsets=[0.3, -0.2, 0.0])
    bundle = with_nets(of_table, TABLE_NETS, calibration=calibration, decision_weights=[0.5, 2.0, 1.0])
    assert max(bundle.encoders()[0].shape.cardinalities) > 64  # so one column is embedded
    about = assert_agrees(bundle, tmp_path, odd_rows(), odd_rows()[3:4])
    assert {given["name"]: given["holds"] for given in about["inputs"]} == {
        "_prediction": "number",
        **dict.fromkeys(["height", "width"], "number"),
        **dict.fromkeys(["shop", "code", "colour"], "category"),
        "member": "boolean",
        "when": "date",
        "note:length": "text_length",
        "note:ngrams": "text_ngrams",
    }
    assert json.loads(onnx.load(tmp_path / "model.onnx").metadata_props[0].value) == about
    assert [given["name"] for given in about["optional_inputs"]] == ["member:words"]
    printed = capfd.readouterr()
    assert not [line for line in (printed.out + printed.err).splitlines() if "member:words" not in line]


def test_the_graph_reads_fill_values_far_out_numbers_zones_codes_and_scripts_as_keirin_does(lab, tmp_path):
    random, rows = np.random.RandomState(0), frame("binary", 200, 0)
    moments = pd.date_range("2023-01-01", periods=200, freq="43h", tz="Europe/Berlin")
    words = np.where(rows["label"] == rows["label"][0], "好 दिन", "差 दान")
    rows = rows.assign(
        filled=np.resize([*random.rand(20), -9999, 1e20], 200),
        far=[3e11, *random.rand(199)],
        when=moments.astype(str),
        account=random.choice(["1", "01", "001"], 200),
        note=[f"{i} 这个很{word} café" for i, word in enumerate(words)],
        wait=pd.to_timedelta(random.randint(10**6, size=200), "s"),
    )
    spec = {"definitions": [definition("net", **BRIEF)]}
    bundle = with_nets(
        lab.bundle(lab.race(spec, rows[[*rows.columns.drop("label"), "label"]], folds=2)), TABLE_NETS[:2]
    )
    rows["when"] = moments.tz_convert("Asia/Tokyo").astype(str)
    rows.loc[1:3, "far"] = [np.nan, -np.inf, 1e300]
    export(zipped(bundle, tmp_path), tmp_path / "model.onnx")
    found = MANUAL["predict"](tmp_path / "model.onnx", columns(rows.assign(wait=rows["wait"].dt.total_seconds())))
    np.testing.assert_allclose(found["probabilities"], keirin.Model(bundle).predict_proba(rows), rtol=0, atol=1e-5)
    held = {given["holds"] for given in json.loads((tmp_path / "model.onnx.json").read_text())["inputs"]}
    assert held >= {"zoned_date", "padded_category", "script_ngrams", "duration"}


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_trained_ensemble_of_folds_is_exported_whole(lab, tmp_path, task):
    weighted = {"class_weights": "balanced"} if task == "binary" else {}
    nets = [definition(f, **weighted) | {"family": f} for f in ("mlp", "tabm")]
    spec = {"definitions": nets, "race": {"policy": "none", "max_epochs": 2}, "ensemble": True}
    assert_agrees(lab.bundle(lab.race(spec, frame(task), folds=2)), tmp_path, frame(task, 200, seed=1))


@pytest.mark.parametrize("kept", ["height", "colour"])
def test_a_table_needs_no_numeric_or_no_categorical_column(lab, tmp_path, kept):
    bundle = lab.bundle(lab.race(small_spec(1, max_epochs=1), frame()[[kept, "label"]]))
    assert_agrees(with_nets(bundle, TABLE_NETS[1:]), tmp_path, frame(n_rows=20, seed=1))


def test_the_fields_of_a_libsvm_file_keep_their_values(lab, tmp_path):
    random = np.random.RandomState(0)
    lines = [f"{i % 2} {1 + i % 3}:{random.rand():.3f} {5 + i % 4}:1 9:{random.rand():.3f}" for i in range(120)]
    dataset = lab.dataset_of_files(("fields.libsvm", "\n".join(lines).encode()), folds=1)
    bundle = lab.bundle(lab.race_on(dataset, definitions=[{"family": "field_mlp", "training": BRIEF}]))
    assert bundle.encoders()[0].shape.field_values
    rows = {"field_1": ["1", "3"], "field_1:value": [0.2, 0.9], "field_2": ["5", "70"], "field_3:value": [0.5, 0.1]}
    assert_agrees(bundle, tmp_path, pd.DataFrame(rows))


def test_every_net_for_images_answers_as_keirin_does(lab, tmp_path):
    net = {"family": "convnet", "params": {"widths": [4]}}
    bundle = of_files(lab, tmp_path, pictures.images(8, size=(21, 15)), net)
    large, clear = pictures.picture(size=(700, 600)), pictures.picture().convert("RGBA")
    clear.putalpha(100)
    files = {"turned.jpg": pictures.saved_on_its_side(large), "clear.png": pictures.saved(clear)}
    paths = paths_of(tmp_path, files | pictures.images(1, start=99))
    about = assert_agrees(with_nets(bundle, IMAGE_NETS), tmp_path, paths, paths[:1])
    assert about["inputs"] == [{"name": "images", "type": "uint8", "shape": ["n_rows", 15, 21, 3], "holds": "pixels"}]
    pixels = np.random.RandomState(0).randint(256, size=(1100, 15, 21, 3), dtype=np.uint8)
    assert_runtime_agrees(with_nets(bundle, IMAGE_NETS[1:2]), [{IMAGES: Images.of(pixels)}])


@pytest.mark.parametrize("kind", TINY)
def test_every_kind_of_backbone_is_exported(lab, tmp_path, monkeypatch, kind):
    pytest.importorskip("transformers")
    monkeypatch.setenv("KEIRIN_BACKBONES", write_backbone(tmp_path / "backbone", kind))
    place = list(TINY).index(kind)  # each of these ways meets several kinds
    params = {"frozen": place % 2 == 0, "resolution": 28 if place % 3 else 64}
    bundle = of_files(lab, tmp_path, pictures.images(8, size=(50, 33)), {"family": "pretrained", "params": params})
    assert_agrees(bundle, tmp_path, paths_of(tmp_path, pictures.images(1, start=99)))
    with pytest.raises(InputError, match="only the runtime torch"):
        open_in_onnx_runtime(bundle.manifest.members[0], b"", [], bundle.manifest.target)


def test_both_nets_for_bytes_take_files_of_any_length(lab, tmp_path):
    bundle = of_files(lab, tmp_path, pictures.kinds_of_files(6), {"family": "byte_convnet", "params": BYTE_NETS[1][1]})
    paths = paths_of(tmp_path, {"0": b"x", **pictures.kinds_of_files(1, start=99)})
    assert_agrees(with_nets(bundle, BYTE_NETS), tmp_path, paths, paths[:1])
    contents = Contents.of([np.random.RandomState(n).bytes(n * 7 % 400) for n in range(500)])
    assert_runtime_agrees(with_nets(bundle, BYTE_NETS[1:]), [{BYTES: contents}])


def test_a_text_column_is_read_as_bytes_beside_the_other_columns(of_table, tmp_path):
    nets = [(family, params | {"column": "note"}) for family, params in BYTE_NETS]
    assert_agrees(with_nets(of_table, [nets[0], TABLE_NETS[0]]), tmp_path, odd_rows(), odd_rows()[:2])
    about = assert_agrees(with_nets(of_table, nets[1:]), tmp_path, odd_rows())
    assert [given["name"] for given in about["inputs"]] == ["note:content", "note:lengths"]


def run_graph(graph, outputs, dtype, sizes, **inputs):
    for place, value in enumerate(outputs):
        graph.output(f"output {place}", value, dtype, sizes)
    return MANUAL["onnxruntime"].InferenceSession(graph.serialised({})).run(None, inputs)


def test_the_graph_finds_the_same_parts_of_a_date_in_any_century():
    moments = np.arange("1599", "2402", 80_021, dtype="M8[s]")
    moments[5] = "NaT"
    graph, parts = Graph(), list(varying_parts(moments))
    dates = DateParts(graph, graph.input("seconds", np.float64, ["n"]))
    found = run_graph(graph, map(dates.part, parts), np.float64, ["n"], seconds=calendar_part(moments, "time"))
    for part, values in zip(parts, found, strict=True):
        np.testing.assert_array_equal(values, calendar_part(moments, part), part)


@pytest.mark.parametrize(("size", "seen"), [((224, 224, 3), (64, 64)), ((37, 101, 1), (23, 64)), ((4, 65, 3), (4, 64))])
def test_the_graph_shrinks_images_to_the_very_same_levels(size, seen):
    graph, pixels = Graph(), np.random.RandomState(0).randint(256, size=(2, *size), dtype=np.uint8)
    shape = ImageShape(height=size[0], width=size[1], channels=size[2], mean=(), std=(), d_out=2)
    (found,) = run_graph(graph, ImageInputs(graph, shape).arguments(seen).values(), np.float32, "nchw", images=pixels)
    np.testing.assert_array_equal(found, ImageFeed(Images.of(pixels), CPU, size=seen).take(torch.arange(2))["images"])


@pytest.mark.parametrize("n_rows", [1, 2100])
def test_the_runtime_gives_each_folds_uncalibrated_predictions(of_table, n_rows):
    cells = feature_cells(table_from_records(mixed(n_rows, seed=2), like=of_table.profile()), of_table.profile())
    assert_runtime_agrees(of_table, encode_parts([(encoder, None) for encoder in of_table.encoders()], cells))


class PluginNet(nn.Linear):
    def forward(self, *, categorical, numeric):
        return self.finish(super().forward(numeric.view(len(numeric), 2)))


class Plugin:
    schema = Schema

    def n_parameters(self, params, shape):
        return 6

    def build(self, params, shape):
        return PluginNet(2, 2)


class OwnLearner:
    schema = Schema
    learner = open = None


def install(monkeypatch, name):
    monkeypatch.setitem(sys.modules, "a_plugin", sys.modules[__name__])
    families = [*registry._installed()["keirin.families"], EntryPoint("own", f"a_plugin:{name}", "")]
    monkeypatch.setitem(registry._installed(), "keirin.families", families)


@pytest.mark.parametrize(
    ("finish", "reason"),
    [
        (torch.tanh, None),
        (lambda outputs: outputs if len(outputs) == 3 else -outputs, "answers otherwise than its net"),
        (torch.erfinv, "aten::erfinv"),
    ],
)
def test_a_plugins_net_is_exported_only_if_its_trace_is_true(of_plain_table, tmp_path, monkeypatch, finish, reason):
    install(monkeypatch, "Plugin")
    monkeypatch.setattr(PluginNet, "finish", staticmethod(finish), raising=False)
    bundle = with_nets(of_plain_table, [("own", {})])
    if reason is None:
        assert_agrees(bundle, tmp_path, frame(n_rows=9))
    else:
        message = export(zipped(bundle, tmp_path), tmp_path / "model.onnx", code=2).stderr
        assert 'The member "own-0" cannot be exported' in message and reason in message
        assert not list(tmp_path.glob("*.onnx*"))


def test_a_plugin_with_a_learner_of_its_own_is_refused_by_name(of_plain_table, tmp_path, monkeypatch):
    install(monkeypatch, "OwnLearner")
    (net,) = of_plain_table.manifest.members
    unfit = replace(net, name="second", family="own")
    bundle = Bundle.create(replace(of_plain_table.manifest, members=[net, unfit]), of_plain_table.files)
    message = export(zipped(bundle, tmp_path), tmp_path / "model.onnx", code=2).stderr
    assert 'The member "second" predicts with code of its own' in message and "--family mlp" in message
    with pytest.raises(InputError, match=r"cannot export to ONNX\.$"):
        open_in_onnx_runtime(unfit, b"", [], of_plain_table.manifest.target)


def test_a_missing_extra_is_named(of_plain_table, tmp_path, monkeypatch):
    monkeypatch.setattr(exportable, "find_spec", lambda name: None)
    assert "pip install 'keirin[onnx]'" in export(zipped(of_plain_table, tmp_path), tmp_path / "m", code=2).stderr
    with pytest.raises(InputError, match="needs onnx and onnxruntime"):
        open_in_onnx_runtime(of_plain_table.manifest.members[0], b"", [], of_plain_table.manifest.target)


@pytest.fixture
def server(lab, monkeypatch):
    monkeypatch.setenv("KEIRIN_TOKEN", lab.http.token)
    serving = make_server("127.0.0.1", 0, lab.app)
    Thread(target=serving.serve_forever, args=[0.01]).start()
    yield f"http://127.0.0.1:{serving.port}"
    serving.shutdown()


def test_a_folder_a_zip_and_an_id_give_the_same_bytes(lab, server, tmp_path):
    job = lab.race(small_spec(1, max_epochs=1))
    bundle, graphs = lab.bundle(job), set()
    keirin.Model(bundle).save(tmp_path / "model")
    for model in (tmp_path / "model", zipped(bundle, tmp_path), job["id"], job["model"]):
        export(model, tmp_path / "new/model.onnx", "--server", server)
        graphs.add((tmp_path / "new/model.onnx").read_bytes())
    assert len(graphs) == 1


def test_nothing_is_written_over_the_model_or_in_part(of_plain_table, tmp_path, monkeypatch):
    folder, archive = tmp_path / "model", zipped(of_plain_table, tmp_path)
    keirin.Model(of_plain_table).save(folder)
    (tmp_path / "link").symlink_to(folder / "weights.safetensors")
    (tmp_path / "earlier.onnx").write_bytes(b"earlier")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    for model, file in ((archive, archive), (folder, tmp_path / "link"), (folder, folder / "manifest")):
        assert "would overwrite the model" in export(model, file, code=2).stderr
    assert "not a plain file" in export(folder, folder, code=2).stderr
    assert "cannot write it" in export(folder, archive / "model.onnx", code=2).stderr

    def sync(descriptor):
        if os.fstat(descriptor).st_size > 4000:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    assert "No space left" in export(folder, tmp_path / "earlier.onnx", code=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
