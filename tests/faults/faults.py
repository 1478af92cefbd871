"""The faults. Each strikes a running race, proves that it hit, and returns once its cause is gone."""

import signal
import time
from contextlib import contextmanager, suppress

from keirin.runtime.broker import SCHEDULE_JOB, Broker
from keirin.settings import Settings
from keirin.store.leases import MOST_CRASHES
from tests.faults.cluster import SETTINGS
from tests.faults.doubling import doubled
from tests.support.commands import alive
from tests.support.waiting import until

_REFUSED = "the task is no longer this worker's"
_UNANSWERED = "Timeout reading from"
_SECONDS_TO_GIVE_UP = 2.5  # for a client of Redis


def freeze_with_lease(race, random):
    """Stop a train worker at whatever point of a chunk it has reached. Return it and the chunk."""

    def attempt():
        victim = random.choice(race.cluster.trainers())
        if not race.lease_of(victim):
            return None
        victim.freeze()
        time.sleep(0.1)  # for a commit that it had already sent
        if task := race.lease_of(victim):
            return victim, task
        victim.wake()
        return None

    caught = until(attempt)
    race.assert_under_way()
    return caught


@contextmanager
def job_locked(race):
    with race.cluster.connect() as connection, connection.transaction():
        connection.execute("SELECT 1 FROM jobs WHERE id = %s FOR NO KEY UPDATE", [race.id])
        yield


@contextmanager
def held_in_commit(race):
    """Yield a train worker that has stored its chunk's blobs and waits for the job's lock, and the chunk."""

    def committing():
        for service in race.cluster.trainers():
            if waits_for_lock(race, service) and (task := race.lease_of(service)):
                return service, task
        return None

    race.cluster.gate.allow(0)
    while True:
        _await_lease(race)
        with job_locked(race):
            if not _is_idle(race):
                yield race.run_until(committing)
                return


def waits_for_lock(race, service):
    waiting = "SELECT 1 FROM pg_stat_activity WHERE application_name = %s AND wait_event_type = 'Lock'"
    return race.cluster.sql(waiting, service.name)


def _await_lock_held(race, service):
    """A row that is locked bears the id of the transaction that locked it."""
    holding = """SELECT 1 FROM pg_stat_activity JOIN jobs ON jobs.xmax = backend_xid
        WHERE jobs.id = %s AND application_name = %s AND state = 'idle in transaction'"""
    until(lambda: race.cluster.sql(holding, race.id, service.name))
    race.assert_under_way()


def _is_idle(race):
    return all(task.status != "leased" for task in race.tasks())


def _await_lease(race):
    until(lambda: not _is_idle(race))


def _await_reclaim(race, task):
    until(lambda: race.task(task).crashes > task.crashes)


def kill_train_slot(race, random):
    victim, task = freeze_with_lease(race, random)
    (slot,) = victim.children()
    slot.kill()
    victim.wake()
    _await_reclaim(race, task)
    until(lambda: victim.train_slot() != task.worker)


def kill_train_worker(race, random):
    victim, task = freeze_with_lease(race, random)
    victim.kill()
    victim.start()
    _await_reclaim(race, task)


def kill_supervisor(race, random):
    """Its slot must not live on as an orphan."""
    victim, task = freeze_with_lease(race, random)
    slots = victim.children()
    victim.wake()
    victim.process.kill()
    victim.process.wait()
    until(lambda: not alive(slots))
    victim.start()
    until(lambda: race.task(task).crashes > task.crashes or race.task(task).status == "done")


def kill_control_worker(race, random):
    control = race.cluster.services["control"]
    race.assert_under_way()
    control.kill()
    race.run_until(lambda: race.row().schedule_owed_at or _is_idle(race))
    race.assert_under_way()
    control.start()


def kill_api(race, random):
    api = race.cluster.services["api"]
    api.kill()
    race.assert_under_way()
    race.run_to(race.row().epochs_trained + 1)
    api.start()
    race.cluster.await_api()


def kill_everything(race, random):
    cluster = race.cluster
    _, task = freeze_with_lease(race, random)
    for part in (cluster.postgres, cluster.redis, *cluster.services.values()):
        part.kill()
    cluster.postgres.start()
    cluster.redis.start()
    race.assert_under_way()
    for service in cluster.services.values():
        service.start()
    _await_reclaim(race, task)
    cluster.await_api()


def freeze_train_worker(race, random):
    _wake_once_replaced(race, random, *freeze_with_lease(race, random))


def freeze_train_worker_with_lock(race, random):
    with held_in_commit(race) as (victim, task):
        victim.freeze()
    _await_lock_held(race, victim)
    _wake_once_replaced(race, random, victim, task)


