import subprocess
import sys
import threading

from kombu import Connection

from keirin.runtime import folder_transport
from tests.support.waiting import until

WORK = """
import sys
from queue import Empty
from kombu import Connection

folder, role = sys.argv[1:]
transport = "keirin.runtime.folder_transport:Transport"
with Connection(transport=transport, transport_options={"folder": folder}) as connection:
    queue = connection.SimpleQueue("train", no_ack=True)
    if role == "read":
        while (number := queue.get(timeout=60).payload) != "stop":
            print(number)
    else:
        for number in [*range(3000), *["stop"] * 3]:
            queue.put(number)
"""


def test_readers_that_race_a_writer_get_every_message_once(tmp_path):
    def start(role):
        return subprocess.Popen([sys.executable, "-c", WORK, tmp_path, role], stdout=subprocess.PIPE, text=True)

    processes = [start(role) for role in ("read", "read", "read", "write")]
    received = [int(line) for process in processes for line in process.communicate()[0].split()]
    assert [process.returncode for process in processes] == [0] * 4
    assert sorted(received) == list(range(3000))


def test_a_message_wakes_a_reader_that_would_not_look_again(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_transport, "_SECONDS_BETWEEN_LOOKS", 3600)

    def put():
        until((tmp_path / "train" / "bell").exists)
        with Connection(**options) as writer:
            writer.SimpleQueue("train").put(7)

    options = {"transport": "keirin.runtime.folder_transport:Transport", "transport_options": {"folder": str(tmp_path)}}
    with Connection(**options) as reader:
        threading.Timer(0.1, put).start()
        assert reader.SimpleQueue("train", no_ack=True).get(timeout=7200).payload == 7
