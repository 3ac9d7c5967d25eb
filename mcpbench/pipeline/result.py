"""What `mcpbench.run` and `mcpbench.analyze` return."""

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mcpbench import report
from mcpbench.report import text

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """`summary` is summary.json, `tables` has a DataFrame for each file in tables/, and `out` is the run folder."""

    summary: dict[str, Any]
    tables: dict[str, "DataFrame"]
    out: str | None

    @property
    def best(self) -> list[str]:
        """Every algorithm that no other is shown to beat."""
        return list(self.summary["best"])

    @property
    def recommended(self) -> str | None:
        return self.summary["recommended"]

    def __repr__(self) -> str:
        return "\n".join(text.verdict(self.summary))

    def _repr_html_(self) -> str:
        # In a frame, so that the report's styles and the notebook's leave each other alone.
        page = html.escape(report.render(self.summary, self.tables)[0])
        return f'<iframe title="mcpbench report" srcdoc="{page}" style="width:100%;height:800px;border:0"></iframe>'


def exit_code(result: Result) -> int:
    gate = result.summary["gate"]
    return 1 if result.summary["failed"] else 3 if gate and not gate["passed"] else 0
