"""results.json as one offline page."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from mcpbench.papers.adult import NAMES
from mcpbench.papers.charts import TESTS, charts
from mcpbench.report.page import render_page


def render(results: Mapping[str, Any]) -> str:
    return render_page(
        "papers.html",
        package="mcpbench.papers",
        title="The papers, reproduced",
        **results,
        **results["figures"],
        charts=charts(results["figures"]),
        count=Counter(claim["verdict"] for claim in results["claims"] if claim["source"] != "mcpbench"),
        algorithms=NAMES,
        tests=TESTS,
    )
