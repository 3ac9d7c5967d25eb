"""Refusing `data.csv` for a table that it would have no effect on."""

from collections.abc import Collection

from mcpbench.config.model import CsvConfig, DataConfig
from mcpbench.errors import InputError


def refuse_csv_options(data: DataConfig, options: Collection[str] = tuple(CsvConfig.model_fields)) -> None:
    """Refuse any of these options that the config gives. By default that is all of them."""
    for option in options:
        if getattr(data.csv, option) is not None:
            raise InputError(f"data.csv.{option} has no effect on {data.path}, which is not a CSV file. Leave it out.")
