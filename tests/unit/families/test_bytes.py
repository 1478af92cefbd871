import pytest
import torch
from marshmallow import ValidationError

from keirin import limits
from keirin.families.byte_convnet import ByteConvnet
from keirin.families.perceiver import Perceiver
from keirin.plugins import ByteShape

PLAIN = {"ngrams": 1, "kernel": 1, "patch": 1, "blocks": 0, "width": 6, "dropout": 0, "max_bytes": 50}
UNEVEN = {"ngrams": 8, "buckets": 101, "kernel": 6, "patch": 11, "blocks": 2, "width": 16, "embedding": 3}
FAMILIES = pytest.mark.parametrize("family", [Perceiver(), ByteConvnet()], ids=["perceiver", "byte_convnet"])
NETS = pytest.mark.parametrize(
    ("family", "params"),
    [
        (Perceiver(), {}),
        (Perceiver(), PLAIN | {"heads": 3, "latents": 1}),
        (Perceiver(), UNEVEN),
        (ByteConvnet(), {}),
        (ByteConvnet(), PLAIN),
        (ByteConvnet(), UNEVEN),
    ],
)
LENGTHS = [0, 1, 2, 7, 8, 9, 23, 40]


def build(family, params, d_out=3):
    """With every weight disturbed, since one that starts at zero could hide a leak."""
    torch.manual_seed(0)
    net = family.build(family.schema().load(params), ByteShape(d_out=d_out)).eval()
    with torch.no_grad():
        for weight in net.parameters():
            weight.add_(torch.randn_like(weight), alpha=0.05)
    return net


def random_rows(lengths):
    return [torch.randint(256, (length,)) for length in lengths]


def run(net, rows, n_bytes):
    content = torch.randint(256, (len(rows), n_bytes))
    for padded, row in zip(content, rows, strict=True):
        padded[: len(row)] = row
    return net(content=content, lengths=torch.tensor([len(row) for row in rows]))


@NETS
@pytest.mark.parametrize("d_out", [1, 5])
def test_parameters_are_counted_exactly(family, params, d_out):
    net = build(family, params, d_out)
    counted = family.n_parameters(family.schema().load(params), ByteShape(d_out=d_out))
    assert counted == sum(weight.numel() for weight in net.parameters())
    assert run(net, random_rows([3, 8]), 8).shape == (2, net.output.out_features) == (2, d_out)


@NETS
def test_padding_and_other_rows_do_not_change_a_prediction(family, params):
    net, rows = build(family, params), random_rows(LENGTHS)
    alone = torch.cat([run(net, [row], max(8, -(-len(row) // 8) * 8)) for row in rows])
    for n_bytes in (40, 40, 56):
        torch.testing.assert_close(run(net, rows, n_bytes), alone, atol=1e-5, rtol=0)


@NETS
def test_the_first_and_last_bytes_both_count(family, params):
    net, [row] = build(family, params), random_rows([16])
    rows = [row, row.clone(), row.clone()]
    rows[1][0] ^= 1
    rows[2][-1] ^= 1
    outputs = run(net, rows, 16)
    assert ((outputs[1:] - outputs[0]).abs().amax(dim=1) > 1e-5).all()


@FAMILIES
@pytest.mark.parametrize("max_bytes", [1, 13])
def test_bytes_past_the_cap_are_not_read(family, max_bytes):
    net, [row] = build(family, {"max_bytes": max_bytes}), random_rows([16])
    torch.testing.assert_close(run(net, [row], 16), run(net, [row[:max_bytes]], 16), atol=1e-5, rtol=0)


@NETS
@pytest.mark.parametrize("is_bf16", [False, True])
@pytest.mark.parametrize("lengths", [LENGTHS, [0, 0]])
def test_gradients_are_finite_even_for_empty_rows(family, params, is_bf16, lengths):
    net = build(family, params).train()
    with torch.autocast("cpu", torch.bfloat16, enabled=is_bf16):
        outputs = run(net, random_rows(lengths), 40)
    outputs.float().square().sum().backward()
    assert all(weight.grad.isfinite().all() for weight in net.parameters())


@FAMILIES
def test_the_weights_alone_restore_a_net(family):
    net, rows = build(family, {}), random_rows(LENGTHS)
    restored = family.build(family.schema().load({}), ByteShape(d_out=3)).eval()
    restored.load_state_dict(net.state_dict())
    torch.testing.assert_close(run(restored, rows, 40), run(net, rows, 40))


@FAMILIES
def test_loaded_params_load_again_unchanged(family):
    params = family.schema().load({})
    assert params["column"] is None
    assert family.schema().load(params) == params


@pytest.mark.parametrize(
    ("family", "params", "message"),
    [
        (Perceiver(), {"width": 50, "heads": 4}, "4 does not divide the width, which is 50"),
        (Perceiver(), {"max_bytes": limits.CONTENT_BYTES + 1}, f"use 1 to {limits.CONTENT_BYTES}"),
        (ByteConvnet(), {"max_bytes": 0}, "0 is out of range"),
        (ByteConvnet(), {"patches": 2}, 'Did you mean "patch"'),
    ],
)
def test_bad_params_are_refused(family, params, message):
    with pytest.raises(ValidationError, match=message):
        family.schema().load(params)
