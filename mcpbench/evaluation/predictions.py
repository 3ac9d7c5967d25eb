"""Candidates' stored predictions. This is the only module that knows how they are laid out in work/."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar, cast

import numpy as np

from mcpbench import seeds
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure
from mcpbench.execution.runner import Runner
from mcpbench.execution.units import Arrays, Output, Unit, read_arrays
from mcpbench.metrics.measure import PredictionArrays
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.store.load import Rows, StoredBlocks
from mcpbench.storage.folder import Folder

T = TypeVar("T")
FOLDER = "fits"  # in work/
_BYTES_AT_ONCE = 200_000_000


def as_arrays(place: int, predictions: PredictionArrays, scorer_deviations: np.ndarray | None) -> Arrays:
    """Return the arrays that a candidate's unit stores for the test set at this place."""
    arrays = {
        "actual": predictions.actual,
        "predicted": predictions.predicted,
        "probabilities" if predictions.are_probabilities else "margins": predictions.ranking,
        "weights": predictions.weights,
        "deviations": scorer_deviations,
    }
    return {
        f"{key}{place}": a.astype(np.int16) if a.dtype.kind == "i" else a for key, a in arrays.items() if a is not None
    }


@dataclass(frozen=True)
class FoldPredictions:
    """Some candidates' predictions for a split that has one test set. They are in the order in which its rows load."""

    blocks: StoredBlocks
    split: Split
    folder: Folder
    units: Mapping[str, str]  # by candidate

    def read(self, name: str) -> PredictionArrays:
        place = self.split.tests[0].place
        stored = {key.removesuffix(str(place)): a for key, a in read_arrays(self.folder, self.units[name]).items()}
        actual, predicted = (stored[key] for key in ("actual", "predicted"))
        if actual.dtype.kind == "i":
            actual, predicted = (codes.astype(np.int64) for codes in (actual, predicted))
        ranking = stored.get("probabilities", stored.get("margins"))
        return PredictionArrays(actual, predicted, ranking, "probabilities" in stored, stored.get("weights"))

    def read_scorer_deviations(self, name: str) -> np.ndarray:
        key = f"deviations{self.split.tests[0].place}"
        return read_arrays(self.folder, self.units[name], [key])[key]

    def rows(self, *, with_features: bool = False) -> Rows:
        schema = self.blocks.schema
        return self.blocks.load_test(self.split, [*schema.features, *filter(None, [schema.exposure])] * with_features)

    def groups(self) -> np.ndarray | None:
        return None if self.blocks.schema.group is None else self.rows().group


@dataclass(frozen=True)
class Predictions:
    """The location of candidates' predictions. Export's manifest stores this, so the field names must stay."""

    blocks: StoredBlocks
    splits: tuple[Split, ...]
    fits: dict[str, list[str]]  # by candidate: the unit that stored each of its splits, which are the first ones
    folder: Folder

    def only(self, names: Iterable[str]) -> "Predictions":
        return replace(self, fits={name: self.fits[name] for name in names})

    @property
    def folds(self) -> list[FoldPredictions]:
        """Each split that has predictions, with the candidates that were scored on it."""
        units = ({name: own[i] for name, own in self.fits.items() if i < len(own)} for i in range(len(self.splits)))
        return [
            FoldPredictions(self.blocks, s, self.folder, own) for s, own in zip(self.splits, units, strict=True) if own
        ]

    def map(
        self, runner: Runner, function: Callable[[FoldPredictions], T], returns: type[T], *key: object,
        folds: Sequence[int] | None = None,
    ) -> list[T] | Failure:  # fmt: skip
        """Call `function` on a worker for each fold, or for those listed. Return the values, or the first failure.

        Values are stored, so `key` must name the function and hold every setting that decides its result.
        """
        chosen = [fold for index, fold in enumerate(self.folds) if folds is None or index in folds]
        folder = self.folder / "derived"
        units = [
            Unit(folder, seeds.digest(list(fold.units.items()), key), returns, partial(_call, function, fold))
            for fold in chosen
        ]
        outcomes = runner.run_in_order([Submission(unit) for unit in units])
        return next((outcome for outcome in outcomes if isinstance(outcome, Failure)), cast(list[T], outcomes))

    def by_test_set(
        self, name: str, *, probabilities: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
        """For each test set that the splits share, yield a candidate's stacked predictions, the target and the weights.

        Several test sets are read at a time, as memory allows, because opening a file lists all of its arrays.
        """
        kind = "probabilities" if probabilities else "predicted"
        first = read_arrays(self.folder, self.fits[name][0])
        places = [test.place for test in self.splits[0].tests]
        at_once = max(1, _BYTES_AT_ONCE // (len(self.fits[name]) * first[f"{kind}0"].nbytes))
        for start in range(0, len(places), at_once):
            batch = places[start : start + at_once]
            stored = [read_arrays(self.folder, unit, [f"{kind}{place}" for place in batch]) for unit in self.fits[name]]
            for place in batch:
                stacked = np.stack([arrays.pop(f"{kind}{place}") for arrays in stored])
                yield stacked, first[f"actual{place}"], first.get(f"weights{place}")


def _call(function: Callable[[FoldPredictions], T], fold: FoldPredictions) -> Output[T]:
    return Output(function(fold))
