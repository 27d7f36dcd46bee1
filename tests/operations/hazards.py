"""The means of a fault: a trigger at a chosen write, a cable to cut and a disk to fill."""

import os
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

from tests.operations.programs import FORKS, wait_until


class Trigger:
    """Counts writes in any process, and holds the chosen one until the fault has struck."""

    def __init__(self, folder, at):
        self.folder, self.at = str(folder), at
        # Without locks, which a killed process would keep.
        self.count, self.struck = FORKS.RawValue("i"), FORKS.RawValue("b")

    @property
    def is_due(self):
        return self.count.value >= self.at

    def step(self):
        self.count.value += 1
        if self.is_due:
            wait_until(lambda: self.struck.value)

    def watch_files(self, event, arguments):
        writes = event == "open" and arguments[2] & os.O_WRONLY
        if writes or event in ("os.rename", "os.link", "os.symlink"):
            path = arguments[0 if writes else 1]
            if str(path).startswith(self.folder):
                self.step()


class Cable:
    """A relay on loopback to the tests' own S3 server."""

    def __init__(self, server_port, trigger):
        self._server_port, self._trigger = server_port, trigger
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self.is_cut = [], False
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.is_cut = True
        for end in list(self._sockets):
            _hang_up(end)

    def close(self):
        self.cut()
        _hang_up(self._listener)
        for end in (self._listener, *self._sockets):
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self.is_cut:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._server_port))
                self._sockets += near, far
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target):
        with suppress(OSError):
            while content := source.recv(65536):
                if content.startswith(b"PUT /") and b".altgrid.lock" not in content[:200]:
                    self._trigger.step()
                target.sendall(content)
        _hang_up(target)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


@contextmanager
def small_disk(folder):
    """A 64 MB file system at `folder`. Raises PermissionError where mounting is not allowed."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        raise PermissionError("a small disk cannot be mounted here")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(ballast):
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        for _ in range(65):
            file.write(bytes(2**20))
