"""Blobs on disk and on S3: checked when read, cached within a bound, and collected when nothing refers to them."""

import io
import os
import socket
from dataclasses import replace

import pytest

from keirin.errors import InputError
from keirin.runtime.broker import TRAIN_CHUNK
from keirin.settings import Settings
from keirin.store.blobs import Blobs, LostBlobError
from keirin_worker.runtime import garbage, sweeper
from tests.support.inline import Inline


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.slow)])
def settings(request, home):
    url = request.getfixturevalue("s3").new_folder() if request.param == "s3" else None
    return Settings(home=home, blob_url=url, sweep_seconds=1e-6)


def overwrite(blobs, key, content):
    blobs._backend.delete(key)
    blobs._backend.write(key, io.BytesIO(content))


@pytest.mark.parametrize("size", [0, 5, 9 * 2**20], ids=["empty", "small", "in parts"])
def test_a_blob_comes_back_whole_in_every_way(settings, size):
    blobs, content = Blobs(settings, store_id="a"), os.urandom(size)
    key = blobs.put(io.BytesIO(content))
    with blobs.open(key) as file, blobs.local(key) as path:
        assert blobs.get(key) == file.read() == path.read_bytes() == content
    blobs.delete(key)
    blobs.delete(key)
    for read in (blobs.get, blobs.open):
        with pytest.raises(LostBlobError, match="is missing"):
            read(key)


@pytest.mark.parametrize("damaged", [b"", b"cont", b"contenT", b"content\0"])
def test_any_damage_is_noticed(settings, damaged):
    blobs = Blobs(settings, store_id="a")
    key = blobs.put(b"content")
    overwrite(blobs, key, damaged)
    for read in (blobs.get, blobs.open):
        with pytest.raises(LostBlobError, match="is damaged"):
            read(key)


def test_only_old_orphans_of_this_store_are_collected(stack, settings):
    job = stack.race()
    store, neighbour = stack.store, Blobs(settings, store_id="other")
    needed = set(store.blobs.older_than(-9))
    orphan, foreign = store.blobs.put(b"left by a crash"), neighbour.put(b"of another database")
    garbage.collect_orphans(store)
    assert set(store.blobs.older_than(-9)) == needed | {orphan}
    store.settings = replace(settings, orphan_seconds=-9)
    garbage.collect_orphans(store)
    assert set(store.blobs.older_than(-9)) == needed
    assert neighbour.get(foreign) == b"of another database"
    assert stack.http.get(f"/v1/models/{job['model']}/download").status_code == 200


def test_a_blob_that_may_have_been_collected_is_never_committed(stack, settings):
    path = stack.submit()
    chunk = stack.take(TRAIN_CHUNK)
    stack.store.settings = replace(settings, orphan_seconds=1e-9)
    stack.deliver(TRAIN_CHUNK, chunk)
    assert stack.get(path)["epochs_trained"] == 0
    stack.store.settings = settings
    sweeper.sweep(stack.store)
    stack.run()
    assert stack.get(path)["status"] == "succeeded"


def test_the_cache_is_bounded_drops_the_least_recently_used_and_spares_what_is_open(home, s3):
    blobs = Blobs(Settings(home=home, blob_url=s3.new_folder(), cache_gib=3500 / 2**30), store_id="a")
    keys = [blobs.put(bytes([i]) * 1000) for i in range(5)]
    with blobs.local(keys[0]) as in_use:
        for i in (1, 2, 1, 3, 4):
            blobs.open(keys[i]).close()
            assert sum(path.stat().st_size for path in (home / "cache").iterdir()) <= 3500
            if i == 3:
                assert {path.name for path in (home / "cache").iterdir()} == {keys[0], keys[1], keys[3]}
        assert in_use.read_bytes() == bytes(1000)
    with blobs.open(blobs.put(bytes(9000))) as larger_than_the_cache:
        assert larger_than_the_cache.read() == bytes(9000)


def test_a_damaged_copy_in_the_cache_is_fetched_again(home, s3):
    blobs = Blobs(Settings(home=home, blob_url=s3.new_folder()), store_id="a")
    key = blobs.put(b"content")
    blobs.open(key).close()
    (home / "cache" / key).write_bytes(b"con")
    with blobs.open(key) as file:
        assert file.read() == b"content"


def test_a_bucket_that_cannot_be_used_is_refused_at_the_start(home, s3, monkeypatch):
    with pytest.raises(InputError, match="cannot use the bucket nowhere: S3 answered NoSuchBucket"):
        Blobs(Settings(home=home, blob_url="s3://nowhere"), store_id="a")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(InputError, match="SignatureDoesNotMatch"):
        Blobs(Settings(home=home, blob_url=s3.new_folder()), store_id="a")


def test_a_race_waits_for_s3_to_come_back(home, s3, monkeypatch):
    stack = Inline(Settings(home=home, blob_url=s3.new_folder(), sweep_seconds=1e-6))
    path = stack.submit()
    chunk = stack.take(TRAIN_CHUNK)
    with socket.socket() as deaf, monkeypatch.context() as patch:
        deaf.bind(("127.0.0.1", 0))
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        patch.setattr(stack.store.blobs._backend, "_clients", {})
        stack.deliver(TRAIN_CHUNK, chunk)
        assert stack.post_table().status_code == 503
    sweeper.sweep(stack.store)
    stack.run()
    assert stack.get(path)["winner"]["name"] == "net-0"
    assert "S3 cannot be reached" in stack.http.get(f"{path}/events").text
