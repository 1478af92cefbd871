"""What travels of a user's code, and which specs are taken for it."""

import io
import os
import subprocess
import sys
import threading
import zipfile

import pytest

import keirin
from keirin import InputError, limits
from keirin.planning.own_code import plan_code
from keirin.sdk.packed_code import packed
from keirin.sdk.tuning import compose_code_spec
from keirin.settings import Settings
from keirin.spec.code_schema import load_code_spec
from keirin.tuning import archive, environment


def write(folder, **files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def pack(script, travels=True):
    with packed(f"{script}:train", travels=travels) as code:
        return {*zipfile.ZipFile(code.file).namelist()} - {".keirin/origin.json"}, code.digest, code.identity


def test_a_folder_travels_without_what_git_ignores_or_is_hidden_or_generated(tmp_path):
    sent = ["train.py", "données.csv", "keep.log", "lib/net.py", "lib/deep/big.bin", "config/a.yaml"]
    left = ["a.log", "data/x.csv", "lib/big.bin", ".env", "__pycache__/a.pyc", "env/pyvenv.cfg", "env/a.py", "top.tmp"]
    left += ["tuned/params.json", "tuned/state.safetensors"]
    write(project := tmp_path / "project", **dict.fromkeys([*sent, *left], "x"))
    write(tmp_path, **{".git/HEAD": "", ".gitignore": "*.tmp\n"})
    rules = "*.log\r\n!keep.log\r\ndata/\r\ntrain.py\r\n".encode("utf-8-sig")
    write(project, **{".gitignore": rules, "lib/.gitignore": "/big.bin"})
    (project / "loop").symlink_to(project)
    os.mkfifo(project / "pipe")
    assert pack(project / "train.py")[0] == set(sent)


def test_the_hash_follows_the_content_alone(tmp_path):
    for name in "ab":
        write(tmp_path / name, **{"train.py": "1", "data.csv": "2"})
    os.utime(tmp_path / "a/train.py", (0, 0))
    assert pack(tmp_path / "a/train.py")[1] == pack(tmp_path / "b/train.py")[1]
    write(tmp_path / "b", **{"data.csv": "3"})
    assert pack(tmp_path / "a/train.py")[1] != pack(tmp_path / "b/train.py")[1]


def test_on_this_machine_nothing_is_copied_and_only_a_change_of_code_starts_a_new_race(tmp_path):
    write(tmp_path, **{"train.py": "1", "nets/__init__.py": "", "nets/mlp.py": "1"})
    files, _, identity = pack(tmp_path / "train.py", travels=False)
    write(tmp_path, **{"train.log": "epoch 1"})
    assert (files, identity) == (set(), pack(tmp_path / "train.py", travels=False)[2])
    write(tmp_path, **{"nets/mlp.py": "2"})
    assert pack(tmp_path / "train.py", travels=False)[2] != identity


def test_a_folder_past_the_limit_is_refused_before_it_is_read_and_its_largest_part_is_named(tmp_path):
    write(tmp_path, **{"train.py": "", "data/a.bin": ""})
    os.truncate(tmp_path / "data/a.bin", 2**40)
    with pytest.raises(InputError, match=r"the limit is 512\. The largest part is data\. List it in \.gitignore"):
        pack(tmp_path / "train.py")


def test_a_zip_is_held_to_the_limits_and_unpacks_within_its_folder(tmp_path, monkeypatch):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("../outside.py", bytes(2**21))
    archive.unpack(file, tmp_path / "inner")
    assert [path.name for path in tmp_path.iterdir()] == ["inner"]
    monkeypatch.setattr(limits, "CODE_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
        archive.check(file)


PROGRAM = """
import sys, torch
from keirin.sdk.pickling import fingerprint
WORDS, DATA = {"a", "b", "c", "d"}, torch.full((3,), float(sys.argv[1]))
class Net(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) if x in {"p", "q", "r"} else WORDS
def train(run):
    return Net(1, 1)(DATA)
print(fingerprint(train))
"""


@pytest.mark.slow
def test_a_functions_fingerprint_is_the_same_in_each_run_of_its_program_until_its_data_changes():
    runs = [subprocess.Popen([sys.executable, "-c", PROGRAM, n], stdout=subprocess.PIPE) for n in "112"]
    first, again, changed = (run.communicate()[0] for run in runs)
    assert first == again != changed


def test_a_function_that_cannot_be_pickled_gets_advice():
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"cannot be sent .*lock.* Make that object within the function"):
        keirin.tune(lambda run: lock, {"x": [1]}, maximize="x", server="http://127.0.0.1:1")


def planned(space=None, maximize="score", minimize=None, **spec):
    composed = compose_code_spec(spec, space, maximize=maximize, minimize=minimize, time=None, stop_at=None)
    return plan_code(load_code_spec({"function": "train.py:train", **composed}))


def test_a_space_takes_any_names_and_values_and_a_small_one_is_tried_whole():
    import numpy as np

    plan, _ = planned({"optimizer": ("a", None), "epochs": range(2), "shift": {"integer": [-1, 1]}, "p": np.ones(1)})
    assert plan.search.count == 12
    assert planned({"widths": {"each": [8, 16], "length": [1, 2]}}, search={"count": 99})[0].search.count == 6
    assert planned({"lr": {"float": [0, 1]}})[0].search.count == 27


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "There is nothing to race"),
        ({"space": {}}, "search.space: It is empty"),
        ({"space": {"x": [1]}, "maximize": None}, "either maximize or minimize"),
        ({"space": {"x": [1]}, "minimize": "loss"}, "either maximize or minimize"),
        ({"space": {"x": [1]}, "metric": "auc"}, "metric: Name the score with `maximize`"),
        ({"space": {"x": [1]}, "families": ["mlp"]}, "families: It applies to Keirin's own models"),
        ({"space": {"x": [1]}, "search": {"filter": "synflow"}}, "search.filter: Unknown key"),
        ({"space": {"act": [max, min]}}, "search.space.act: .* cannot be stored"),
        ({"space": {"x": [float("nan")]}}, "search.space.x: .* cannot be stored"),
        ({"space": {"x": ["a\0"]}}, "search.space.x: .* cannot be stored"),
        ({"space": {"width": [8, 16]}, "search": {"algorithm": "pbt"}}, "pbt perturbs numbers with a fraction"),
        ({"definitions": [{"name": "a"}, {"name": "a"}]}, '2 definitions are named "a"'),
        ({"definitions": [{"lr": 1}]}, r"definitions\[0\].lr: Unknown key"),
        ({"definitions": [{}], "function": "../train.py:train"}, "names no function"),
    ],
)
def test_a_bad_spec_is_refused_with_its_place(given, message):
    with pytest.raises(InputError, match=message):
        planned(**given)


def test_a_server_passes_on_no_credential_under_any_name(monkeypatch, home):
    secret = {"AWS_SECRET_ACCESS_KEY": "k", "PGPASSFILE": "f", "KEIRIN_TOKEN": "t", "DSN": "host=db password=p@ssw0rd!"}
    for name, value in (secret | {"HF_HOME": "/models"}).items():
        monkeypatch.setenv(name, value)
    passed = environment.for_server(Settings(home=home, database_url="postgresql://keirin:p%40ssw0rd!@db/keirin"))
    assert passed["HF_HOME"] == "/models" and not passed.keys() & secret.keys()
    assert environment.for_own_machine().keys() & secret.keys() == secret.keys() - {"KEIRIN_TOKEN"}
