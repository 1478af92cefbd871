"""code_chunk: trains a definition with a user's own function. While the run stays on the slot, so do its chunks."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sqlalchemy.exc import SQLAlchemyError

from keirin.errors import printable
from keirin.statuses import JobStatus
from keirin.store import definitions, jobs, leases
from keirin.store.database import Transaction
from keirin.store.leases import Held
from keirin.store.tables import DefinitionRow, JobRow, TaskRow
from keirin.tuning.process import CodeError, CodeProcess, Step
from keirin_worker.chunks.code_trainer import CodeTrainer, Leg, trained_again
from keirin_worker.chunks.commit import commit_epochs, record_output
from keirin_worker.chunks.run import Chunk, Outcome, run_chunk
from keirin_worker.runtime.errors import WorkerError
from keirin_worker.runtime.lease import Lease, LeaseLost
from keirin_worker.runtime.slot import Slot
from keirin_worker.scheduler import chunk_queue, warm_runs

_OUTPUT_SECONDS = 2.0
_SWITCHED_OFF = "A worker does not run users' code. Its operator can allow that with KEIRIN_ALLOW_CODE=1."


def code_chunk(slot: Slot, task_id: str) -> None:
    lease = Lease.claim(slot, task_id)
    while lease is not None:
        current, lease = lease, None
        with current.kept():
            lease = _CodeChunk(slot, current).run()


class _CodeChunk:
    def __init__(self, slot: Slot, lease: Lease) -> None:
        assert lease.job is not None and lease.job.plan is not None
        self._slot, self._lease, self._job, self._plan = slot, lease, lease.job, lease.job.plan
        with slot.store.read() as tx:
            if (row := tx.get(DefinitionRow, lease.task.definition_id)) is None:
                raise LeaseLost
            self._row, self._deadline = row, math.inf
            if self._job.time_limit is not None:
                self._deadline = time.monotonic() + jobs.seconds_left(self._job, tx.now)
        self._outcome, self._started = Outcome(), time.monotonic()
        self._output_due_at = self._started + _OUTPUT_SECONDS
        self._next: Lease | None = None

    def run(self) -> Lease | None:
        """Return the lease of the run's next chunk, if that stays here."""
        if not self._slot.store.settings.allow_code:
            self._fail_job(_SWITCHED_OFF)
            return None
        with self._slot.code.process_for(self._job.id, threads=self._plan.threads) as process:
            process.on_wait = partial(self._while_waiting, process)
            if (failure := self._load(process)) is None:
                step = self._train(process)
                self._try_again_if_killed(self._outcome.error)
                self._outcome.output = process.output.take()
                commit_epochs(self._lease, self._outcome, partial(self._follow, step))
            else:
                self._try_again_if_killed(failure)
                self._fail_job(f"The code cannot be loaded. {failure}.", process.output.take())
        return self._next

    def _load(self, process: CodeProcess) -> CodeError | None:
        host, started = self._slot.code, time.monotonic()
        if host.job_id is None:
            assert self._job.code is not None
            try:
                process.load(self._slot.store.blobs.get(self._job.code), self._plan)
            except CodeError as error:
                return error
            host.job_id, host.turn.to_load = self._job.id, time.monotonic() - started
        return None

    def _train(self, process: CodeProcess) -> Step | None:
        host, row, outcome = self._slot.code, self._row, self._outcome
        is_warm = row.checkpoint is not None and (host.definition_id, host.checkpoint) == (row.id, row.checkpoint)
        host.checkpoint = None
        trainer = CodeTrainer(process, self._plan, row.spec, host.turn, None if is_warm else self._saved(process))
        chunk = Chunk.of(self._lease.task, row, self._plan, deadline=self._deadline)
        run_chunk(chunk, outcome, lambda: trainer, self._lease.should_wind_down)
        if not outcome.error and outcome.epochs and outcome.epochs[-1].number == row.spec.last_epoch:
            with outcome.failing_as("failed after its last epoch"):
                trainer.finish()
        return trainer.step

    def _saved(self, process: CodeProcess) -> Callable[[], bytes | None]:
        """The store is read now, since an error in that is not the definition's."""
        checkpoint = self._slot.store.blobs.get_unless_lost(self._row.checkpoint)
        if checkpoint or not self._row.epoch:
            return lambda: checkpoint
        legs: list[Leg] = [(self._row.spec, self._row.epoch)]
        with self._slot.store.read() as tx:
            row = self._row
            while row.parent and (parent := definitions.named(tx, self._job.id, row.parent)):
                legs, row = [(parent.spec, row.forked_at), *legs], parent
        return partial(trained_again, process, self._plan, legs)

    def _try_again_if_killed(self, error: Exception | None) -> None:
        """As when a worker dies: it may have been for another's use of memory, or by whoever stops the machine."""
        if isinstance(error, CodeError) and error.was_killed and self._lease.task.crashes < leases.MOST_CRASHES - 1:
            raise WorkerError(str(error))

    def _while_waiting(self, process: CodeProcess) -> None:
        """A long chunk's output is passed on as it comes, ever less often, so that its amount stays in bounds."""
        self._lease.check()
        if (now := time.monotonic()) > self._output_due_at:
            self._output_due_at = now + min(max((now - self._started) / 10, _OUTPUT_SECONDS), 60)
            if text := process.output.take():
                with suppress(SQLAlchemyError), self._slot.store.write(durable=False) as tx:  # training matters more
                    if (held := leases.hold(tx, self._lease.task.id, self._lease.task.fence)) and held.job:
                        record_output(tx, held.job, self._row, text)

    def _fail_job(self, error: str, output: str = "") -> None:
        with self._lease.commit() as (tx, held):
            assert held.job is not None
            record_output(tx, held.job, self._row, output)
            jobs.end(tx, held.job, JobStatus.FAILED, error=printable(error))

    def _follow(self, step: Step | None, tx: Transaction, job: JobRow, task: TaskRow, row: DefinitionRow) -> None:
        host, error = self._slot.code, self._outcome.error
        host.definition_id, host.checkpoint = row.id, row.checkpoint
        if isinstance(error, CodeError) and error.depends_on_machine:
            jobs.note_irreproducible(job, f"{row.name} hung, or ran out of memory")
        if step:
            _note_hardware(job, step)
        stays = not self._lease.should_stop() and time.monotonic() < self._deadline
        if stays and (following := warm_runs.next_chunk_here(tx, job, task, row, host.turn)):
            tx.flush()
            leases.claim(tx, following, worker=self._slot.config.name, seconds=self._slot.store.settings.lease_seconds)
            self._next = Lease(self._slot, Held(following, job))
        else:
            chunk_queue.after_commit(tx, job, task, row)


def _note_hardware(job: JobRow, step: Step) -> None:
    job.hardware = job.hardware or step.hardware
    if job.hardware != step.hardware:
        jobs.note_irreproducible(job, f"it ran on both {job.hardware} and {step.hardware}")
    if not step.is_deterministic:
        jobs.note_irreproducible(job, "its code did not call torch.use_deterministic_algorithms, which a GPU needs")
