import json
import os
import subprocess
import sys
from copy import deepcopy
from random import Random

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from marshmallow import ValidationError
from torch.nn import functional

from keirin.checks import input_error
from keirin.families.layers import Layers
from keirin.families.layers.net import _Conv2d
from keirin.families.layers.schema import spelled_out
from keirin.families.layers.sizes import infer_sizes
from keirin.plugins import ImageShape
from tests.support.samples import ROOT

FAMILY = Layers()
CONV = {"type": "conv", "channels": 8}
EVERY_TYPE = [
    *(CONV, "batch_norm", "relu", {"type": "conv", "channels": 8, "groups": 4}, "group_norm", "gelu", "max_pool"),
    *("residual", {"type": "residual", "channels": 16, "stride": 2}, "dropout", "layer_norm", "average_pool"),
    *("global_average_pool", "flatten", {"type": "dense", "width": 8}, "batch_norm", "silu", "dropout", "tanh"),
]


def image_shape(height=12, width=12, channels=3, d_out=4):
    mean, std = (0.5,) * channels, (0.25,) * channels
    return ImageShape(height=height, width=width, channels=channels, mean=mean, std=std, d_out=d_out)


def images(shape, n_rows):
    return torch.rand(n_rows, shape.height, shape.width, shape.channels).permute(0, 3, 1, 2)


def load(layers):
    return FAMILY.schema().load({"layers": layers})


def layer(kind, **strategies):
    return st.fixed_dictionaries({"type": st.just(kind), **strategies})


@st.composite
def convs(draw):
    kernel, groups = draw(st.integers(1, 5)), draw(st.sampled_from([1, 1, 1, 2, 3]))
    sizes = {"channels": groups * draw(st.integers(1, 4)), "padding": draw(st.integers(0, kernel - 1))}
    return {"type": "conv", "kernel": kernel, "groups": groups, "stride": draw(st.integers(1, 3)), **sizes}


