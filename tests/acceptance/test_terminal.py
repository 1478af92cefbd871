"""The live leaderboard, on a pseudo-terminal."""

import os
import pty
import re
import signal
from contextlib import contextmanager, suppress

import pytest

from tests.support.commands import started

HIDE_CURSOR, SHOW_CURSOR, ERASE_LINE = "\x1b[?25l", "\x1b[?25h", "\x1b[2K"


class Terminal:
    def __init__(self, descriptor):
        self._descriptor, self._received = descriptor, b""

    def read(self, *, to=None):
        """All that was written up to a pattern's first match, or else up to the command's end."""
        with suppress(OSError):  # how Linux says that the other end is closed
            while not (to and re.search(to, self._text())) and (more := os.read(self._descriptor, 65536)):
                self._received += more
        return self._text()

    def _text(self):
        return self._received.decode(errors="replace")


@contextmanager
def on_terminal(*arguments, env, width=80):
    ours, theirs = pty.openpty()
    env = env | {"TERM": "xterm", "COLUMNS": str(width), "LINES": "24"}
    with started(*arguments, env=env, stderr=theirs) as process, os.fdopen(ours, "rb"):
        os.close(theirs)
        yield process, Terminal(ours)


def last_frame(output):
    text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", output.rpartition(ERASE_LINE)[2])
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def test_fit_ends_on_a_leaderboard_and_keeps_it_out_of_stdout(server, folder):
    with on_terminal("fit", "binary.csv", "--spec", "spec.json", env=server.env) as (process, terminal):
        output, stdout = terminal.read(), process.stdout.read()
        assert process.wait() == 0
    assert "Reading binary.csv…" in output and ": epoch 1, loss" not in output
    heading, first, second, third, footer = last_frame(output)[-5:]
    assert heading.split() == ["#", "definition", "epoch", "auc", "curve", "status"]
    assert re.fullmatch(r"1 +net-0 +4 +0\.\d{4} +[▁-█]{4} +completed: trained to its last epo…", first)
    assert all(row.endswith("pruned: not the best at epoch 1") for row in (second, third))
    assert re.fullmatch(r"succeeded · \d+ s · 6 epochs · 1 completed, 2 pruned", footer)
    assert stdout.startswith("Winner: net-0") and "\x1b" not in stdout


def test_a_narrow_terminal_gives_up_the_curves_and_not_the_statuses(server, trained):
    with on_terminal("watch", trained.job["id"], env=server.env, width=50) as (_, terminal):
        heading, first, *_ = last_frame(terminal.read())
    assert heading.split() == ["#", "definition", "epoch", "accuracy", "status"] and "completed" in first


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_watch_gives_the_cursor_back_and_leaves_the_job_running(number, server, endless_job):
    with on_terminal("watch", endless_job, env=server.env) as (process, terminal):
        terminal.read(to=r"running · \d+ s")
        process.send_signal(number)
        output = terminal.read()
        assert process.wait() == 128 + number
    assert output.rindex(SHOW_CURSOR) > output.rindex(HIDE_CURSOR) and "Traceback" not in output
    assert server.client.get(endless_job)["status"] == "running"
