"""Runs a page of the manual as its reader would: it saves the files, types the commands and runs the programs."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

from tests.support import commands, plugins
from tests.support.samples import ROOT

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FILE = re.compile(r"# (\S+\.\w+)\n")
_COMMAND = re.compile(r"^\$ ((?:[^'\n]|'[^']*')*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_URL = re.compile(r"http://127\.0\.0\.1:\d+")
_DONE = "--- exit code"


def blocks(page, language):
    return [code for tag, code in FENCED.findall((ROOT / page).read_text()) if tag == language]


def wording(line):
    """The start of a line of output, up to where it depends on the data."""
    return " ".join(re.match(r"""[{\[ "]*[A-Za-z_, ]*""", line)[0].split())


class Reader(ExitStack):
    """`quickly` is what to add to each `keirin fit` that has no spec, so that it takes seconds."""

    def __init__(self, folder, quickly):
        super().__init__()
        self.folder, self.quickly, self.url = folder, quickly, None
        self.env = os.environ | {
            "PATH": os.pathsep.join([str(Path(commands.KEIRIN).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(folder / "site-packages"),
            "no_proxy": "127.0.0.1",
        }
        self.shell = self.enter_context(self._process(["bash"], stdin=subprocess.PIPE))

    def follow(self, page):
        """Each command must succeed, and print the sentences and headings that the page shows."""
        for language, code in FENCED.findall((ROOT / page).read_text()):
            if named := _FILE.match(code):
                (self.folder / named[1]).parent.mkdir(exist_ok=True)
                (self.folder / named[1]).write_text(code)
            elif language == "console":
                for command, shown in _COMMAND.findall(code):
                    printed = " ".join(self.type(command).split())
                    for number, line in enumerate(shown.splitlines()):
                        if number == 0 or re.match(r"[A-Z][a-z]*\b.*[:.]( |$)", line):
                            assert wording(line) in printed, f"{command} did not print {line}, but {printed}"

    def type(self, command):
        if command.startswith(("keirin up", "keirin serve")):
            return self._serve(command)
        if command.startswith("pip install "):
            return self._install(self.folder / command.split()[-1])
        if command.startswith("keirin fit") and "--spec" not in command:
            command += f" {self.quickly}"
        command = re.sub(r"job_\w+", "$(keirin jobs --json | jq -r '.[0].id')", _URL.sub(self.url or "", command))
        self.shell.stdin.write(f'{{ {command}\n}} </dev/null; echo "\n{_DONE} $?"\n')
        self.shell.stdin.flush()
        printed, last = self._read(self.shell, until=_DONE)
        assert last.split()[-1] == "0", f"{command} failed: {printed}"
        return printed

    def run_programs(self, page, then):
        """Run the page's Python as one program, and return what the statement `then` prints."""
        program = "\n".join([*(code for code in blocks(page, "python") if not _FILE.match(code)), then])
        (self.folder / "program.py").write_text(program)
        return self.type(f"{shlex.quote(sys.executable)} program.py 2>errors || {{ cat errors; false; }}").split()[-1]

    def _process(self, command, **options):
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=self.env, **options)

    def _read(self, process, until):
        lines = []
        for line in process.stdout:
            if re.match(until, line):
                return "".join(lines), line
            lines.append(line)
        raise AssertionError("".join(lines))

    def _serve(self, command):
        """In another terminal, and on a free port."""
        server = self.enter_context(self._process([commands.KEIRIN, *command.split()[1:], "--port", "0"]))
        self.callback(server.terminate)
        printed = "".join(self._read(server, until="Serving |# Or in a browser"))
        self.url = _URL.search(printed)[0]
        self.shell.stdin.writelines(re.findall(r"^export .*\n", printed, re.MULTILINE))
        return printed

    def _install(self, package):
        project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
        plugins.install(self.folder / "site-packages", project["name"], project["entry-points"], package.glob("*.py"))
        return ""
