"""Starts a node's processes, starts again any that dies, and stops them together.

The children are forked, so that the libraries they share are imported once. This process has no
threads, no open database and no torch, which makes that safe.
"""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from spine_workers import logs

logger = logging.getLogger(__name__)

CANNOT_START = 78  # EX_CONFIG
GRACE_SECONDS = 20
STEADY_SECONDS = 10  # a child that dies younger than this waits longer each time
MAX_WAIT_SECONDS = 30
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


@dataclass
class Child:
    name: str
    run: Callable[[], None]
    essential: bool = True  # the node does not come up without it
    process: BaseProcess | None = None
    starts: int = 0
    start_at: float = 0.0  # of the last start, or of the next
    wait_seconds: float = 0.0


def supervise(
    children: Sequence[Child], log_level: str, expected: tuple[type[Exception], ...]
) -> int:
    """Run until a signal, and return the exit status. `expected` errors have a plain message."""
    gc.freeze()  # or each child's collector would touch, and so copy, the pages that they share
    stopping: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, _: stopping.append(number))
    try:
        while not stopping:
            for child in children:
                if child.process and (status := child.process.exitcode) is not None:
                    if status == CANNOT_START and child.essential and child.starts == 1:
                        return 1
                    _bury(child, status)
                if child.process is None and time.monotonic() >= child.start_at:
                    _start(child, log_level, expected)
            wait([child.process.sentinel for child in children if child.process], timeout=0.2)
        return 0
    finally:
        _stop([child.process for child in children if child.process])


def _start(child: Child, log_level: str, expected: tuple[type[Exception], ...]) -> None:
    def run() -> None:
        os.setpgid(0, 0)  # Ctrl-C reaches the supervisor alone; twice would be a cold stop
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        logs.configure(child.name, log_level)
        threading.Thread(target=_follow_parent, daemon=True).start()
        try:
            child.run()
        except expected as error:
            logger.error("%s", error)
            sys.exit(CANNOT_START)
        except Exception:  # or multiprocessing prints its message, which may name a patient
            logger.exception("The process failed.")
            sys.exit(1)

    child.process = multiprocessing.get_context("fork").Process(target=run, name=child.name)
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)  # until the child has its own handlers
    child.process.start()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    child.starts, child.start_at = child.starts + 1, time.monotonic()


def _bury(child: Child, status: int) -> None:
    steady = time.monotonic() - child.start_at > STEADY_SECONDS
    if steady or status == -signal.SIGKILL:  # being killed is no sign that it cannot start
        child.wait_seconds = 0.0
    child.wait_seconds = min(max(2 * child.wait_seconds, 0.2), MAX_WAIT_SECONDS)
    child.process, child.start_at = None, time.monotonic() + child.wait_seconds
    logger.warning("The %s ended with status %s, and will be started again.", child.name, status)


def _stop(processes: list[BaseProcess]) -> None:
    logger.info("Stopping.")
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()  # what it had in hand is done again after its lease
        process.join()


def _follow_parent() -> None:
    """Stop if the supervisor is killed, so that the next one finds the ports free."""
    if parent := multiprocessing.parent_process():
        while os.getppid() == parent.pid:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os._exit(1)
