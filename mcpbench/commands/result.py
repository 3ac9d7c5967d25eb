"""What `mcpbench.run`, `mcpbench.compare` and `mcpbench.analyze` return."""

import html
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mcpbench import report
from mcpbench.errors import InputError
from mcpbench.redaction import printable
from mcpbench.report.plain_text import text_lines
from mcpbench.run_folder.store import run_folder, storage_errors
from mcpbench.summary import Outcome, Summary

if TYPE_CHECKING:
    from pandas import DataFrame

    from mcpbench.export.manifest import FinishedRun
    from mcpbench.export.table_model import TableModel


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """What `run`, `compare` and `analyze` return. Its `repr` is the verdict, and a notebook shows it as the report.

    Attributes:
        outcome: `ship` if the recommended algorithm can be shipped; otherwise `too_close`, `depends`,
            `possible_leak`, `no_better_than_baseline` or `incomplete`.
        recommended: The algorithm to use, or None if none has a score. It is proven only if the outcome is `ship`.
        best: The algorithms that no other is shown to beat, at the size that decided.
        summary: The content of summary.json. `summary["verdict"]` has the leaderboard and the reasons for the outcome.
        tables: A DataFrame for each file in tables/, by its name.
        out: The run folder's path or URL, or None if nothing was written.
    """

    summary: Summary
    tables: dict[str, "DataFrame"]
    out: str | None
    _run: "FinishedRun | None" = None
    _is_published: bool = True  # False if every algorithm failed and `out` has kept its earlier results

    @property
    def outcome(self) -> Outcome:
        return self.summary["verdict"]["outcome"]

    @property
    def recommended(self) -> str | None:
        return self.summary["verdict"]["recommended"]

    @property
    def best(self) -> list[str]:
        return list(self.summary["verdict"]["best"])

    def model(self, algorithm: str | None = None) -> "TableModel":
        """Fit the recommended algorithm, or the one named, on all the rows that the final's cap allows.

        The model predicts from records or a table with the table's columns, and `joblib.dump` saves it.
        """
        from mcpbench.export.fit import fit_model

        with storage_errors():
            return fit_model(self._finished_run(), algorithm).model

    def bundle(self, folder: str | os.PathLike[str], algorithm: str | None = None, *, force: bool = False) -> None:
        """Fit the same model as `model` does, and write it as a folder that predicts where mcpbench is not installed.

        A folder that holds anything but this run's own earlier bundle is refused, unless `force` is true.
        """
        from mcpbench.export.files import export_bundle

        run = self._finished_run()
        assert self.out is not None
        with storage_errors():
            export_bundle(run_folder(self.out), run, self.summary, os.fspath(folder), algorithm, force)

    def predictions(self, algorithm: str | None = None) -> "DataFrame":
        """Return the final's predictions for its test rows, of every algorithm or of the one named."""
        from mcpbench.export.predictions import predictions_frame

        with storage_errors():
            return predictions_frame(self._finished_run(), algorithm)

    def _finished_run(self) -> "FinishedRun":
        if self._run is None:
            raise InputError("These scores were made elsewhere, so there is no model and there are no predictions.")
        return self._run

    def __repr__(self) -> str:
        return "\n".join(printable(line) for line, _ in text_lines(self.summary))

    def _repr_html_(self) -> str:
        # In a frame, so that the report's styles and the notebook's leave each other alone.
        page = html.escape(report.render(self.summary, self.tables)[0])
        return f'<iframe title="mcpbench report" srcdoc="{page}" style="width:100%;height:800px;border:0"></iframe>'


def exit_code(result: Result) -> int:
    """Return 1 if an algorithm failed, else 3 if the gate was not passed, else 0. With a challenger, 3 comes first."""
    gate = result.summary["gate"]
    if gate and "promotion" in gate and not gate["passed"]:
        return 3
    return 1 if result.summary["failed"] else 3 if gate and not gate["passed"] else 0
