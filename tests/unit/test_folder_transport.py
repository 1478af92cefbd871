import subprocess
import sys

WORK = """
import sys
from queue import Empty
from kombu import Connection

folder, role = sys.argv[1:]
with Connection(transport="keirin.folder_transport:Transport", transport_options={"folder": folder}) as connection:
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
