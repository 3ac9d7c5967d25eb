"""The summary's account of each grid."""

from mcpbench.analyses.grids import describe_grid
from mcpbench.config.model import Config
from mcpbench.summary import Grid, Summary


def grids(config: Config, summary: Summary) -> list[Grid]:
    """Describe each grid by the final's scores, or without a final by those at the design's size."""
    families: dict[str, dict[str, dict[str, str]]] = {}
    for name, entry in (config.algorithms or {}).items():
        if entry.point:
            families.setdefault(entry.point.family, {})[name] = dict(entry.point.settings)
    if final := summary["final"]:
        means, beaten = final["means"], {gap["algorithm"] for gap in final["gaps"] if gap["status"] == "worse"}
    else:
        means, beaten = summary["means"], set(summary["means"]) - set(summary["best"])
    found = (describe_grid(name, one, means, beaten, summary["higher_is_better"]) for name, one in families.items())
    return list(filter(None, found))
