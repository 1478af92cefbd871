"""Feeds, augmentation, and the nets and portfolio that are generated for an image's size."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from keirin.data.encoding.raw_inputs import Images
from keirin.data.profile import Profile
from keirin.data.split_sizes import SplitSizes
from keirin.families import load_family
from keirin.nets.feeds import CPU, ImageFeed
from keirin.nets.training.augmentation import Augmenter
from keirin.nets.training.batches import Batches
from keirin.nets.training.schedules import learning_rate
from keirin.planning.planner import plan_job
from keirin.plugins import ImageShape
from keirin.plugins.definition import TrainingSpec
from keirin.spec.schemas import load_spec
from tests.support.devices import DEVICES

sides = st.integers(2, 12)


def pixels(n_rows, height, width, channels):
    return np.random.RandomState(0).randint(1, 256, (n_rows, height, width, channels)).astype(np.uint8)


def augmented(batch, device="cpu", **training):
    torch.manual_seed(0)
    augment = Augmenter(TrainingSpec(**training), batch.shape[1:3], [0.0] * batch.shape[3], torch.device(device))
    return augment(torch.tensor(batch, device=device)).cpu().numpy()


@pytest.mark.parametrize("device", DEVICES)
@given(height=sides, width=sides, channels=st.sampled_from([1, 3]), crop=st.floats(0.01, 0.5))
@settings(max_examples=25, deadline=None)
def test_a_crop_is_a_window_of_the_image_padded_with_its_reflection(device, height, width, channels, crop):
    batch = pixels(4, height, width, channels)
    dy, dx = (min(max(round(crop * side), 1), side - 1) for side in (height, width))
    for image, cropped in zip(batch, augmented(batch, device, crop=crop), strict=True):
        padded = np.pad(image, [(dy, dy), (dx, dx), (0, 0)], "reflect")
        assert any(
            (padded[y : y + height, x : x + width] == cropped).all()
            for y in range(2 * dy + 1)
            for x in range(2 * dx + 1)
        )


@pytest.mark.parametrize("device", DEVICES)
def test_each_augmentation_varies_within_a_batch_and_can_be_switched_off(device):
    batch = np.repeat(pixels(1, 8, 12, 3), 400, axis=0)
    assert (augmented(batch, device) == batch).all()
    assert len(np.unique(augmented(batch, device, crop=0.125), axis=0)) == 3 * 5

    flipped = augmented(batch, device, flip=True)
    is_mirrored = (flipped == batch[:, :, ::-1]).all(axis=(1, 2, 3))
    assert 150 < is_mirrored.sum() < 250 and (flipped[~is_mirrored] == batch[0]).all()

    cut = augmented(batch, device, cutout=0.5)
    holes = (cut == 0).all(axis=3)
    assert (cut[~holes] == batch[~holes]).all() and holes.any(axis=0).all()
    assert (holes.sum(axis=(1, 2)) == holes.any(axis=1).sum(axis=1) * holes.any(axis=2).sum(axis=1)).all()
    assert holes.sum(axis=(1, 2)).max() == 4 * 6


def test_augmentation_is_on_for_images_unless_switched_off():
    def training(**given):
        return (
            load_spec({"dataset": "-", "definitions": [{"family": "convnet", "training": given}]})
            .definitions[0]
            .training
        )

    assert training().crop and training().flip and training().cutout
    off = training(crop=False, flip=False, cutout=0)
    assert (off.crop, off.flip, off.cutout) == (0, False, 0)
    assert (training(optimizer="sgd").weight_decay, training(optimizer="sgd").warmup) == (0, training().warmup)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("channels", [1, 3])
def test_a_feed_gives_channels_last_shares_and_shrinks_alike_on_every_device(device, channels):
    batch, rows = pixels(5, 40, 24, channels), torch.tensor([2, 0])
    images = Images(batch, np.array([4, 1, 3]))
    taken = ImageFeed(images, torch.device(device)).take(rows)["images"]
    assert taken.is_contiguous(memory_format=torch.channels_last)
    assert (taken.permute(0, 2, 3, 1).cpu() * 255).round().tolist() == batch[[3, 4]].tolist()
    ours, on_cpu = (ImageFeed(images, d, size=(10, 6)).take(rows)["images"].cpu() for d in (torch.device(device), CPU))
    assert ours.shape == (2, channels, 10, 6) and (ours - on_cpu).abs().max() < 1.5 / 255


@given(
    st.sampled_from(["convnet", "resnet"]), st.integers(4, 200), st.integers(4, 200), st.none() | st.integers(4, 100)
)
@settings(max_examples=20, deadline=None)
def test_a_generated_net_has_the_parameters_and_multiplications_that_its_family_counts(name, height, width, resolution):
    family = load_family(name)
    shape = ImageShape(height=height, width=width, channels=3, mean=(0.5,) * 3, std=(0.2,) * 3, d_out=7)
    params = family.settle(family.schema().load({"width": 4, "resolution": resolution}), shape)
    assert family.settle(family.schema().load(params), shape) == params
    net, feed = (
        family.build(params, shape),
        family.feed(params, {"images": Images.of(pixels(2, height, width, 3))}, CPU),
    )
    with FlopCounterMode(display=False) as counter:
        assert net(**feed.take(torch.arange(2))).shape == (2, 7)
    assert sum(p.numel() for p in net.parameters()) == family.n_parameters(params, shape)
    assert counter.get_flop_counts()["Global"][torch.ops.aten.convolution] == 4 * family.n_multiplications(
        params, shape
    )


def planned(side, n_train, **spec):
    form = {"width": side, "height": side, "channels": 3}
    profile = Profile(
        kind="images",
        rows=0,
        unlabelled=0,
        task="multiclass",
        label="folder",
        classes=dict.fromkeys("abc", 1),
        columns=(),
        format=form,
        warnings=(),
    )
    parts = SplitSizes(train=n_train, validation=n_train // 4 + 1, test=n_train // 4, folds=1, validation_varies=True)
    return plan_job(load_spec({"dataset": "-", **spec}), profile, parts)[1]


def test_larger_images_get_deeper_nets():
    listed = [{"family": "resnet"}, {"family": "resnet", "params": {"resolution": 224}}]
    depths = [[len(d.params["widths"]) for d in planned(side, 100, definitions=listed)] for side in (16, 32, 64, 224)]
    assert depths == [[2, 2], [3, 3], [4, 4], [4, 6]]


@given(st.integers(4, 300), st.integers(2, 2_000_000), st.integers(1, 100), st.none() | st.floats(1, 1e6))
@settings(max_examples=40, deadline=None)
def test_every_schedule_of_the_portfolio_ends_within_the_race(side, n_train, max_epochs, time):
    for definition in planned(side, n_train, race={"max_epochs": max_epochs}, time=time):
        assert 1 <= definition.training.epochs <= max_epochs and definition.training.steps_per_epoch >= 1


@pytest.mark.parametrize(("schedule", "last"), [("linear", 0.125), ("cosine", 0.03806), ("constant", 1)])
def test_the_rate_rises_through_the_warmup_and_then_follows_its_schedule(schedule, last):
    training = TrainingSpec(lr=1, warmup=0.2, schedule=schedule, epochs=2)
    rates = [learning_rate(training, step=step, steps_per_epoch=5) for step in range(10)]
    assert (rates[:3], rates[-1]) == ([0.5, 1, 1], pytest.approx(last, abs=1e-5))


def test_batches_by_length_hold_every_row_once_and_little_padding():
    lengths = torch.tensor(np.random.RandomState(0).randint(1, 1000, 2000))
    batches = Batches(2000, 32, seed=0, device=CPU, lengths=lengths)
    one_pass = list(batches.between(0, batches.steps_per_pass))
    assert sorted(torch.cat(one_pass).tolist()) == list(range(2000))
    assert sum(len(rows) * lengths[rows].max() for rows in one_pass) < 1.1 * lengths.sum()
    assert [rows.tolist() for rows in batches.between(5, 9)] == [rows.tolist() for rows in one_pass[5:9]]
