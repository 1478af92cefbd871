import json
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from marshmallow import ValidationError
from safetensors.torch import load_file, save_file

from keirin import backbones
from keirin.backbones import files, loading
from keirin.backbones.heads import FineTuned, Head
from keirin.errors import InputError, UnavailableError
from keirin.families.pretrained import Pretrained
from keirin.plugins.shapes import ImageShape
from tests.support.backbones import TINY, write_backbone

constants = pytest.importorskip("huggingface_hub.constants")
pytest.importorskip("transformers")


def fetch(name, resolution):
    return loading.fetch(name, "image", resolution=resolution)


def rebuild(description, resolution):
    return loading.rebuild(description, "image", resolution=resolution)


def shape_of(height=32, width=32):
    return ImageShape(height=height, width=width, channels=3, mean=(0.5,) * 3, std=(0.25,) * 3, d_out=2)


def params_of(**given):
    return Pretrained.schema().load(given)


def images_of(n_rows=2, channels=3, height=20, width=30):
    return torch.rand(n_rows, height, width, channels, generator=torch.Generator().manual_seed(0)).permute(0, 3, 1, 2)


@pytest.fixture
def listed(tmp_path, monkeypatch):
    def write(model_type="dinov2"):
        name = write_backbone(tmp_path / model_type, model_type)
        monkeypatch.setenv("KEIRIN_BACKBONES", name)
        return name

    return write


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on this machine that serves a tiny backbone under any name, and an empty local cache."""
    folder = Path(write_backbone(tmp_path / "served"))
    state = SimpleNamespace(status=200, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests.append(self.path)
            path = folder / self.path.rpartition("/")[2]
            content = path.read_bytes() if path.is_file() else b""
            self.send_response(state.status if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", path.stem)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    def point_at(port):
        endpoint = f"http://127.0.0.1:{port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )

    state.point_at = point_at
    monkeypatch.setenv("KEIRIN_BACKBONES", "some/net,some/net@v2")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(files, "_failures", {})
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_at(server.server_port)
        yield state
        server.shutdown()


def test_family_is_imported_without_torch_or_transformers():
    code = "import sys, keirin.families.pretrained; assert not {'torch', 'transformers'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_only_the_operators_backbones_are_fetched(monkeypatch):
    monkeypatch.setenv("KEIRIN_BACKBONES", " a/b@v1, /models/c ,")
    assert backbones.allowed("image") == ["a/b@v1", "/models/c"]
    assert params_of(backbone="/absent")["backbone"] == "/absent"
    with pytest.raises(InputError, match=r'"/absent" is not allowed.*"a/b@v1", "/models/c".*KEIRIN_BACKBONES'):
        fetch("/absent", 32)


def test_none_allows_no_backbone(monkeypatch):
    monkeypatch.setenv("KEIRIN_BACKBONES", "none")
    assert backbones.allowed("image") == []
    with pytest.raises(ValidationError, match="KEIRIN_BACKBONES"):
        Pretrained().settle(params_of(), shape_of())


@pytest.mark.parametrize(
    ("side", "given", "resolution"), [(32, None, 168), (200, None, 200), (900, None, 224), (32, 70, 70)]
)
def test_settling_fills_in_the_first_backbone_and_a_resolution(side, given, resolution):
    settled = Pretrained().settle(params_of(resolution=given), shape_of(side, side))
    assert (settled["backbone"], settled["resolution"]) == ("facebook/dinov2-small", resolution)
    assert params_of(**settled) == settled


@pytest.mark.parametrize("model_type", TINY)
def test_backbone_is_rebuilt_from_json_and_weights_that_bear_the_hubs_names(listed, model_type):
    name = listed(model_type)
    fetched = fetch(name, 32)
    weights = fetched.state_dict()
    on_hub = {f"net.{key}" for key in load_file(f"{name}/model.safetensors") if not key.startswith("pooler.")}
    assert weights.keys() == on_hub
    rebuilt = rebuild(json.loads(json.dumps(fetched.description)), 32)
    rebuilt.load_state_dict(weights)
    assert torch.equal(rebuilt(images_of()), fetched(images_of()))
    assert rebuilt.state_dict().keys() == on_hub


@pytest.mark.parametrize("model_type", TINY)
def test_backbone_takes_any_size_and_grey_and_gives_float32_under_autocast(listed, model_type):
    backbone = fetch(listed(model_type), 16)
    for images in (images_of(1, 1, 1, 1), images_of(2, 3, 2, 500), images_of(3, 1, 90, 70)):
        with torch.autocast("cpu", torch.bfloat16):
            features = backbone(images)
        assert (features.shape, features.dtype) == ((len(images), backbone.d_features), torch.float32)
        assert features.isfinite().all()


def test_images_keep_their_aspect_in_whole_patches(listed):
    backbone = fetch(listed(), 63)
    assert [backbone.size_for(*size) for size in [(9, 9), (100, 400), (1, 900)]] == [(64, 64), (32, 128), (32, 128)]


def test_pixels_are_normalised_as_the_preprocessor_says(listed):
    name = listed("resnet")
    Path(name, "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.25] * 3}))
    backbone, images = fetch(name, 32), images_of(2, 3, 32, 32)
    assert torch.allclose(backbone(images), backbone.net((images - 0.5) * 4).pooler_output.flatten(1), atol=1e-5)


@pytest.mark.parametrize("model_type", ["deit", "dinov2", "vit"])
def test_positions_are_enlarged_as_the_library_does_but_shrunk_without_aliasing(listed, model_type):
    name = listed(model_type)
    for resolution, alike in ((48, True), (80, True), (24, False)):
        backbone = fetch(name, resolution)
        torch.nn.init.normal_(backbone.net.embeddings.position_embeddings)
        ours = backbone(images_of(2, 3, 8, 8))
        del backbone.net.embeddings.interpolate_pos_encoding
        assert torch.allclose(ours, backbone(images_of(2, 3, 8, 8)), atol=1e-4) == alike


def test_a_missing_weight_is_not_made_up(listed):
    fetched = fetch(listed(), 32)
    weights = fetched.state_dict()
    del weights["net.layernorm.weight"]
    with pytest.raises(RuntimeError, match="Missing key"):
        rebuild(fetched.description, 32).load_state_dict(weights)


def test_torchs_generator_is_left_as_it_was(listed):
    name, before = listed(), torch.get_rng_state()
    cold, warm = fetch(name, 32), fetch(name, 32)
    rebuild(cold.description, 32).load_state_dict(warm.state_dict())
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("model_type", ["dinov2", "resnet", "vit"])
def test_fine_tuning_learns_and_leaves_the_cached_weights_alone(listed, model_type):
    name = listed(model_type)
    labels = torch.arange(8) % 2
    images = images_of(8) * 0.3 + labels.view(-1, 1, 1, 1) * torch.tensor([0.7, 0, 0]).view(1, 3, 1, 1)
    before = fetch(name, 32)(images)
    params = Pretrained().settle(params_of(frozen=False, resolution=32), shape_of())
    net = Pretrained().build(params, shape_of()).train()
    optimiser = torch.optim.Adam([{"params": p, "lr": 0.02 * net.lr_factor(n)} for n, p in net.named_parameters()])
    for _ in range(15):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(net(images=images), labels).backward()
        optimiser.step()
    assert torch.equal(net(images=images).argmax(1), labels)
    assert all((p.grad is not None) == p.requires_grad for p in net.parameters())
    assert not torch.equal(net.backbone(images), before)
    assert torch.equal(fetch(name, 32)(images), before)
    restored = FineTuned(rebuild(net.backbone.description, 32), params_of(), 2)
    restored.load_state_dict(net.state_dict())
    assert torch.equal(restored(images=images), net(images=images))


def test_an_images_features_do_not_depend_on_its_batch_in_training(listed):
    backbone = fetch(listed("resnet"), 32).train()
    assert torch.allclose(backbone(images_of(4)[:1]), backbone(images_of(4))[:1], atol=1e-5)


def test_head_starts_undecided_and_ignores_the_features_scale():
    head, features = Head(params_of(widths=[8], dropout=0.2), 16, 3).eval(), torch.randn(5, 16)
    assert not head(features=features).any()
    torch.nn.init.normal_(head.output.weight)
    assert torch.allclose(head(features=features), head(features=100 * features), atol=1e-3)


@pytest.mark.parametrize(
    ("change", "config", "problem"),
    [
        ({"model_type": "timm_wrapper"}, {}, "model_type.*not a choice"),
        ({"std": [0, 1, 1]}, {}, "std"),
        ({}, {"auto_map": {"AutoModel": "some/net--code.Net"}}, "auto_map: Unknown key"),
        ({}, {"attn_implementation": "some/kernel"}, "attn_implementation: Unknown key"),
        ({}, {"hidden_act": "xielu"}, "hidden_act.*not a choice"),
        ({}, {"num_hidden_layers": 10**9}, "out of range"),
        ({}, {"hidden_size": 8192, "num_hidden_layers": 64}, "the limit is 250,000,000"),
    ],
)
def test_a_description_may_hold_only_sizes_and_choices(listed, change, config, problem):
    description = fetch(listed(), 32).description
    with pytest.raises(InputError, match=problem):
        rebuild({**description, **change, "config": description["config"] | config}, 32)


def test_a_folders_config_is_stripped_of_what_could_run_code(listed):
    path = Path(listed(), "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"auto_map": {}, "_attn_implementation": "unknown"}))
    assert not {"auto_map", "_attn_implementation"} & fetch(str(path.parent), 32).description["config"].keys()


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda weights: weights.parent.rename(weights.parent.with_name("moved")), "is absent"),
        (lambda weights: weights.rename(weights.with_name("pytorch_model.bin")), "lacks model.safetensors"),
        (lambda weights: weights.write_bytes(b"not weights"), "unreadable"),
        (lambda weights: save_file({"other": torch.zeros(1)}, weights), "Its weights lack"),
        (lambda weights: save_file({"layernorm.weight": torch.zeros(1)}, weights), "do not fit"),
        (lambda weights: weights.with_name("config.json").write_text("[]"), "unreadable"),
    ],
)
def test_a_bad_folder_is_unavailable(listed, damage, problem):
    name = listed()
    damage(Path(name, "model.safetensors"))
    with pytest.raises(UnavailableError, match=problem):
        fetch(name, 32)


def test_without_transformers_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(backbones, "find_spec", lambda _: None)
    with pytest.raises(UnavailableError, match=r"keirin\[pretrained\]"):
        fetch("facebook/dinov2-small", 32)


def test_hub_is_asked_quietly_and_only_for_what_is_not_cached(hub, capfd):
    fetch("some/net@v2", 32)
    assert "/some/net/resolve/v2/model.safetensors" in hub.requests
    assert capfd.readouterr() == ("", "")
    hub.requests.clear()
    fetch("some/net@v2", 32)
    assert not hub.requests


@pytest.mark.parametrize(("status", "problem"), [(403, "HF_TOKEN"), (404, "no such model"), (503, "status 503")])
def test_a_refusal_is_not_retried_and_is_remembered_for_a_while(hub, monkeypatch, status, problem):
    hub.status = status
    for _ in range(2):
        with pytest.raises(UnavailableError, match=problem):
            fetch("some/net", 32)
    assert len(hub.requests) == 1
    hub.status = 200
    monkeypatch.setattr(files, "_REMEMBER_SECONDS", 0)
    fetch("some/net", 32)


@pytest.mark.parametrize("listens", [False, True])
def test_a_closed_or_silent_hub_is_given_up_quickly(hub, monkeypatch, listens):
    monkeypatch.setattr(files, "_ANSWER_SECONDS", 0.5)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        hub.point_at(port.getsockname()[1])
        start = time.monotonic()
        with pytest.raises(UnavailableError, match="out of reach"):
            fetch("some/net", 32)
    assert time.monotonic() - start < 5


def test_dinov2_small_tells_stripes_by_their_direction_whatever_their_colour():
    try:
        backbone = fetch("facebook/dinov2-small", 112)
    except UnavailableError as error:
        if "Cannot fetch" not in str(error):
            raise
        pytest.skip(str(error))
    upright = (torch.arange(32) // 4 % 2).float().expand(3, 32, 32)
    tint = torch.tensor([1.0, 0.8, 0.6]).view(3, 1, 1)
    with torch.inference_mode():
        plain, tinted, turned = backbone(torch.stack([upright, upright * tint, upright.mT]))
    assert (plain - tinted).norm() < (plain - turned).norm()
    assert "net.encoder.layer.0.attention.attention.key.weight" in backbone.state_dict()
