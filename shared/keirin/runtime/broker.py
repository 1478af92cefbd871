"""The Celery app, the task names and their queues. A message carries one id, and may be lost or doubled."""

import logging
from typing import Any

from celery import Celery
from kombu.exceptions import ChannelError, OperationalError

from keirin.errors import KeirinError
from keirin.runtime import redis_url
from keirin.settings import Settings

PREPARE_DATASET = "prepare_dataset"
SCHEDULE_JOB = "schedule_job"
TRAIN_CHUNK = "train_chunk"
TRAIN_AHEAD = "train_ahead"
CODE_CHUNK = "code_chunk"
COMPUTE_FEATURES = "compute_features"
SCREEN_CANDIDATES = "screen_candidates"
EVALUATE_FINALIST = "evaluate_finalist"
FINALIZE_JOB = "finalize_job"
REFIT_CHUNK = "refit_chunk"
PREDICT = "predict"
PREDICT_BULK = "predict_bulk"

CHUNKS = (TRAIN_CHUNK, TRAIN_AHEAD, CODE_CHUNK, COMPUTE_FEATURES)  # a definition's work in the race
TAKE_TURNS = (*CHUNKS, REFIT_CHUNK)  # these wait their turn among other jobs', and stop at a pause
QUEUES = {
    SCHEDULE_JOB: "schedule",
    PREDICT: "predict",
    PREDICT_BULK: "bulk",  # whoever serves `predict` serves this too, with a slot of its own
    PREPARE_DATASET: "prepare",
    TRAIN_CHUNK: "train",
    TRAIN_AHEAD: "train",
    CODE_CHUNK: "train",
    COMPUTE_FEATURES: "train",
    SCREEN_CANDIDATES: "train",
    FINALIZE_JOB: "train",
    REFIT_CHUNK: "train",
    EVALUATE_FINALIST: "train",  # or an evaluator's own
}

log = logging.getLogger(__name__)


class Broker:
    def __init__(self, settings: Settings, *, store_id: str) -> None:
        url = redis_url.normalised(settings.broker_url) if settings.broker_url else "filesystem://localhost"
        self.app = Celery("keirin", set_as_current=False)
        self.app.conf.update(
            task_acks_late=True,
            task_ignore_result=True,
            task_publish_retry=False,
            task_reject_on_worker_lost=False,  # it would redeliver without limit; the store counts crashes
            worker_prefetch_multiplier=1,
            # Celery warns at every outage otherwise. A slot runs no task at the moment when it notices one.
            worker_cancel_long_running_tasks_on_connection_loss=True,
            worker_send_task_events=settings.task_events,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            # Given as these two, since CELERY_BROKER_URL, set for some other program, would beat broker_url.
            broker_read_url=url,
            broker_write_url=url,
            **(_redis(store_id) if settings.broker_url else _folders(settings)),
        )
        self._errors: tuple[type[Exception], ...] = (OperationalError, ChannelError, OSError)
        self._errors += self.app.connection_for_write().connection_errors

    def send(self, task: str, subject_id: str, caption: str | None = None, queue: str | None = None) -> bool:
        """Call this after the commit. False if the message cannot be sent, which leaves it to the sweeper."""
        try:
            self.app.send_task(
                task, (subject_id,), queue=queue or QUEUES[task], argsrepr=caption or subject_id, ignore_result=True
            )
        except self._errors as error:
            log.warning("The broker did not take %s for %s: %s", task, subject_id, error)
            return False
        return True

    def depth(self, queue: str) -> int:
        """How many messages wait in a queue."""
        try:
            with self.app.pool.acquire(block=True) as connection:
                count: int = connection.default_channel.queue_declare(queue).message_count
        except self._errors as error:
            raise KeirinError(f"The broker cannot be reached: {error}") from None
        return count


def _redis(store_id: str) -> dict[str, Any]:
    return {
        "broker_transport_options": {
            # With ack emulation, an ack that times out leaks the worker's only prefetch slot for good.
            "ack_emulation": False,
            "socket_timeout": 2,
            "socket_connect_timeout": 2,
            "max_retries": 0,
            "queue_order_strategy": "priority",
            # Stacks that share a Redis but not a database must not take each other's messages.
            "global_keyprefix": f"keirin:{store_id}:",
        }
    }


def _folders(settings: Settings) -> dict[str, Any]:
    return {
        "broker_transport": "keirin.runtime.folder_transport:Transport",
        "broker_transport_options": {"folder": str(settings.folder("queues"))},
        "worker_enable_remote_control": False,
    }
