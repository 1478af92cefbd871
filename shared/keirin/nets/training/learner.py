"""The learner that all nets share: batches taken by index, fused steps, one sync an epoch."""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keirin import registry, tensorfile
from keirin.learning.context import ChunkContext
from keirin.learning.memory import is_out_of_memory
from keirin.learning.observed import N_SCORED, Observed
from keirin.learning.seeds import derive_seed
from keirin.nets.debugging.graph import N_ROWS, graph_of
from keirin.nets.debugging.watch import Watch
from keirin.nets.devices import can_autocast, free_memory
from keirin.nets.feeds import ImageFeed, MakeFeed
from keirin.nets.inference import load_weights, run_net, to_arrays
from keirin.nets.training.allreduce import Team
from keirin.nets.training.augmentation import Augmenter
from keirin.nets.training.batches import Batches, shard_rows
from keirin.nets.training.gradients import Gradients, Take
from keirin.nets.training.optimisers import BETA2, Optimiser
from keirin.nets.training.resident import ResidentFold
from keirin.nets.training.schedules import learning_rate
from keirin.nets.training.stack import MOST_PARAMETERS, FoldNet
from keirin.nets.training.warm_start import carried_over
from keirin.plugins import Fold, ImageShape
from keirin.plugins.definition import Definition
from keirin.plugins.learner import Arrays

T = TypeVar("T")


