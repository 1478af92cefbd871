"""Each race's nets on random data of its shape, in Keirin's learner or in the tuned loop."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.speed.peers.loops import TunedLoop
from benchmarks.speed.peers.race import RATES, SIDE, Net, Race
from benchmarks.speed.peers.reading import Data
from benchmarks.speed.peers.reading import Part as TensorPart
from benchmarks.speed.specs import definition_of
from keirin.data.encoding.dataset import EncodedDataset, EncodedFold
from keirin.data.encoding.encoder import CategoricalColumn, Encoder, NumericColumn
from keirin.data.encoding.raw_inputs import IMAGES, Images
from keirin.nets.devices import claim_device
from keirin.planning.plan import Plan
from keirin.plugins import Definition, ImageShape, Part
from keirin.plugins.definition import DefinitionSpec, Training
from keirin.spec.schemas import load_spec
from keirin.targets import target_of
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.setup import Setup
from keirin_worker.chunks.stacked import StackedLearner

Epoch = Callable[[], object]  # trains the next epoch, and returns once the device has

N_ROWS = {"table": 31_258, "images": 10_000}
N_NUMERIC, N_CODES = 6, (9, 16, 7, 15, 6, 5, 2, 42)  # as in Adult


def claim(loop: str, name: str) -> torch.device:
    torch.set_num_threads(1)
    if loop != "tuned":
        device = claim_device(0, name)
        torch.backends.cudnn.allow_tf32 = True  # as the tuned loop has it
        return device
    torch.backends.cudnn.benchmark = True
    return torch.device(name)


def describe(device: torch.device) -> dict[str, str | None]:
    card = torch.cuda.get_device_properties(device) if device.type == "cuda" else None
    name = f"{card.name if card else device.type}, torch {torch.__version__}"
    return {"name": name, "uuid": f"GPU-{str(card.uuid).removeprefix('GPU-')}" if card else None}


def epochs_of(loop: str, race: Race, device: torch.device, share: float) -> list[Epoch]:
    """One for each shape of net: the learning rate does not change the work."""
    nets = [net for net in race.nets.values() if net.lr == RATES[0]]
    fold = random_fold(race, max(round(share * N_ROWS[race.kind]), race.batch_size))
    if loop == "tuned":
        return _tuned(race, nets, fold, device)
    return _keirin(race, nets, fold, device, loop)


def random_fold(race: Race, n_rows: int) -> EncodedFold:
    return _table(n_rows) if race.kind == "table" else _images(n_rows)


def _table(n_rows: int) -> EncodedFold:
    random = np.random.default_rng(0)
    scaling = {"lowest": -9.0, "highest": 9.0, "mean": 0.0, "scale": 1.0, "median": 0.0, "spread": 1.0}
    number = NumericColumn(name="", **scaling, bin_edges=[-9.0, 9.0], tree_edges=[-9.0, 9.0], flags_gaps=False)
    encoder = Encoder(
        numeric=[replace(number, name=f"number {i}") for i in range(N_NUMERIC)],
        categorical=[
            CategoricalColumn(name=f"category {i}", categories=list(map(str, range(1, n_codes))))
            for i, n_codes in enumerate(N_CODES)
        ],
        n_classes=2,
    )
    numeric = random.standard_normal((n_rows, N_NUMERIC), np.float32)
    inputs = {"numeric": numeric, "categorical": random.integers(N_CODES, size=(n_rows, len(N_CODES)))}
    part = Part(inputs, random.integers(2, size=n_rows).astype(np.float64))
    return EncodedFold(encoder, part, part)


def _images(n_rows: int) -> EncodedFold:
    random = np.random.default_rng(0)
    shape = ImageShape(height=SIDE, width=SIDE, channels=1, mean=(0.5,), std=(0.29,), d_out=10)
    pixels = random.integers(256, size=(n_rows, SIDE, SIDE, 1), dtype=np.uint8)
    part = Part({IMAGES: Images.of(pixels)}, random.integers(shape.d_out, size=n_rows).astype(np.float64))
    return EncodedFold(Encoder(n_classes=shape.d_out, image=shape), part, part)


def _keirin(race: Race, nets: list[Net], fold: EncodedFold, device: torch.device, loop: str) -> list[Epoch]:
    precision = "bf16" if loop == "keirin-bf16" else "fp32"
    data, classes = EncodedDataset((fold,)), map(str, range(fold.encoder.n_classes))
    target = target_of("binary", classes, "1") if race.kind == "table" else target_of("multiclass", classes)
    plan = Plan(dataset="random", metric=target.default_metric, tune_threshold=False, precision=precision)
    listed = load_spec({"dataset": "random", "definitions": [definition_of(race, net) for net in nets]}).definitions
    planned = {"loss": "cross_entropy", "epochs": 10**6, "class_weights": "none"}

    def next_epoch(given: DefinitionSpec) -> Epoch:
        training = Training(**vars(given.training) | planned)
        definition = Definition(**vars(given) | {"training": training}, last_epoch=training.epochs)
        setup = Setup(definition, plan, data, target, str(device))
        learner = setup.family.learner(definition, setup.fold(0), setup.context())
        kind = StackedLearner if loop == "keirin-cuda-graphs" else FoldedLearner
        return kind([learner], [setup.fold(0)], loss=training.loss).train_epoch

    return list(map(next_epoch, listed))


def _tuned(race: Race, nets: list[Net], fold: EncodedFold, device: torch.device) -> list[Epoch]:
    given = fold.train.inputs
    if image := fold.encoder.image:
        pixels = torch.tensor(given[IMAGES].pixels, device=device)
        inputs = ((pixels / 255 - image.mean[0]) / image.std[0]).permute(0, 3, 1, 2)
    else:
        one_hot = [np.eye(n, dtype=np.float32)[codes] for n, codes in zip(N_CODES, given["categorical"].T, strict=True)]
        inputs = torch.tensor(np.hstack([given["numeric"], *one_hot]), device=device)
    part = TensorPart(inputs, torch.tensor(fold.train.labels, device=device).long())

    def epoch(loop: TunedLoop) -> float:
        loop.train_epoch(part)
        return loop.n_steps.item()  # the copy waits for all that was queued on the device

    return [partial(epoch, TunedLoop(race, net.name, Data(part, part, part, fold.encoder.n_classes))) for net in nets]
