"""What docs/guide/races.md promises about KEIRIN_HOME/fits."""

import re
import shutil
from contextlib import suppress

import pytest

from keirin.errors import InputError, KeirinError
from keirin.sdk import run_folder
from keirin.settings import Settings
from tests.support.commands import invoke


def test_an_abandoned_run_outlasts_other_runs_and_starts_over_once_it_is_deleted(home):
    def run(what, *, finishes):
        with suppress(KeyboardInterrupt), run_folder.claimed(Settings(home=home), [what], []) as folder:
            key = run_folder.request_key(folder)
            run_folder.note_job(folder, "job")
            if not finishes:
                raise KeyboardInterrupt
        return folder, key

    abandoned, key = run("one", finishes=False)
    run("another", finishes=True)
    assert list((home / "fits").iterdir()) == [abandoned]
    assert run("one", finishes=False) == (abandoned, key)

    shutil.rmtree(home / "fits")
    assert run("one", finishes=True)[1] != key
    assert not any((home / "fits").iterdir())


def test_a_home_that_is_full_or_fills_up_is_named_as_the_cause(home, monkeypatch):
    full = re.escape(f"{home}: its disk is full. Set KEIRIN_HOME")
    with pytest.raises(InputError, match=full), run_folder.claimed(Settings(home=home), [], []):
        monkeypatch.setattr("keirin.settings._LEAST_ROOM", 2**70)
        raise KeirinError("The worker service stopped.")
    assert re.search(full, invoke("up", "--port", 0, code=2).stderr)
