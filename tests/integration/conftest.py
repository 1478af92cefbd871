import pytest

from keirin.settings import Settings
from tests.support.inline import Inline
from tests.support.inline_server import inline_server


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


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Of a server within this process, for `fit` and the client."""
    with inline_server(tmp_path_factory.mktemp("server")) as url:
        yield url