@st.composite
def pools(draw):
    kind, size = draw(st.sampled_from(["max_pool", "average_pool"])), draw(st.integers(1, 4))
    return {"type": kind, "size": size, "stride": draw(st.integers(1, 3)), "padding": draw(st.integers(0, size // 2))}


anywhere = st.one_of(
    st.sampled_from(["batch_norm", "layer_norm", "relu", "gelu", "silu", "tanh", "dropout"]),
    layer("group_norm", groups=st.integers(1, 3)),
)
residuals = layer("residual", channels=st.none() | st.integers(1, 6), stride=st.integers(1, 3))
layer_lists = st.tuples(
    st.lists(convs() | pools() | residuals | anywhere, max_size=6),
    st.lists(st.sampled_from(["flatten", "global_max_pool", "global_average_pool"]), max_size=1),
    st.lists(layer("dense", width=st.integers(1, 6)) | anywhere, max_size=3),
).map(lambda parts: [entry for part in parts for entry in part])
shapes = st.builds(image_shape, st.integers(1, 12), st.integers(1, 12), st.sampled_from([1, 3]), st.integers(1, 3))


def run_in_plain_torch(entry, units):
    match entry:
        case {"type": "conv", "channels": channels, "kernel": kernel, "groups": groups}:
            conv = torch.nn.Conv2d(units.shape[1], channels, kernel, entry["stride"], entry["padding"], groups=groups)
            return conv(units)
        case {"type": "residual", "channels": channels, "stride": stride}:
            return torch.nn.Conv2d(units.shape[1], channels or units.shape[1], 3, stride, 1)(units)
        case {"type": "max_pool" | "average_pool" as kind}:
            pool = functional.max_pool2d if kind == "max_pool" else functional.avg_pool2d
            return pool(units, entry["size"], entry["stride"], entry["padding"])
        case {"type": "global_max_pool" | "global_average_pool"}:
            return units.mean(dim=(2, 3))
        case {"type": "group_norm" | "layer_norm"}:
            return functional.group_norm(units, entry.get("groups", 1))
        case {"type": "flatten"}:
            return units.flatten(1)
        case {"type": "dense", "width": width}:
            return torch.zeros(len(units), width)
    return units


def first_that_torch_cannot_run(layers, shape):
    units = images(shape, 1)
    for index, entry in enumerate(layers):
        try:
            units = run_in_plain_torch(spelled_out(entry), units)
        except (RuntimeError, ValueError):
            return index
    return None


@settings(max_examples=200)
@given(layer_lists, shapes)
@example(["layer_norm"], image_shape())
def test_a_list_is_refused_where_torch_would_fail_and_otherwise_runs_as_inferred(layers, shape):
    params = load(layers)
    assert FAMILY.schema().load(json.loads(json.dumps(params))) == params
    if (index := first_that_torch_cannot_run(params["layers"], shape)) is not None:
        with pytest.raises(ValidationError) as refusal:
            FAMILY.settle(params, shape)
        assert list(refusal.value.messages["layers"]) == [index]
        return
    assert FAMILY.settle(params, shape) == params
    net, units = FAMILY.build(params, shape), images(shape, 2)
    assert FAMILY.n_parameters(params, shape) == sum(weight.numel() for weight in net.parameters())
    net(images=units).sum().backward()
    for module, sized in zip(net.layers, infer_sizes(params["layers"], shape)[:-1], strict=True):
        units = module(units)
        assert units.shape[1:] == sized.size_out
    assert net.eval()(images=images(shape, 1)).shape == (1, shape.d_out)


def hold_strided_gradients_to_those_in_float64():
    torch.manual_seed(0)
    for entry in ({"type": "residual"}, {"type": "conv", "kernel": 1}):
        for channels, stride in ((1, 2), (3, 2), (3, 3)):
            shape = image_shape(30, 30, channels)  # the stride must divide the sides
            net, batch = FAMILY.build(load([entry | {"channels": 16, "stride": stride}]), shape), images(shape, 32)
            exact = deepcopy(net).double()
            found = torch.autograd.grad(net(batch).square().mean(), list(net.parameters()))
            expected = torch.autograd.grad(exact(batch.double()).square().mean(), list(exact.parameters()))
            torch.testing.assert_close(found, expected, rtol=1e-2, atol=1e-3, check_dtype=False)


def test_a_stride_over_few_channels_trains_on_a_cpu_without_avx512():
    """In a process of its own, since oneDNN settles its instructions once, and the failure is a crash."""
    program = "from tests.unit.families.test_layers import *; hold_strided_gradients_to_those_in_float64()"
    env = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, env=env, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()


def passes(conv, batch):
    """The outputs and all gradients."""
    batch = batch.clone().requires_grad_()
    outputs = conv(batch)
    gradient = torch.randint(-4, 5, outputs.shape, generator=torch.Generator().manual_seed(0)).to(outputs.dtype)
    return [outputs, *torch.autograd.grad(outputs, [batch, *conv.parameters()], gradient)]


@pytest.mark.parametrize("kernel", [1, 2, 3, 5])
@pytest.mark.parametrize("seed", range(12))
def test_a_convolution_is_torchs_even_where_it_strides_by_itself(kernel, seed):
    random = Random(seed)
    torch.manual_seed(seed)
    shape = (random.choice([64, 70, 99]), random.randint(5, 12), random.randint(5, 12), [1, 3, 8, 17][seed % 4])
    batch = torch.randint(-2, 3, shape).float().permute(0, 3, 1, 2)
    groups = random.choice([1, shape[3]])
    sizes = (shape[3], groups * random.choice([1, 5, 16]), kernel, 1 + seed % 3, random.randrange(kernel))
    ours, theirs = (kind(*sizes, groups=groups, bias=seed < 8) for kind in (_Conv2d, torch.nn.Conv2d))
    ours.to(memory_format=torch.channels_last).load_state_dict(theirs.state_dict())
    # In float64, which never reaches oneDNN: torch's own layer has the fault that ours steps around.
    for found, exact in zip(passes(ours, batch), passes(theirs.double(), batch.double()), strict=True):
        torch.testing.assert_close(found, exact.float(), rtol=0, atol=1e-4 * max(exact.abs().max().item(), 1))
    batch[3, 0, 0, 0] = torch.nan
    assert torch.equal(ours(batch).isnan(), theirs(batch.double()).isnan())


def test_settings_that_are_left_out_are_filled_in():
    assert load([CONV, {"type": "relu"}, {"type": "max_pool", "size": 3}, CONV | {"kernel": 4}])["layers"] == [
        {"type": "conv", "channels": 8, "kernel": 3, "stride": 1, "padding": 1, "groups": 1},
        "relu",
        {"type": "max_pool", "size": 3, "stride": 3, "padding": 0},
        {"type": "conv", "channels": 8, "kernel": 4, "stride": 1, "padding": 0, "groups": 1},
    ]


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("conv", "layers: Expected a list of layers"),
        (["relu"] * 201, "layers: A net takes at most 200 layers."),
        ([CONV, "maxpool"], 'layers[1]: "maxpool" is not a type of layer. Did you mean "max_pool"?'),
        ([{"conv": 32}], "layers[0]: Expected a type"),
        ([{"type": ["conv"]}], "layers[0]: Expected a type"),
        ([None], "layers[0]: Expected a type"),
        (["conv"], "layers[0].channels: In this conv: Missing"),
        ([CONV | {"kernel_size": 3}], 'layers[0].kernel_size: In this conv: Unknown key. Did you mean "kernel"?'),
        ([CONV | {"stride": 0}], "layers[0].stride: In this conv: 0 is out of range"),
        ([CONV | {"padding": "same"}], "layers[0].padding: In this conv: Give a number of pixels"),
        ([CONV | {"padding": 3}], "layers[0].padding: In this conv: 3 is too wide for a kernel of 3: use 0 to 2."),
        ([CONV | {"groups": 3}], "layers[0].groups: In this conv: 3 does not divide its 8 channels."),
        ([{"type": "max_pool", "padding": 2}], "layers[0].padding: In this max_pool: 2 is too wide for a size of 2"),
        (["flatten", "relu", CONV], "layers[2]: This conv needs an image, but layers[0] (flatten) has made a vector."),
        (["max_pool"] * 4, "layers[3]: This max_pool has a size of 2, but its input is only 1x1 pixels."),
        ([CONV | {"kernel": 14}], "layers[0]: This conv has a kernel of 14, but its input is only 12x12 pixels."),
        ([CONV | {"groups": 2}], "layers[0]: This conv has 2 groups, which do not divide its input's 3 channels."),
        ([CONV, "global_max_pool", "group_norm"], "layers[2]: This group_norm would standardise each value by itself"),
    ],
)
def test_a_bad_list_is_refused_with_the_layer_named(layers, message):
    with pytest.raises(ValidationError) as refusal:
        FAMILY.settle(load(layers), image_shape())
    assert str(input_error(refusal.value.messages)).startswith(message)


def test_the_default_list_is_complete_and_fits_small_images():
    params = FAMILY.schema().load({})
    assert FAMILY.settle(params, image_shape(4, 4)) == FAMILY.schema().load(params)


def test_images_are_standardised_by_what_the_weights_hold():
    shape = image_shape()
    other = ImageShape(**vars(shape) | {"mean": (0.1, 0.2, 0.3), "std": (1.0, 0.0, 2.0)})
    net, restored, batch = FAMILY.build(load([]), shape), FAMILY.build(load([]), other), images(shape, 2)
    assert restored(images=batch).isfinite().all()
    restored.load_state_dict(net.state_dict())
    torch.testing.assert_close(restored(images=batch), net.output(((batch - 0.5) / 0.25).flatten(1)))


@pytest.mark.parametrize("is_bf16", [False, True])
def test_every_type_of_layer_trains_channels_last(is_bf16):
    shape = image_shape()
    net, batch = FAMILY.build(load(EVERY_TYPE), shape), images(shape, 4)
    with torch.autocast("cpu", torch.bfloat16, enabled=is_bf16):
        outputs = net(images=batch)
        assert net.layers[: EVERY_TYPE.index("average_pool")](batch).is_contiguous(memory_format=torch.channels_last)
    outputs.float().square().sum().backward()
    assert all(weight.grad.isfinite().all() for weight in net.parameters())
    assert net.layers[0].weight.is_contiguous(memory_format=torch.channels_last)
