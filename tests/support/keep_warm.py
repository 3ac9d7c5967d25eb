"""A Dask preload for the shared test worker: its child process serves every run, to save importing scikit-learn anew.

Tests of workers' checks, faults and clean-up start workers without it.
"""

from mcpbench.execution import sandbox


def dask_setup(worker):
    original = sandbox.run_unit
    sandbox.run_unit = lambda run, *arguments: original("every run", *arguments)
