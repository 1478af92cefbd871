import threading
from contextlib import ExitStack

import pytest

from keirin_worker.runtime.device_lock import DeviceLock


def refuse_to_wait():
    raise TimeoutError


def test_slots_share_a_device_until_one_needs_all_of_it(tmp_path):
    first, second, third = (DeviceLock(tmp_path / "cuda:0") for _ in range(3))
    waits = threading.Event()
    with first.shared(refuse_to_wait), ExitStack() as task:
        task.enter_context(second.shared(refuse_to_wait))
        needing = threading.Thread(target=first.make_exclusive, args=(waits.set,))
        needing.start()
        waits.wait()
        with pytest.raises(TimeoutError), third.shared(refuse_to_wait):  # it may not jump the line
            pass
        task.close()
        needing.join()
        with pytest.raises(TimeoutError), third.shared(refuse_to_wait):
            pass
    with second.shared(refuse_to_wait), third.shared(refuse_to_wait):
        pass
