"""The summary's account of each grid."""

from mcpbench.analyses.grids import describe_grid
from mcpbench.config.model import Config
from mcpbench.summary import Grid, Verdict


def grids(config: Config, verdict: Verdict, higher_is_better: bool) -> list[Grid]:
    """Describe each grid by the scores that decided."""
    families: dict[str, dict[str, dict[str, str]]] = {}
    for name, entry in (config.algorithms or {}).items():
        if entry.point:
            families.setdefault(entry.point.family, {})[name] = dict(entry.point.settings)
    described = (describe_grid(name, members, verdict, higher_is_better) for name, members in families.items())
    return list(filter(None, described))
