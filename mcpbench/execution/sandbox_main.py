"""The program inside a sandbox: take a unit, run it, send back its result."""

import os
import pickle
import sys
import warnings
from multiprocessing.connection import Connection

from mcpbench.execution import idle_imports
from mcpbench.execution.child_process import die_with_parent
from mcpbench.execution.failure import Failure
from mcpbench.utils.threads import allowing_threads


def serve(channel: Connection) -> None:
    """Answer each pickled unit with its pickled result, until the worker closes the channel."""
    warnings.simplefilter("ignore")
    while True:
        idle_imports.import_while(lambda: not channel.poll(0.05))
        try:
            threads = channel.recv()
            payload = channel.recv_bytes()
        except EOFError:
            return
        with allowing_threads(threads):
            channel.send_bytes(pickle.dumps(_run(payload, channel)))


def _run(payload: bytes, channel: Connection) -> bytes | Failure:
    """Run a pickled unit, and turn any exception into a Failure of the right kind.

    The result stays pickled until it reaches the driver, so that the worker need not import the libraries of its type.
    """
    try:
        try:
            unit = pickle.loads(payload)
        finally:
            channel.send_bytes(b"started")  # unpickling imports libraries, which must not count against a timeout
        return pickle.dumps(unit())
    except Exception as error:
        return Failure.of(error)


if __name__ == "__main__":
    die_with_parent()
    os.set_inheritable(int(sys.argv[1]), False)
    serve(Connection(int(sys.argv[1])))
