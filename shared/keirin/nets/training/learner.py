"""The learner that all nets share: batches taken by index, fused steps, one sync an epoch."""

from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keirin import tensorfile
from keirin.data.encoder import Encoder
from keirin.families import traits
from keirin.learning.observed import N_SCORED, Observed, score_of_rows
from keirin.learning.seeds import derive_seed
from keirin.nets.debugging.graph import N_ROWS, graph_of
from keirin.nets.debugging.watch import Watch
from keirin.nets.devices import can_autocast, free_memory, is_out_of_memory
from keirin.nets.feeds import ImageFeed
from keirin.nets.inference import build_net, load_weights, run_net, to_arrays
from keirin.nets.training.allreduce import Team
from keirin.nets.training.augmentation import Augmenter
from keirin.nets.training.batches import Batches, shard_rows
from keirin.nets.training.gradients import Gradients, Take
from keirin.nets.training.optimisers import Optimiser
from keirin.nets.training.resident import ResidentFold, row_weights
from keirin.nets.training.schedules import learning_rate
from keirin.nets.training.warm_start import carried_over
from keirin.spec.records import Definition
from keirin.tensorfile import Arrays

T = TypeVar("T")


class NetLearner:
    hidden_row_seconds = 0.0

    def __init__(
        self,
        definition: Definition,
        data: ResidentFold,
        *,
        seed: int,
        threads: int = 1,
        precision: str = "fp32",
        shard: int = 0,
        team: Team | None = None,
        features: NDArray[np.float32] | None = None,
        metric: str | None = None,
        positive: int | None = None,
        debug: bool = False,
    ) -> None:
        """A `shard`, counted from 1, trains on its own share of the rows. With `features`, only a head trains."""
        training = definition.training
        torch.set_num_threads(threads)
        self.ran_out_of_memory, self.observed, self.validation_loss = False, Observed(), 0.0
        self._metric, self._positive = metric, positive
        self._scored: list[tuple[Tensor, Tensor]] | None = None  # rows and their outputs, near the end of an epoch
        self._data, self._training, self._team = data, training, team
        is_bf16 = precision == "bf16" and can_autocast(data.device)
        self._n_pieces = 1  # of each batch
        self._epoch = 0
        self._seed = derive_seed(seed, definition.name)
        self._reseed()
        self._net = _new_net(definition, data.encoder, features).to(data.device)
        self._feed, self._validation = data.feeds(definition, features)
        take: Take = self._feed.take
        if isinstance(self._feed, ImageFeed) and data.encoder.image:
            augmenter = Augmenter(training, self._feed.size, data.encoder.image.mean, data.device)
            take = partial(self._feed.take, augment=augmenter)
        self._gradients = Gradients(self._net, take, data, definition, is_bf16=is_bf16, debug=debug)
        self._optimiser = Optimiser(self._net, training, is_bf16=is_bf16)
        self._watch = Watch(self._net, n_epochs=training.epochs or 1) if debug else None

        n_rows, among, steps = len(data.train_targets), None, training.steps_per_epoch
        if shard:
            among = shard_rows(n_rows, shard=shard, n_shards=training.shards, seed=self._seed)
            n_rows, steps = len(among), steps and -(-steps // training.shards)
            self._seed = derive_seed(self._seed, "shard", shard)
        self._lengths = None if self._feed.lengths is None else torch.from_numpy(self._feed.lengths)
        self._batches = Batches(
            n_rows,
            training.batch_size,
            seed=self._seed,
            device=self._feed.rows_device,
            among=among,
            lengths=self._lengths,
        )
        self._steps_per_epoch = steps or self._batches.steps_per_pass
        if team:  # the ranks share the weights and the batches, but not dropout's masks
            self._seed = derive_seed(self._seed, "rank", team.rank)

    @property
    def n_bytes(self) -> int:
        if self._lengths is None:
            return 0
        steps = ((self._epoch - 1) * self._steps_per_epoch, self._epoch * self._steps_per_epoch)
        return int(self._lengths[torch.cat(list(self._batches.between(*steps)))].sum())

    def start_from(self, arrays: Arrays, known: Mapping[int, int]) -> None:
        """Take an earlier net's weights. `known` maps a class's index here to its index there."""
        load_weights(self._net, carried_over(arrays, to_arrays(self._net.state_dict()), known))

    def train_epoch(self, on_step: Callable[[], None]) -> float:
        first_step, end = self._epoch * self._steps_per_epoch, (self._epoch + 1) * self._steps_per_epoch
        self._epoch += 1
        if watch := self._watch:
            sample = self._feed.take(torch.zeros(N_ROWS, dtype=torch.int64, device=self._feed.rows_device))
            watch.begin_epoch(self._epoch, graph_of(self._net, sample) if self._epoch == 1 else None)
        self._reseed()
        self._net.train()
        total, n_rows, team = torch.zeros((), device=self._data.device), 0, self._team
        seconds = self._gradients.seconds = dict.fromkeys(("data", "forward", "backward", "optimiser"), 0.0)
        self._scored, started = None, perf_counter()
        scored_from = max(end - -(-N_SCORED // self._training.batch_size), first_step)
        for step, rows in enumerate(self._batches.between(first_step, end), start=first_step):
            on_step()
            if step == scored_from:
                self._scored = []
            own, weight = team.share(rows) if team else (rows, 1.0)
            if watch:
                watch.begin_batch(self._feed.take(own) if self._gradients.bypasses_hooks else None)
            loss = self._differentiate(own, weight)
            differentiated = perf_counter()
            total.add_(loss, alpha=rows.numel())
            n_rows += rows.numel()
            if team:
                team.sum_gradients(self._net)
            if watch:
                watch.after_backward(loss * (team.size if team else 1), is_last=step == end - 1)
            lr = learning_rate(self._training, step=step, steps_per_epoch=self._steps_per_epoch)
            self._optimiser.step(lr=lr, step=step)
            if watch:
                watch.after_step()
            seconds["optimiser"] += perf_counter() - differentiated
        seconds["data"] = perf_counter() - started - sum(seconds.values())
        if team:
            team.end_epoch(self._net, total)
        self.observed = Observed(
            n_rows=n_rows, seconds=seconds, train_score=self._train_score(), trace=watch.trace if watch else None
        )
        return total.item() / n_rows

    def predict_validation(self, on_step: Callable[[], None] = lambda: None) -> NDArray[np.float64]:
        run, n_rows = partial(run_net, self._net, self._validation, on_step=on_step), self._validation.rows_per_batch
        while (outputs := self._unless_too_large(n_rows > 1, partial(run, rows_per_batch=n_rows))) is None:
            n_rows //= 2
        self.validation_loss = self._mean_loss(outputs)
        with np.errstate(invalid="ignore"):  # the caller reports outputs that are not finite
            return self._data.encoder.predictions(outputs)

    def weights(self) -> bytes:
        return tensorfile.dumps("weights", to_arrays(self._net.state_dict()))

    def checkpoint(self) -> bytes:
        # The epoch stands for the schedule and the random state, which both derive from it.
        tensors = {f"net.{name}": tensor for name, tensor in self._net.state_dict().items()}
        tensors |= {f"optimiser.{name}": tensor for name, tensor in self._optimiser.state().items()}
        return tensorfile.dumps("checkpoint", to_arrays(tensors), epoch=self._epoch)

    def restore(self, checkpoint: bytes) -> None:
        arrays, header = tensorfile.loads("checkpoint", checkpoint)
        load_weights(self._net, tensorfile.under("net.", arrays))
        for name, tensor in self._optimiser.state().items():
            tensor.copy_(torch.from_numpy(arrays[f"optimiser.{name}"]))
        self._epoch = header["epoch"]

    def _train_score(self) -> float | None:
        if not self._scored or self._metric is None:
            return None
        rows, outputs = (torch.cat(tensors).cpu().numpy() for tensors in zip(*self._scored, strict=True))
        if not np.isfinite(outputs).all():
            return None
        predicted = self._data.encoder.predictions(outputs)
        return score_of_rows(self._data.train, rows, predicted, self._metric, self._positive)

    def _mean_loss(self, outputs: NDArray[np.float32]) -> float:
        part, device = self._data.validation, self._data.device
        targets = torch.tensor(self._data.encoder.targets(part.labels), device=device)
        losses = (
            self._gradients.loss.compute(torch.tensor(outputs, device=device), targets).detach().cpu().double().numpy()
        )
        weights = row_weights(part, self._training.class_weights)
        with np.errstate(all="ignore"):
            return float(losses.mean() if weights is None else losses.ravel() @ weights / weights.sum())

    def _reseed(self) -> None:
        """Seed the generators that initialisation and dropout draw on."""
        seed = derive_seed(self._seed, "epoch", self._epoch)
        torch.default_generator.manual_seed(seed)
        # Not torch.manual_seed, which queues a call for each kind of device that is not in use.
        if self._data.device.type != "cpu":
            torch.get_device_module(self._data.device).manual_seed(seed)

    def _differentiate(self, rows: Tensor, weight: float) -> Tensor:
        """Set the gradients of the rows' mean loss times `weight`, in as many pieces as memory demands."""
        most_pieces = rows.numel() // 2  # batch norm needs two rows
        while True:
            n_pieces = min(self._n_pieces, most_pieces)
            loss = self._unless_too_large(n_pieces < most_pieces, self._accumulate, rows, weight, n_pieces)
            if loss is not None:
                return loss
            self._n_pieces *= 2

    def _accumulate(self, rows: Tensor, weight: float, n_pieces: int) -> Tensor:
        if n_pieces > 1:
            pieces = [
                self._gradients.add(piece, weight * len(piece) / len(rows)) for piece in rows.tensor_split(n_pieces)
            ]
            losses, of_pieces = zip(*pieces, strict=True)
            loss, outputs = torch.stack(losses).sum(), torch.cat(of_pieces, dim=-2)
        else:
            loss, outputs = self._gradients.set(rows, weight)
        if self._scored is not None:
            self._scored.append((rows, outputs if outputs.ndim == 2 else outputs.mean(dim=0)))
        return loss

    def _unless_too_large(self, can_shrink: bool, work: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return work(*arguments)
        except (RuntimeError, MemoryError) as error:
            if not (can_shrink and is_out_of_memory(error)):
                raise
        # Past the handler, whose traceback holds on to the tensors that did fit.
        self.ran_out_of_memory = True
        self._net.zero_grad()
        free_memory(self._data.device)
        return None


def _new_net(definition: Definition, encoder: Encoder, features: NDArray[np.float32] | None) -> nn.Module:
    if features is None:
        return build_net(definition.family, definition.params, encoder.shape_for(traits.takes(definition.family)))
    from keirin.families.pretrained.net import Head

    return Head(definition.params, features.shape[1], encoder.n_classes)
