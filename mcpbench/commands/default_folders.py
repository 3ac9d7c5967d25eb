"""The folder that a command writes when it is given no --out.

Its name ends in a digest of the request, so the same request gets the same folder and another one never replaces it.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mcpbench import seeds
from mcpbench.algorithms.identity import identify
from mcpbench.config.model import Config, SharedConfig
from mcpbench.metrics.names import is_import_path
from mcpbench.run_folder.store import RunFolder, run_folder
from mcpbench.sources.locations.files import Fingerprint
from mcpbench.utils.imports import resolve

if TYPE_CHECKING:
    from mcpbench.score_tables.read import ScoreTable
    from mcpbench.stats.rules import Rules

DEFAULT_PARENT = "runs"


def folder_for_run(title: str, config: Config, fingerprint: Fingerprint) -> RunFolder:
    """Return a folder named after the data, the design and the seed. A run with other algorithms resumes in it."""
    data = config.data.identity(without=["path", "known"])
    digest = seeds.digest(fingerprint, data, config.design.identity(), config.seed)
    return _folder(f"{title}-{config.data.target}", digest[:6])


def folder_for_comparison(
    title: str, config: SharedConfig, fingerprint: Fingerprint, models: Sequence[str]
) -> RunFolder:
    """Return a folder named after the rows, the models and every setting."""
    settings = config.model_dump(mode="json", exclude={"data"}, exclude_defaults=True)
    scorer_code = identify(resolve(config.metric))[1] if is_import_path(config.metric) else None
    digest = seeds.digest(fingerprint, config.data.identity(without=["path"]), list(models), settings, scorer_code)
    return _folder(f"{title}-{config.data.target}", f"compare-{digest[:8]}")


def folder_for_analysis(title: str, table: "ScoreTable", rules: "Rules") -> RunFolder:
    """Return a folder named after the scores, how they were read and the rules that judge them."""
    labels = [list(map(str, part)) for part in (table.names, table.train_labels, table.test_labels)]
    scores = repr(table.values.tolist())
    digest = seeds.digest(
        labels, scores, table.column, table.reading, rules.higher_is_better, rules.alpha, rules.margin
    )
    return _folder(title.partition(".")[0] or "scores", f"analysis-{digest[:8]}")


def _folder(name: str, ending: str) -> RunFolder:
    name = re.sub(r"[^\w.-]+", "-", name)[:80]
    return run_folder(f"{DEFAULT_PARENT}/{name}-{ending}")
