"""The program inside a sandbox: take a unit, run it, send back its result."""

import os
import pickle
import sys
import traceback
import warnings
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from mcpbench.errors import InputError, RunError
from mcpbench.pipeline.lifeline import die_with_parent
from mcpbench.pipeline.outcome import AlgorithmError, Failure
from mcpbench.pipeline.redaction import one_line, redact

STARTED = b"started"
# Few workers have anything to do while the blocks are cut. In small steps, so that no unit waits long.
_LOADED_WHEN_IDLE = (
    "pyarrow.compute", "pandas", "scipy.special", "scipy.optimize", "scipy.stats", "sklearn.base", "sklearn.ensemble",
    "numba", "mcpbench.pipeline.fit_unit",
)  # fmt: skip


def serve(channel: Connection) -> None:
    warnings.simplefilter("ignore")
    waiting = list(_LOADED_WHEN_IDLE)
    while True:
        while waiting and not channel.poll(0.05):
            with suppress(Exception):  # a unit that needs it will say what is wrong
                import_module(waiting.pop(0))
        try:
            payload = channel.recv_bytes()
        except EOFError:
            return
        channel.send_bytes(pickle.dumps(_run(payload, channel)))


def _run(payload: bytes, channel: Connection) -> Any:
    try:
        try:
            unit = pickle.loads(payload)
        finally:
            channel.send_bytes(STARTED)  # unpickling imports libraries, which must not count against a timeout
        return unit()
    except AlgorithmError as error:
        cause = error.__cause__ or error
        text = f"ran out of memory ({one_line(cause)})" if isinstance(cause, MemoryError) else one_line(cause)
        return Failure("algorithm", text, redact("".join(traceback.format_exception(cause))))
    except InputError as error:
        return Failure("input", redact(str(error)))
    except RunError as error:
        return Failure("system", redact(str(error)))
    except MemoryError as error:
        return Failure("process", f"ran out of memory ({one_line(error)})")
    except Exception as error:
        return Failure("system", one_line(error), redact(traceback.format_exc()))


if __name__ == "__main__":
    die_with_parent()
    os.set_inheritable(int(sys.argv[1]), False)
    serve(Connection(int(sys.argv[1])))