def _wake_once_replaced(race, random, victim, task):
    """Wake it as soon as its chunk is taken from it, once another worker has that, or once that has committed."""
    n_refused = victim.log().count(_REFUSED)
    _await_reclaim(race, task)
    moment = random.choice([lambda _: True, lambda now: now.fence > task.fence, lambda now: now.status == "done"])
    race.run_until(lambda: moment(race.task(task)))
    victim.wake()
    race.run_until(lambda: victim.log().count(_REFUSED) > n_refused)


def freeze_control_worker_with_lock(race, random):
    cluster, control = race.cluster, race.cluster.services["control"]
    settings = Settings(home=cluster.folder, broker_url=cluster.redis.url)
    broker = Broker(settings, store_id=cluster.sql("SELECT id FROM identity")[0].id)
    with broker.app, job_locked(race):
        broker.send(SCHEDULE_JOB, race.id)  # a spare message, so that it has cause to want the lock
        until(lambda: waits_for_lock(race, control))
        control.freeze()
    _await_lock_held(race, control)
    with job_locked(race):  # which takes until PostgreSQL ends the frozen transaction
        control.wake()


def restart_redis(race, random):
    """It comes back empty, once the race has come to a stop for want of it."""
    cluster = race.cluster
    cluster.redis.kill()
    race.run_until(lambda: _is_idle(race))
    race.assert_under_way()
    time.sleep(random.uniform(0, 2))
    cluster.redis.start()


def freeze_redis(race, random):
    """For longer than its clients wait for an answer. A commit may have nothing to send, but then the sweeper asks."""
    cluster = race.cluster
    n_unanswered = cluster.logged(_UNANSWERED)
    _await_lease(race)
    cluster.redis.process.send_signal(signal.SIGSTOP)
    try:
        race.assert_under_way()
        race.run_until(lambda: _is_idle(race))
        time.sleep(_SECONDS_TO_GIVE_UP)
        until(lambda: cluster.logged(_UNANSWERED) > n_unanswered)
    finally:
        cluster.redis.process.send_signal(signal.SIGCONT)


def restart_postgres(race, random):
    """By a clean stop or by kill -9, for up to twice a lease. Chunks under way reach their commit meanwhile."""
    cluster = race.cluster
    # A service that is only starting would exit, and leave it to its process manager to try again.
    until(lambda: all(service.children() for service in cluster.services.values()))
    _await_lease(race)
    race.assert_under_way()
    random.choice([cluster.postgres.stop, cluster.postgres.kill])()
    assert cluster.http.get("/readyz").status_code == 503
    cluster.gate.allow(30)
    time.sleep(random.uniform(0, 2 * SETTINGS["lease_seconds"]))
    cluster.postgres.start()
    cluster.await_api()


def double_messages(race, random):
    with doubled(race.cluster.redis) as messages:
        race.assert_under_way()
        race.run_until(lambda: len(messages) >= 6)


def truncate_checkpoints(race, random):
    """Every checkpoint, replica and set of best weights that the race has, until a worker has met one."""
    cluster, lost = race.cluster, "training again what was lost"
    n_lost = cluster.logged(lost)
    stored = """SELECT unnest(ARRAY[d.checkpoint, d.weights, r.checkpoint]) AS key
        FROM definitions d LEFT JOIN replicas r ON r.definition_id = d.id WHERE d.job_id = %s"""

    def truncate():
        for key in sorted({row.key for row in cluster.sql(stored, race.id)} - {None}):
            with suppress(FileNotFoundError), (cluster.disk.folder / key).open("r+b") as file:
                file.truncate(len(file.read()) // 2)
        return cluster.logged(lost) > n_lost

    race.assert_under_way()
    race.run_until(truncate)


def fill_disk(race, random):
    """Until a chunk has failed to store its result more often than a chunk may crash."""
    cluster = race.cluster
    cluster.await_trainers()
    slots = [slot for service in cluster.trainers() for slot in service.children()]
    fences = {task.id: task.fence for task in race.tasks()}

    def fill():
        cluster.disk.fill(slots)
        return any(task.fence > fences.get(task.id, 0) + MOST_CRASHES for task in race.tasks())

    try:
        race.run_until(fill)
        race.assert_under_way()
    finally:
        cluster.disk.free(slots)
    warnings = cluster.sql("SELECT data FROM events WHERE job_id = %s AND kind = 'job.warning'", race.id)
    assert sum("cannot use its storage" in row.data["message"] for row in warnings) == 1, warnings


FAULTS = [
    kill_train_slot,
    kill_train_worker,
    kill_supervisor,
    kill_control_worker,
    kill_api,
    kill_everything,
    freeze_train_worker,
    freeze_train_worker_with_lock,
    freeze_control_worker_with_lock,
    restart_redis,
    freeze_redis,
    restart_postgres,
    double_messages,
    truncate_checkpoints,
    fill_disk,
]
