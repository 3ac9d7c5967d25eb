"""Frydman et al., section 4: whether 1,250 training rows give nearly the error that the whole of Adult gives."""

import io
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mcpbench import seeds
from mcpbench.algorithms.build import build
from mcpbench.execution.units import Arrays, Output
from mcpbench.papers.adult import DATA, DESIGNS, NAMES, TARGET
from mcpbench.papers.evidence import Claim, Estimate, PaperSection, at_most, every, points
from mcpbench.papers.simulation import SEED
from mcpbench.storage.folder import Folder
from mcpbench.task import Task

TEST_ROWS = 10_000
SMALL = DESIGNS["blocked"]["train_rows"]
BLOCKS = 28  # as many as the other rows of Adult make
_NEARLY = 0.01  # the paper itself calls a gap of 0.995 points significant


@dataclass(frozen=True)
class SizeFits:
    """One algorithm, fitted on all the training rows and on disjoint blocks of them, with one test set."""

    work: Folder
    algorithm: str
    replicates: int  # the most small blocks to fit on

    def __call__(self) -> Output[None]:
        table = pd.read_parquet(io.BytesIO(self.work.read(DATA)))
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
        table = table.iloc[seeds.generator(SEED, "papers", "training_size").permutation(len(table))]
        y = table.pop(TARGET).cat.codes.to_numpy()

        def mistakes(start: int, stop: int) -> np.ndarray:
            model = build(self.algorithm, {}, Task.CLASSIFICATION)
            if "random_state" in model.get_params():
                model.set_params(random_state=seeds.random_state(SEED, "papers", self.algorithm, start))
            model.fit(table.iloc[start:stop], y[start:stop])
            return model.predict(table.iloc[:TEST_ROWS]) != y[:TEST_ROWS]

        starts = range(TEST_ROWS, len(y) - SMALL + 1, SMALL)[: self.replicates]
        small = np.array([mistakes(start, start + SMALL) for start in starts])
        arrays = {"full": mistakes(TEST_ROWS, len(y)), "by_row": small.mean(axis=0), "by_block": small.mean(axis=1)}
        return Output(None, arrays | {"train_rows": np.array(len(y) - TEST_ROWS)})


def gain(arrays: Arrays) -> Estimate:
    """Return how much lower the error is after training on all the rows than on a block.

    Its error comes from the test rows and the small blocks. The one large fit is taken as it is.
    """
    by_row, by_block = arrays["by_row"] - arrays["full"], arrays["by_block"]
    variance = by_row.var(ddof=1) / len(by_row) + by_block.var(ddof=1) / len(by_block)
    return Estimate.around(by_row.mean(), np.sqrt(variance), len(by_block) - 1)


def section(fits: dict[str, Arrays]) -> PaperSection:
    gains = {name: gain(arrays) for name, arrays in fits.items()}
    most = max(gains, key=lambda name: gains[name].value)
    first = next(iter(fits.values()))
    rows = {
        name: {"small": float(arrays["by_block"].mean()), "full": float(arrays["full"].mean()), "gain": gains[name]}
        for name, arrays in fits.items()
    }
    claim = Claim(
        "Section 4",
        "Error with 1,250 training rows is almost that with the whole table (read as: within 1 point).",
        f"With {int(first['train_rows']):,} rows, the error of {NAMES[most]} falls by {points(gains[most])}.",
        every(at_most(ours, _NEARLY) for ours in gains.values()),
    )
    sizes = {"train_rows": int(first["train_rows"]), "test_rows": len(first["full"]), "blocks": len(first["by_block"])}
    return PaperSection(sizes | {"rows": rows}, [claim])
