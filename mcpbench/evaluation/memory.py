"""Keeping the final within the workers' memory."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from mcpbench import seeds
from mcpbench.algorithms.blend import Blend
from mcpbench.errors import InputError
from mcpbench.evaluation.evaluate import Evaluation, EvaluationRequest, by_name, evaluate
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.memory_use import MemoryUse
from mcpbench.evaluation.session import Session
from mcpbench.partition.plan.layout import rounded
from mcpbench.storage.folder import json_bytes
from mcpbench.summary import MemoryLimit

STAGE = "Measuring memory"
_USUAL_SHARE = 1_500_000_000  # of a worker's bytes, for one fit; an algorithm that may need more is measured again
_PROBE_SHARE = 1 / 8  # of the final's training rows


class NoMemoryError(InputError):
    """A size that was asked for is estimated to need more memory than a worker has."""


def within_memory(
    experiment: Experiment, session: Session, small_fits: Sequence[Evaluation], left_out: Collection[str]
) -> Experiment:
    """Return the experiment with each algorithm's memory, and with a default size lowered to one that all can fit.

    The size is stored, so that a resumed run keeps it on other workers. One that the user set is refused instead.
    """
    if (final := experiment.final) is None or (settings := experiment.config.final) is None:
        return experiment
    names = [own.name for own in experiment.algorithms if own.name not in left_out and not isinstance(own, Blend)]
    experiment = _with_probes(with_memory_use(experiment, small_fits), session, names)
    if settings.train_rows is None or experiment.steps:
        file = f"final-size-{_digest(experiment, names, final.train_rows)}.json"
        if (stored := experiment.work.read_json(file)) is None:
            stored = {"limit": _limit(experiment, session, names, final.train_rows)}
            experiment.work.write(file, json_bytes(stored))
        experiment = experiment.limited_by(stored["limit"])
    assert experiment.final is not None
    check_memory(experiment, session, names, experiment.final.train_rows)
    return experiment


def with_memory_use(experiment: Experiment, evaluations: Iterable[Evaluation]) -> Experiment:
    """Return the experiment with the memory of these fits added to what it knows."""
    by_rows = {name: dict(use.by_rows) for name, use in experiment.memory.items()}
    for evaluation in evaluations:
        for name in evaluation.names:
            results = evaluation.results[name]
            # The least, since a process's first fit also imports libraries and compiles.
            least = min(results, key=lambda result: result.memory / result.train_rows)
            by_rows.setdefault(name, {})[least.train_rows] = least.memory
    row_bytes = 4 * len(experiment.blocks.schema.features)
    return replace(experiment, memory={name: MemoryUse(own, row_bytes) for name, own in by_rows.items()})


def check_memory(experiment: Experiment, session: Session, names: Collection[str], rows: int) -> None:
    """Raise NoMemoryError if one of these algorithms is not expected to fit so many rows.

    A check that has passed is not made again, so that a smaller machine can still use the fits that are stored.
    """
    passed = f"memory-{_digest(experiment, names, rows)}.json"
    if experiment.work.exists(passed):
        return
    if limit := _limit(experiment, session, names, rows):
        name = limit["algorithm"]
        raise NoMemoryError(
            f"Fitting {name!r} on {rows:,} rows would take about {experiment.memory[name].at(rows) / 1e9:.2g} GB, and "
            f"a worker has {limit['worker_bytes'] / 1e9:.2g} GB. About {limit['train_rows']:,} rows would fit: set "
            "final.train_rows to that, leave that algorithm out, or use workers with more memory."
        )
    experiment.work.write(passed, b"{}")


def has_memory_to_spare(experiment: Experiment, session: Session, names: Collection[str], rows: int) -> bool:
    """Return whether twice so many rows are expected to fit, so that a closer estimate is not worth a fit."""
    return _limit(experiment, session, names, 2 * rows) is None


def _digest(experiment: Experiment, names: Collection[str], rows: int) -> str:
    return seeds.digest(experiment.key, sorted(experiment.algorithm(name).plain_key for name in names), rows)


def _limit(experiment: Experiment, session: Session, names: Collection[str], rows: int) -> MemoryLimit | None:
    """Return the lowest limit that memory sets on these algorithms' rows, or None if all can have so many."""
    limits = [
        MemoryLimit(algorithm=name, train_rows=rounded(fitting), worker_bytes=memory)
        for name, memory in _worker_memory(experiment, session, names).items()
        if (fitting := experiment.memory[name].rows_within(memory)) < rows
    ]
    return min(limits, key=lambda limit: limit["train_rows"], default=None)


def _worker_memory(experiment: Experiment, session: Session, names: Collection[str]) -> Mapping[str, int]:
    """Return the bytes that each algorithm's workers have, for those that were measured and have a limit."""
    limits = {name: session.cluster.memory(experiment.algorithm(name).entry.resources) for name in names}
    return {name: limit for name, limit in limits.items() if limit and name in experiment.memory}


def _with_probes(experiment: Experiment, session: Session, names: Collection[str]) -> Experiment:
    """Fit once, on more rows than the blocks have, each algorithm that may need much of a worker's memory."""
    final = experiment.final
    assert final is not None
    largest = replace(final, splits=(max(final.splits, key=lambda split: split.train_rows(final.stored.sizes)),))
    for name, memory in _worker_memory(experiment, session, names).items():
        use = experiment.memory[name]
        if use.at_most(final.train_rows) <= min(memory, _USUAL_SHARE) or use.largest >= final.train_rows:
            continue
        rows = max(2 * use.largest, min(int(_PROBE_SHARE * final.train_rows), use.rows_within(memory / 2)))
        request = EvaluationRequest(largest.capped(rows), by_name([experiment.algorithm(name)]))
        experiment = with_memory_use(experiment, evaluate(experiment, session.runner(STAGE), request))
    return experiment
