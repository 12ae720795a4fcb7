"""Signals processes through pidfds, so that a number used again never gets another's signal."""

import os
import select
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from lab.system import LabError

EXIT_TIMEOUT = 60
INTERRUPTS = {signal.SIGHUP, signal.SIGINT, signal.SIGTERM}


def interrupt_like_ctrl_c() -> None:
    """Has each request to stop raise KeyboardInterrupt, so that cleaning up gets its turn."""
    for number in INTERRUPTS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds such requests back, also from the programs run meanwhile."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def start_time(pid: int) -> str | None:
    """Tells a process from a later one with its number. None once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    state, threads, started = fields[0], fields[17], fields[19]
    return None if state == b"Z" and threads == b"1" else started.decode()


def end(pid: int, number: signal.Signals, is_meant: Callable[[], bool]) -> None:
    """Signals a process if it is still the one meant, and returns once it is gone."""
    try:
        handle = os.pidfd_open(pid)
    except ProcessLookupError:
        return
    try:
        if not is_meant():
            return
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, number)
            signal.pidfd_send_signal(handle, signal.SIGCONT)  # in case it is frozen
        if not select.select([handle], [], [], EXIT_TIMEOUT)[0]:
            raise LabError(f"process {pid} still runs {EXIT_TIMEOUT} s after {number.name}")
    finally:
        os.close(handle)


def identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def kill_all_in(namespaces: list[Path]) -> None:
    """Kills every other process in those network namespaces, until none has forked meanwhile."""
    identities = set(map(identity, namespaces)) - {None}

    def is_inside(pid: int) -> bool:
        return pid != os.getpid() and identity(Path(f"/proc/{pid}/ns/net")) in identities

    while pids := [int(n) for n in os.listdir("/proc") if n.isdigit() and is_inside(int(n))]:
        for pid in pids:
            end(pid, signal.SIGKILL, partial(is_inside, pid))
