"""The files of a bundle: a folder that predicts where mcpbench is not installed."""

import hashlib
import json
import platform
import re
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np

from mcpbench import portable, seeds
from mcpbench.algorithms.for_metric.outputs import ClassRule, Exposure
from mcpbench.export.bundle_members import own_labels, save_members
from mcpbench.export.fit import ExportedModel
from mcpbench.export.manifest import Manifest
from mcpbench.export.requirements import own_modules, packages_of, pinned
from mcpbench.portable.loading import DESCRIPTION
from mcpbench.portable.rules import CheapestClass
from mcpbench.portable.text import as_text
from mcpbench.report.profit import with_profits
from mcpbench.report.sentences import plain
from mcpbench.report.verdict.headline import headline
from mcpbench.summary import Summary
from mcpbench.utils.strict_json import strict
from mcpbench.versions import versions

FORMAT = 1
FIXED_NAMES = ("predict.py", "requirements.txt", "MLmodel", "python_env.yaml", DESCRIPTION)

_MLMODEL = """\
flavors:
  python_function:
    loader_module: {support}.loading
    code: .
    data: .
    env:
      virtualenv: python_env.yaml
    python_version: {python}
signature:
  inputs: null
  outputs: null
  params: '[{{"name": "method", "type": "string", "default": "predict", "shape": null}}]'
"""
_PYTHON_ENV = """\
python: {python}
build_dependencies: [pip]
dependencies: [-r requirements.txt, mlflow]
"""


@dataclass(frozen=True)
class Bundle:
    """The content of each file by its name, with model.json last, and what the bundle needs beside them."""

    files: dict[str, bytes]
    packages: dict[str, str]
    own_modules: list[str]


def make_bundle(fitted: ExportedModel, manifest: Manifest, summary: Summary) -> Bundle:
    """Return the bundle of a fitted model."""
    model = fitted.model
    exposure = model.output if isinstance(model.output, Exposure) else None
    classes = _trained_classes(fitted)
    sample = fitted.sample.drop(columns=[exposure.column] if exposure else [])
    members = list(save_members(fitted.name, model.estimator, sample, classes))
    modules = {"numpy", "pandas", "pyarrow"}.union(*(member.modules for member in members))
    packages = packages_of(modules)
    own = own_modules(modules)
    support, content = _code(has_encoders=any(member.entry["encoders"] for member in members))
    python = platform.python_version()
    notes = [f"# For Python {python}.", *(f"# The model also imports your own module {name}." for name in own)]
    content["requirements.txt"] = "".join(f"{line}\n" for line in (*notes, *pinned(packages))).encode()
    content["MLmodel"] = _MLMODEL.format(support=support, python=python).encode()
    content["python_env.yaml"] = _PYTHON_ENV.format(python=python).encode()
    for member in members:
        content |= member.files

    data = summary["details"]["data"]
    assert data is not None
    labels = [model.labels.get(label, label) for label in classes]
    positive = [label for label, known in zip(labels, classes, strict=True) if as_text(known) == data["positive"]]
    needed = [column for column in model.columns if column.name not in model.unused]
    description = {
        "format": FORMAT,
        "algorithm": fitted.name,
        "target": data["target"],
        "task": manifest.task,
        "classes": labels or None,
        "positive": positive[0] if positive else None,
        "threshold": model.threshold,
        "costs": _costs(fitted, classes),
        "exposure": exposure and {"column": exposure.column, "unit": exposure.unit},
        "verdict": _verdict(fitted.name, with_profits(summary)),
        "data": {"fingerprint": manifest.fingerprint, "rows": fitted.table_rows, "fitted_rows": fitted.rows},
        "versions": {"python": python, **packages, "mcpbench": versions()["mcpbench"]},
        "own_modules": own,
        "columns": [column.to_json(fitted.levels(column.name)) for column in needed],
        "members": [member.entry for member in members],
        "files": {name: hashlib.sha256(own_content).hexdigest() for name, own_content in content.items()},
    }
    content[DESCRIPTION] = json.dumps(strict(description), indent=1, allow_nan=False).encode()
    return Bundle(content, packages, own)


def _trained_classes(fitted: ExportedModel) -> list[Any]:
    """Return the estimator's own labels, and then any others that the model can predict."""
    known = own_labels(fitted.model.estimator, fitted.classes)
    # A rule may predict a class that was too rare to be in the training rows.
    others = fitted.model.output.labels if isinstance(fitted.model.output, ClassRule) else ()
    return known + [label for label in others if as_text(label) not in map(as_text, known)]


def _costs(fitted: ExportedModel, classes: list[Any]) -> list[list[float]] | None:
    """Return the costs that the model predicts by, if it does, by actual and predicted class in this order."""
    rule = fitted.model.output
    if not (isinstance(rule, ClassRule) and isinstance(rule.decision, CheapestClass)):
        return None
    order = [list(map(as_text, rule.labels)).index(as_text(label)) for label in classes]
    return np.array(rule.decision.costs)[np.ix_(order, order)].tolist()


def _verdict(name: str, summary: Summary) -> dict[str, Any]:
    """Return what the run showed about this algorithm, and which rows and training size that holds for."""
    verdict = summary["verdict"]
    reserved = summary["reserved"]
    settings: Any = summary["details"]["config"]["data"]  # with the values in its conditions hidden
    return {
        **{key: verdict[key] for key in ("outcome", "proven", "recommended", "baseline")},
        **{key: summary[key] for key in ("metric", "higher_is_better", "alpha", "margin", "gate")},
        "headline": plain(headline(summary)),
        "score": verdict["means"].get(name),
        "reserved_score": reserved["value"] if reserved and reserved["algorithm"] == name else None,
        "warnings": sorted({warning["code"] for warning in summary["warnings"]}),
        "scope": {
            "split": summary["split"],
            "train_rows": verdict["train_rows"],
            "where": settings.get("where"),
            "test": settings.get("test"),
        },
        "finished": summary["details"]["finished"],
    }


def _code(*, has_encoders: bool) -> tuple[str, dict[str, bytes]]:
    """Return the name of the bundle's copy of `portable`, and its files beside predict.py.

    The name has a digest of the code, so that one process can load bundles from several versions of mcpbench.
    """
    sources = {file.name: file.read_text("utf-8") for file in files(portable).iterdir() if file.name.endswith(".py")}
    script = sources.pop("predict.py")
    if not has_encoders:  # it is imported late, when the folder of an earlier bundle with this name might be gone
        del sources["encoders.py"]
    support = f"support_{seeds.digest(sorted(sources.items()))[:8]}"
    found_anywhere = "sys.path.append(str(Path(__file__).parent))  # to import the folder beside this file\n\n"
    script = script.replace("from collections.abc", "import sys\nfrom collections.abc", 1)
    script = script.replace("from .", f"{found_anywhere}from .", 1)
    script = re.sub(r"(?m)^from \.", f"from {support}.", script)
    code = {f"{support}/{name}": text for name, text in sorted(sources.items())} | {"predict.py": script}
    return support, {name: text.encode() for name, text in code.items()}
