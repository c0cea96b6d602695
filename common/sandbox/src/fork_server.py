"""Forks once for each job. The first argument is the source of a module that has `handle(job: bytes)`.

A request is a wake-up byte, a token, the job's length and the job. Only the child reads past the first byte, so no
job is in the memory of a later one. The reply is a line with the child's wait status and its report in hex.
"""

import gc
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

TOKEN_BYTES = 16
REPORT_BYTES = 2000
# With these, code could skip lines of its tests, or look for the token.
REFUSED = frozenset(
    {
        "gc.get_objects",
        "gc.get_referents",
        "gc.get_referrers",
        "sys.monitoring.register_callback",
        "sys.setprofile",
        "sys.settrace",
    }
)


def read(count: int) -> bytes:
    pieces = []
    while count:
        piece = os.read(0, count)
        if not piece:
            raise EOFError
        pieces.append(piece)
        count -= len(piece)
    return b"".join(pieces)


def audit(event: str, _: object, refused: frozenset[str] = REFUSED) -> None:
    if event in refused:
        raise PermissionError(f"{event} is not allowed")


def take_job(nothing: int) -> bytes:
    job = read(int.from_bytes(read(8), "little"))
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    sys.addaudithook(audit)
    return job


def work(handle: Callable[[bytes], object], report: int, nothing: int) -> NoReturn:
    write, leave = os.write, os._exit
    try:
        # While the job runs, the token is only on the interpreter's stack: no variable or frame shows it.
        write(report, (read(TOKEN_BYTES), handle(take_job(nothing)))[0])
    except BaseException as error:  # noqa: BLE001
        write(report, f"{type(error).__name__}: {error}".encode(errors="replace")[:REPORT_BYTES])
    finally:
        leave(0)


def serve() -> None:
    module: dict[str, Any] = {"__name__": "handler"}
    exec(compile(sys.argv.pop(), "<handler>", "exec"), module)  # noqa: S102
    nothing = os.open(os.devnull, os.O_RDONLY)
    # A collection in a child would otherwise copy every page.
    gc.freeze()
    os.write(1, b"ready\n")
    while os.read(0, 1):
        reading, writing = os.pipe()
        child = os.fork()
        if child == 0:
            os.close(reading)
            work(module["handle"], writing, nothing)
        _, status = os.waitpid(child, 0)
        os.set_blocking(reading, False)
        try:
            report = os.read(reading, REPORT_BYTES)
        except BlockingIOError:
            report = b""
        os.close(reading)
        os.close(writing)
        os.write(1, f"{status} {report.hex()}\n".encode())


serve()
