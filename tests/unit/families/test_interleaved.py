import random
from copy import deepcopy

import pytest
import torch
from torch import nn

from keirin import registry
from keirin.families.layers import interleaved as module
from keirin.families.layers.interleaved import BatchNorm2d, Conv2d, MaxPool2d, interleaved, n_in_blocks, separated
from keirin.nets.feeds import CPU, images_per_batch
from keirin.plugins import ImageShape


@pytest.fixture(autouse=True)
def on_any_cpu(monkeypatch):
    monkeypatch.setattr(module, "_has_kernels", lambda: True)


def random_images(seed):
    """Of few values, so that there are ties."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    shape = (draw.choice([64, 70, 99, 128]), draw.randint(5, 12), draw.randint(5, 12), draw.choice([1, 3, 8, 17]))
    return draw, torch.randint(-2, 3, shape).float().permute(0, 3, 1, 2)


def passes(layer, images, *, in_blocks, dtype=torch.float32):
    """The outputs, all gradients and the buffers."""
    images = images.clone().requires_grad_()
    maps = interleaved(images) if in_blocks else images
    assert maps.ndim == 4 + in_blocks
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        outputs = separated(layer(maps.to(dtype)))
    gradient = torch.randint(-4, 5, outputs.shape, generator=torch.Generator().manual_seed(0)).to(outputs.dtype)
    return [outputs, *torch.autograd.grad(outputs, [images, *layer.parameters()], gradient), *layer.buffers()]


def assert_near(found, expected, share):
    for one, other in zip(found, expected, strict=True):
        torch.testing.assert_close(one, other, rtol=0, atol=share * max(other.abs().max().item(), 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("seed", range(24))
def test_pool_is_torchs_with_ties_and_nan(seed, dtype):
    draw, images = random_images(seed)
    for value in (torch.nan, torch.inf, -torch.inf):
        images[torch.rand(images.shape) < 0.02] = value
    window = draw.choice([(2, 2, 0), (2, 2, 0), (2, 2, 1), (3, 2, 1), (3, 3, 0), (2, 1, 0), (1, 1, 0)])
    ours, theirs = (kind(*window, ceil_mode=seed % 2 == 1) for kind in (MaxPool2d, nn.MaxPool2d))
    expected = passes(theirs, images, in_blocks=False, dtype=dtype)
    exactly = {"rtol": 0, "atol": 0, "equal_nan": True}
    torch.testing.assert_close(passes(ours, images, in_blocks=True, dtype=dtype), expected, **exactly)
    with torch.inference_mode():
        torch.testing.assert_close(separated(ours(interleaved(images).to(dtype))), expected[0], **exactly)


@pytest.mark.parametrize(("dtype", "share"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("seed", range(16))
def test_convolution_is_torchs(seed, dtype, share):
    draw, images = random_images(seed)
    kernel = draw.randint(1, 5)
    sizes = (images.shape[1], draw.choice([1, 5, 16]), kernel, draw.randint(1, 3), draw.randrange(kernel))
    ours, theirs = (kind(*sizes, bias=seed % 3 > 0) for kind in (Conv2d, nn.Conv2d))
    ours.to(memory_format=torch.channels_last).load_state_dict(theirs.state_dict())
    # In float64, which never reaches oneDNN: torch's own layer has the faults that ours steps around.
    exact = passes(theirs.double(), images, in_blocks=False, dtype=torch.float64)
    expected = [tensor.float() for tensor in exact]
    assert_near([tensor.float() for tensor in passes(ours, images, in_blocks=True, dtype=dtype)], expected, share)
    assert_near(passes(ours, images, in_blocks=False), expected, 1e-4)
    images[3, 0, 0, 0] = torch.nan
    assert torch.equal(separated(ours(interleaved(images))).isnan(), theirs(images.double()).isnan())


@pytest.mark.parametrize(
    ("height", "width", "kernel", "padding"), [(2, 2, 3, 1), (1, 11, 2, 1), (3, 3, 5, 2), (4, 11, 5, 1), (14, 1, 5, 2)]
)
@pytest.mark.parametrize("channels", [(1, 8), (8, 16)])
def test_a_kernel_larger_than_its_map_gets_its_gradient_in_bf16(height, width, kernel, padding, channels):
    torch.manual_seed(0)
    images, layer = torch.rand(128, channels[0], height, width), Conv2d(*channels, kernel, padding=padding)
    expected = passes(layer, images, in_blocks=False)
    found = passes(layer, images, in_blocks=True, dtype=torch.bfloat16)
    assert_near([tensor.float() for tensor in found], expected, 2e-2)


@pytest.mark.parametrize(("dtype", "share"), [(torch.float32, 1e-4), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("seed", range(6))
def test_batch_norm_is_torchs(seed, dtype, share):
    _, images = random_images(seed)
    ours, theirs = (kind(images.shape[1]).train(seed > 1) for kind in (BatchNorm2d, nn.BatchNorm2d))
    expected = passes(theirs, images, in_blocks=False, dtype=dtype)
    assert_near(passes(ours, images, in_blocks=True, dtype=dtype), expected, share)


CONV = {"type": "conv", "channels": 4}


@pytest.mark.parametrize(
    "layers",
    [
        [CONV, "max_pool", "batch_norm", "gelu"],
        ["max_pool", CONV, "tanh", "max_pool", "dropout", CONV],
        [CONV, "max_pool", "layer_norm", "residual", CONV | {"groups": 2}],
        [CONV, CONV, "silu", "max_pool", {"type": "dense", "width": 5}, "batch_norm"],
    ],
)
def test_nets_give_what_they_give_without_blocks(monkeypatch, layers):
    torch.manual_seed(0)
    images, family = torch.rand(96, 1, 9, 12), registry.families.create("layers")
    shape = ImageShape(height=9, width=12, channels=1, mean=(0.5,), std=(0.3,), d_out=3)
    built = family.build(family.schema().load({"layers": layers}), shape)

    def results():
        net, axes = deepcopy(built), []
        first = next(one for one in net.modules() if isinstance(one, Conv2d))
        first.register_forward_hook(lambda _, __, maps: axes.append(maps.ndim))
        torch.manual_seed(0)
        outputs = net(images)
        gradients = torch.autograd.grad(outputs.sin().mean(), list(net.parameters()), create_graph=True)
        sum(gradient.square().sum() for gradient in gradients).backward()
        with torch.inference_mode():
            return axes[0], [outputs, *gradients, first.weight.grad, *net.buffers(), net.eval()(images)]

    n_axes, found = results()
    monkeypatch.setattr(module, "_has_kernels", lambda: False)
    n_plain_axes, expected = results()
    assert (n_axes, n_plain_axes) == (5, 4)
    assert_near(found, expected, 1e-3)


@pytest.mark.parametrize(
    "images",
    [
        torch.zeros(1, 1, 8, 8),
        torch.zeros(63, 1, 8, 8),
        torch.zeros(67, 1, 8, 8),
        torch.zeros(64, 1, 65, 65),
        torch.zeros(64, 1, 8, 8, dtype=torch.float64),
        torch.zeros(64, 1, 8, 8, device="meta"),
    ],
)
def test_other_batches_stay_as_they_are(images):
    assert interleaved(images) is images
    assert separated(images) is images


@pytest.mark.parametrize("side", [5, 12, 28, 32, 40])
def test_batches_of_small_images_are_predicted_in_blocks(side):
    assert interleaved(torch.zeros(images_per_batch(side**2, CPU), 1, side, side)).ndim == 5


@pytest.mark.parametrize(
    ("layers", "count"),
    [
        ([], 0),
        ([Conv2d(1, 8, 3), nn.ReLU()], 0),
        ([Conv2d(1, 32, 3), MaxPool2d(2)], 0),
        ([Conv2d(1, 8, 3, stride=2), MaxPool2d(2)], 0),
        ([Conv2d(1, 8, 3), nn.GroupNorm(2, 8), MaxPool2d(2)], 0),
        ([Conv2d(1, 8, 3), MaxPool2d(2), BatchNorm2d(8), nn.ReLU(), Conv2d(8, 8, 3), nn.ReLU()], 4),
        ([Conv2d(1, 8, 3), MaxPool2d(2), Conv2d(8, 32, 3), MaxPool2d(2)], 0),
    ],
)
def test_blocks_last_until_the_last_pool_of_narrow_layers(layers, count):
    assert n_in_blocks(nn.Sequential(*layers)) == count