class NetLearner:
    def __init__(
        self,
        definition: Definition,
        fold: Fold,
        context: ChunkContext,
        *,
        build: Callable[[], nn.Module],
        feed: MakeFeed,
        gradients: type[Gradients] = Gradients,
        beta2: float = BETA2,
    ) -> None:
        training, shard, device = definition.training, context.shard, torch.device(context.device)
        torch.set_num_threads(context.threads)
        self.observed = Observed()
        self._scored: list[tuple[Tensor, Tensor]] | None = None  # rows and their outputs, near the end of an epoch
        self._fold, self._training, self._context, self._device = fold, training, context, device
        self._team = None if context.rank is None else Team(context.rank, training.devices)
        is_bf16 = context.precision == "bf16" and can_autocast(device)
        self._n_pieces = 1  # of each batch
        self._seed = context.seed
        self._reseed(0)
        self._net = build().to(device)
        resident = ResidentFold.of(fold, device)
        self._feed, self._validation = resident.feeds(fold, feed)
        take: Take = self._feed.take
        if isinstance(self._feed, ImageFeed) and isinstance(fold.shape, ImageShape):
            take = partial(self._feed.take, augment=Augmenter(training, self._feed.size, fold.shape.mean, device))
        self._gradients = gradients(
            self._net, take, resident.targets, definition, fold, is_bf16=is_bf16, debug=context.debug
        )
        self._optimiser = Optimiser(self._net, training, is_bf16=is_bf16, beta2=beta2)
        self._watch = Watch(self._net, n_epochs=training.epochs) if context.debug else None
        n_rows, among, steps = len(resident.targets), None, training.steps_per_epoch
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
        if self._team:  # the ranks share the weights and the batches, but not dropout's masks
            self._seed = derive_seed(self._seed, "rank", self._team.rank)
        if context.start:
            earlier, known = context.start
            load_weights(self._net, carried_over(earlier, self.weights(), known))

    def train_epoch(self, epoch: int) -> float:
        first_step, end = (epoch - 1) * self._steps_per_epoch, epoch * self._steps_per_epoch
        observed = self.observed = Observed(ran_out_of_memory=self.observed.ran_out_of_memory)
        if watch := self._watch:
            sample = self._feed.take(torch.zeros(N_ROWS, dtype=torch.int64, device=self._feed.rows_device))
            watch.begin_epoch(epoch, graph_of(self._net, sample) if epoch == 1 else None)
        self._reseed(epoch)
        self._net.train()
        total, team, on_step = torch.zeros((), device=self._device), self._team, self._context.on_step
        seconds = self._gradients.seconds = dict.fromkeys(("data", "forward", "backward", "optimiser"), 0.0)
        self._scored, started = None, perf_counter()
        scored_from = max(end - -(-N_SCORED // self._training.batch_size), first_step)
        for step, rows in enumerate(self._batches.between(first_step, end), start=first_step):
            on_step()
            if step == scored_from:
                self._scored = []
            decay_share = self._anneal(step / (self._training.epochs * self._steps_per_epoch))
            own, weight = team.share(rows) if team else (rows, 1.0)
            if watch:
                watch.begin_batch(self._feed.take(own) if self._gradients.bypasses_hooks else None)
            loss = self._differentiate(own, weight)
            differentiated = perf_counter()
            total.add_(loss, alpha=rows.numel())
            observed.n_rows += rows.numel()
            if self._lengths is not None:
                observed.n_bytes += int(self._lengths[rows].sum())
            if team:
                team.sum_gradients(self._net)
            if watch:
                watch.after_backward(loss * (team.size if team else 1), is_last=step == end - 1)
            lr = learning_rate(self._training, step=step, steps_per_epoch=self._steps_per_epoch)
            self._optimiser.step(lr=lr, step=step, decay_share=decay_share)
            if watch:
                watch.after_step()
            seconds["optimiser"] += perf_counter() - differentiated
        seconds["data"] = perf_counter() - started - sum(seconds.values())
        if team:
            team.end_epoch(self._net, total)
        observed.seconds, observed.trace = seconds, watch.trace if watch else None
        if self._scored:
            scored, outputs = (torch.cat(tensors).cpu().numpy() for tensors in zip(*self._scored, strict=True))
            observed.train_score = self._context.train_score(scored, outputs)
        return total.item() / observed.n_rows

    def validate(self) -> NDArray[np.float32]:
        run = partial(run_net, self._net, self._validation, on_step=self._context.on_step)
        n_rows = self._validation.rows_per_batch
        while (outputs := self._unless_too_large(n_rows > 1, partial(run, rows_per_batch=n_rows))) is None:
            n_rows //= 2
        self.observed.validation_loss = self._mean_loss(outputs)
        return outputs

    def weights(self) -> Arrays:
        return to_arrays(self._net.state_dict())

    def checkpoint(self) -> Arrays:
        """The schedule and the random state need no place in it, since both derive from the epoch."""
        tensors = {f"net.{name}": tensor for name, tensor in self._net.state_dict().items()}
        return to_arrays(tensors | {f"optimiser.{name}": tensor for name, tensor in self._optimiser.state().items()})

    def restore(self, checkpoint: Arrays) -> None:
        load_weights(self._net, tensorfile.under("net.", checkpoint))
        for name, tensor in self._optimiser.state().items():
            tensor.copy_(torch.from_numpy(checkpoint[f"optimiser.{name}"]))

    def for_stack(self) -> FoldNet | None:
        """None if the net is large, or a step needs Python: to watch it, to meet other ranks, or to read its rows."""
        is_large = sum(parameter.numel() for parameter in self._net.parameters()) > MOST_PARAMETERS
        if is_large or self._watch or self._team or self._feed.rows_device != self._device:
            return None
        if self._training.loss and not registry.losses.is_built_in(self._training.loss):  # it may do anything
            return None
        return FoldNet(
            net=self._net,
            gradients=self._gradients,
            optimiser=self._optimiser,
            batches=self._batches,
            steps_per_epoch=self._steps_per_epoch,
            seed_of_epoch=self._seed_of_epoch,
            training=self._training,
            context=self._context,
        )

    def _anneal(self, progress: float) -> float:
        """Before each step, with the share of all steps that are done. It returns the share of weight decay to use."""
        return 1.0

    def _mean_loss(self, outputs: NDArray[np.float32]) -> float:
        part = self._fold.validation
        given = (torch.tensor(array, device=self._device) for array in (outputs, self._fold.target.encode(part.labels)))
        losses = self._gradients.loss.compute(*given).detach().cpu().double().numpy()
        with np.errstate(all="ignore"):
            return float(losses.mean() if part.weights is None else losses.ravel() @ part.weights / part.weights.sum())

    def _seed_of_epoch(self, epoch: int) -> int:
        return derive_seed(self._seed, "epoch", epoch)

    def _reseed(self, epoch: int) -> None:
        """Seed the generators that initialisation and dropout draw on."""
        seed = self._seed_of_epoch(epoch)
        torch.default_generator.manual_seed(seed)
        # Not torch.manual_seed, which queues a call for each kind of device that is not in use.
        if self._device.type != "cpu":
            torch.get_device_module(self._device).manual_seed(seed)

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
        self.observed.ran_out_of_memory = True
        self._net.zero_grad()
        free_memory(self._device)
        return None
