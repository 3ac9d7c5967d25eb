"""Profiling a DataFrame in this process, as a run does but without its fits."""

import tempfile
from contextlib import contextmanager

from mcpbench.config.model import DataConfig
from mcpbench.execution.units import in_this_process
from mcpbench.profile.audit import audit_table
from mcpbench.profile.sample import Sampler
from mcpbench.profile.search import find_split
from mcpbench.sources.readers import open_source
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import count_table


@contextmanager
def sampler_of(frame, seed=0, target="y", **data):
    """Yield the sampler of a table, and the columns that a run would profile. `data` are keys of the config."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(f"{folder}/table.parquet", index=False)
        config = DataConfig(path=f"{folder}/table.parquet", target=target, **data)
        work = Folder(f"{folder}/work")
        counts = count_table(open_source(config), config, seed, work, in_this_process)
        yield Sampler(counts, seed, work, in_this_process), [*counts.schema.features, *config.id]


def split_of(frame, **settings):
    """Return the kind of split that is found, and its column as a config would declare it."""
    with sampler_of(frame, **settings) as (sampler, columns):
        split = find_split(sampler, columns)
    if split is None:
        return "random", None
    choice = split.choice
    return choice["kind"], [choice["column"]] if choice.get("is_feature") else choice["column"]


def audit_of(frame, **settings):
    """Return the audit's warnings."""
    with sampler_of(frame, **settings) as (sampler, columns):
        users = {tuple(sampler.counts.schema.features): ["any"]}
        return audit_table(sampler, columns, users, settings.get("known", ()))
