import pytest

from keirin.settings import Settings
from tests.support.inline import Inline


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def settings(request, home):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    return Settings(home=home, database_url=url, sweep_seconds=1e-6)


@pytest.fixture
def stack(settings):
    inline = Inline(settings)
    yield inline
    inline.store.close()


@pytest.fixture
def api(home):
    """For what does not depend on the kind of database."""
    inline = Inline(Settings(home=home))
    yield inline
    inline.store.close()
