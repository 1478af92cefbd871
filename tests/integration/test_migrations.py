import os
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from keirin.errors import InputError
from keirin.store import Store
from keirin.store.database import connect
from keirin.store.migrate import HEAD, run_migrations
from keirin.store.tables import Row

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
