"""What docs/commands.md promises about KEIRIN_HOME/fits."""

import shutil
from contextlib import suppress

from keirin.sdk import run_folder
from keirin.settings import Settings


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
