import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import JSON, column, select, table, text

from keirin.errors import InputError
from keirin.families import pretrained
from keirin.runtime.broker import COMPUTE_FEATURES, SCREEN_CANDIDATES, TRAIN_CHUNK
from keirin.store import Store
from keirin.store.database import connect
from keirin.store.migrate import HEAD, run_migrations
from keirin.store.tables import CandidateRow, DefinitionRow, Row, TaskRow
from keirin_worker.runtime import sweeper
from keirin_worker.runtime.lease import Lease
from tests.support import pictures, samples
from tests.support.backbones import write_backbone
from tests.support.inline import Inline

# What revision 0001 did not have.
LATER_TABLES = ("refits", "recordings", "code", "tags", "webhooks", "alias_moves", "aliases")
LATER_COLUMNS = (
    *("jobs.code", "tokens.scopes", "models.validation", "datasets.sha256"),
    *("jobs.name", "jobs.priority", "datasets.title", "models.name", "datasets.samples"),
)

OPEN_STORE = """
from keirin.settings import Settings
from keirin.store import Store
from keirin.store.tables import IdentityRow

with Store(Settings.from_environment()).read() as tx:
    print(tx.query(IdentityRow.id).one())
"""


def test_the_migrations_make_the_tables_that_the_code_declares(settings):
    with connect(settings).begin() as connection:
        run_migrations(connection)
    with Store(settings).read() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection()), Row.metadata) == []


def test_alembic_takes_a_new_database_for_one_that_it_made(stack):
    with stack.store.write() as tx:
        run_migrations(tx.connection())
        assert MigrationContext.configure(tx.connection()).get_current_revision() == HEAD


def test_head_names_the_newest_revision():
    config = Config()
    config.set_main_option("script_location", "keirin.store:migrations")
    assert ScriptDirectory.from_config(config).get_heads() == [HEAD]


def test_services_that_start_together_share_one_new_store(settings):
    env = os.environ | settings.to_environment()
    processes = [
        subprocess.Popen([sys.executable, "-c", OPEN_STORE], env=env, stdout=subprocess.PIPE) for _ in range(4)
    ]
    identities = {process.communicate()[0] for process in processes}
    assert [process.returncode for process in processes] == [0] * 4
    assert len(identities) == 1


def test_a_database_from_a_newer_release_is_refused(stack, settings):
    with stack.store.write() as tx:
        tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer Keirin"):
        Store(settings)


@pytest.fixture
def upgrade(stack, settings):
    """Leaves the stack's rows and messages as revision 0001 had them, and starts anew."""

    def upgraded():
        with stack.store.write() as tx:
            for name, key in (("definitions", "position"), ("candidates", "number")):
                rows = table(name, column("job_id"), column(key), column("spec", JSON))
                for job_id, place, spec in tx.execute(select(rows)).all():
                    del spec["last_epoch"]
                    tx.execute(rows.update().where(rows.c.job_id == job_id, rows.c[key] == place).values(spec=spec))
            tx.execute(text("UPDATE tasks SET name = 'train_chunk' WHERE name = 'compute_features'"))
            for name in LATER_TABLES:
                tx.execute(text(f"DROP TABLE {name}"))
            for name, later in (place.split(".") for place in LATER_COLUMNS):
                tx.execute(text(f"DROP INDEX IF EXISTS ix_{name}_{later}"))
                tx.execute(text(f"ALTER TABLE {name} DROP {later}"))
            tx.execute(text("UPDATE alembic_version SET version_num = '0001'"))
        new = Inline(settings)
        stores.callback(new.store.close)
        new.messages += [(TRAIN_CHUNK if task == COMPUTE_FEATURES else task, one) for task, one in stack.messages]
        return new

    with ExitStack() as stores:
        yield upgraded


def unbroken(stack, dataset, spec):
    return stack.outcome(f"/v1/jobs/{stack.race_on(dataset, **spec)['id']}")


def test_0002_gives_each_definition_the_last_epoch_of_its_own_race_and_the_races_go_on(stack, upgrade):
    listed = [samples.definition("short", epochs=2), samples.definition("long", epochs=12), samples.definition("plain")]
    specs = [
        {"definitions": listed, "race": {"policy": "none", "max_epochs": n, "epochs_per_chunk": 1}} for n in (3, 4)
    ]
    dataset = stack.dataset()
    expected = [unbroken(stack, dataset, spec) for spec in specs]
    paths = [stack.start(dataset, **spec) for spec in specs]
    stack.run(until=lambda: all(stack.get(path)["epochs_trained"] for path in paths))
    paths.append(stack.start(dataset, **specs[0]))  # which has no plan yet

    new = upgrade()
    with new.store.read() as tx:
        stored = tx.scalars(select(DefinitionRow.spec).order_by(DefinitionRow.job_id, DefinitionRow.position))
        assert [spec.last_epoch for spec in stored] == [2, 3, 3, 2, 4, 4] * 2
    new.run()
    assert [new.outcome(path) for path in paths] == [*expected, expected[0]]


