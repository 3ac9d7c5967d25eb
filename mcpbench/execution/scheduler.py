"""What a user may give as `scheduler`."""

from typing import Any

from mcpbench.errors import InputError

Scheduler = Any  # an address, a Dask Client, or a Dask cluster object; naming those types would import Dask


def address_of(scheduler: Scheduler) -> str:
    if isinstance(scheduler, str):
        return scheduler
    address = getattr(scheduler, "scheduler_address", None) or getattr(
        getattr(scheduler, "scheduler", None), "address", None
    )
    if not isinstance(address, str):
        raise InputError(
            f"`scheduler` must be an address, an open Dask Client or a Dask cluster; this {type(scheduler).__name__} "
            "has no scheduler."
        )
    return address
