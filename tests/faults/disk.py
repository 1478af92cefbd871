"""A disk that can be filled: a small tmpfs or, where none can be mounted, a limit on the size of files."""

import errno
import resource
import shutil
import subprocess
from contextlib import contextmanager


class Tmpfs:
    kind = "tmpfs"

    def __init__(self, folder):
        self.folder = folder

    def fill(self, processes):
        """Call this again and again, since a deleted blob makes room."""
        try:
            with (self.folder / "filler").open("ab", buffering=0) as filler:
                while True:
                    filler.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    def free(self, processes):
        (self.folder / "filler").unlink()


class SizeLimit:
    kind = "RLIMIT_FSIZE"

    def __init__(self, folder):
        self.folder = folder

    def fill(self, processes):
        for process in processes:
            process.rlimit(resource.RLIMIT_FSIZE, (512, process.rlimit(resource.RLIMIT_FSIZE)[1]))

    def free(self, processes):
        for process in processes:
            process.rlimit(resource.RLIMIT_FSIZE, resource.getrlimit(resource.RLIMIT_FSIZE))


@contextmanager
def small_disk(folder):
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "keirin-test", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        yield SizeLimit(folder)
        return
    try:
        yield Tmpfs(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