def test_0006_leaves_old_jobs_models_and_tokens_to_be_found_named_and_aliased_while_a_race_goes_on(stack, upgrade):
    spec, dataset = samples.small_spec(2, policy="none", max_epochs=2, epochs_per_chunk=1), stack.dataset()
    done = stack.race_on(dataset, **spec)
    expected, path = stack.outcome(f"/v1/jobs/{done['id']}"), stack.start(dataset, **spec)
    stack.run(until=lambda: stack.get(path)["epochs_trained"])

    new = upgrade()
    new.http.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {stack.http.token}"
    listed = new.get("/v1/jobs?q=file.csv&label=label")["items"]
    assert [(job["status"], job["name"], job["tags"], job["priority"]) for job in listed] == [
        (status, None, [], 0) for status in ("running", "succeeded")
    ]
    assert new.http.patch(path, json={"name": "Old", "tags": ["a"], "priority": 2}).status_code == 200
    assert new.http.put("/v1/aliases/live", json={"model": done["model"]}).status_code == 200
    new.run()
    assert new.outcome(path) == expected and new.get("/v1/models/live")["id"] == done["model"]


def test_0002_lets_a_search_go_on_with_candidates_that_are_half_screened(stack, upgrade):
    spec, dataset = samples.search_spec("random", filter="synflow", candidates=20, count=2), stack.dataset()
    spec["search"]["space"]["epochs"] = [2, 9]
    expected, path = unbroken(stack, dataset, spec), stack.start(dataset, **spec)
    stack.deliver(SCREEN_CANDIDATES, stack.take(SCREEN_CANDIDATES))

    new = upgrade()
    with new.store.read() as tx:
        rows = tx.scalars(select(CandidateRow)).all()
    assert {row.measures is None for row in rows} == {True, False}
    assert {(row.spec.training.epochs, row.spec.last_epoch) for row in rows} == {(2, 2), (9, 4)}
    new.run()
    assert new.outcome(path) == expected


@pytest.mark.parametrize("is_paused", [False, True])
def test_0002_hands_features_to_their_own_task_and_old_messages_for_them_do_nothing(
    stack, upgrade, tmp_path, monkeypatch, is_paused
):
    def pieces(store):
        with store.read() as tx:
            tasks = select(TaskRow).where(TaskRow.features.is_not(None)).order_by(TaskRow.shard)
            return [(task.name, task.status, task.sent_at is not None) for task in tx.scalars(tasks)]

    monkeypatch.setenv("KEIRIN_BACKBONES", write_backbone(tmp_path / "backbone"))
    monkeypatch.setattr(pretrained, "_PIXELS_PER_PIECE", 8 * 28**2)
    head = {"name": "head", "family": "pretrained", "params": {"resolution": 28}, "training": {"epochs": 2}}
    spec, dataset = {"definitions": [head]}, stack.dataset_of_files(pictures.image_zip(tmp_path), folds=1)
    calm = stack.start(dataset, **spec)
    stack.run()
    expected = stack.outcome(calm)
    stack.http.delete(calm)

    path = stack.start(dataset, **spec)
    stack.deliver(COMPUTE_FEATURES, done := stack.take(COMPUTE_FEATURES))
    Lease.claim(stack.slot, leased := stack.take(COMPUTE_FEATURES))
    stack.messages.sort(key=lambda message: message[0] == COMPUTE_FEATURES)
    stack.run(until=lambda: stack.messages[0][0] == COMPUTE_FEATURES)  # so only the migration can wake the scheduler
    before = pieces(stack.store)
    assert {piece[1:] for piece in before} == {("done", True), ("leased", True), ("owed", True), ("owed", False)}
    stack.messages += [(COMPUTE_FEATURES, done), (COMPUTE_FEATURES, leased)]
    if is_paused:
        stack.http.post(f"{path}/pause")

    new = upgrade()
    new.run()
    assert pieces(new.store) == [(COMPUTE_FEATURES, "done", True)]
    sweeper.sweep(new.store)
    if is_paused:
        assert not new.messages and new.definitions(path)["head"]["status"] == "waiting"
        new.http.post(f"{path}/resume")
    new.run()
    assert pieces(new.store) == [(COMPUTE_FEATURES, "done", True)] * len(before)
    assert new.outcome(path) == expected
