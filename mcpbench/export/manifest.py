"""What a run leaves in work/ for export. It is private: an algorithm's parameters may hold secrets."""

import ast
import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pydantic import TypeAdapter

from mcpbench.algorithms.blend import Blend
from mcpbench.algorithms.for_metric.outputs import OutputStep, ThresholdSearch
from mcpbench.algorithms.identity import import_root
from mcpbench.algorithms.roster import Algorithm, from_entry
from mcpbench.algorithms.settings import Settings
from mcpbench.config.model import AlgorithmConfig, DataConfig
from mcpbench.errors import InputError, suggestion
from mcpbench.evaluation.predictions import FOLDER, Predictions
from mcpbench.portable.text import listing
from mcpbench.run_folder.ownership import MANIFEST
from mcpbench.sources.locations.files import Fingerprint
from mcpbench.sources.readers import open_source
from mcpbench.sources.source import Source
from mcpbench.storage.folder import Folder
from mcpbench.task import Task

_AGAIN = "Run its command again first."


@dataclass(frozen=True)
class Recipe:
    """An algorithm as text. Nothing is pickled, since loading a pickle runs whatever it holds."""

    entry: str | None  # a Python literal, which unlike JSON keeps tuples and numbers as keys; None if it is live
    key: str
    selection: tuple[int, float, str] | None
    import_roots: list[str]  # the folders of the user's own modules
    labels: tuple[bool | int | str, bool | int | str] | None = None  # the classes that it gets as 0 and 1
    objective: dict[str, str | float] = field(default_factory=dict)
    output: OutputStep | ThresholdSearch | None = None
    tuned: str = "{}"  # a Python literal, like `entry`
    members: dict[str, float] = field(default_factory=dict)  # the weights of a blend, whose members have recipes too

    @classmethod
    def of(cls, algorithm: Algorithm) -> "Recipe":
        if isinstance(algorithm, Blend):
            return cls(None, "", None, [], output=algorithm.output, members=algorithm.weights_by_name)
        entry = None
        with suppress(Exception):  # a live object's text is no literal, and its `repr` is the user's code
            _literal(text := repr(dict(algorithm.entry)))
            entry = text
        roots = sorted(set(filter(None, map(import_root, algorithm.sources))))
        objective = dict(algorithm.objective)
        key = replace(algorithm, objective={}, output=None, tuned=Settings()).key  # of what has to be built again
        tuned = repr(dict(algorithm.tuned.params) if entry else {})
        return cls(entry, key, algorithm.selection, roots, algorithm.labels, objective, algorithm.output, tuned)


@dataclass(frozen=True)
class Manifest:
    """The content of work/export.json. It is read by field name, also from the folders of earlier releases."""

    work: Folder
    data: DataConfig
    fingerprint: Mapping[str, object]
    seed: int
    task: Task
    most_rows: int  # that a model may be fitted on
    window: float | str | None  # of time, before the last row, that it is fitted on
    recommended: str | None
    recipes: dict[str, Recipe]
    final: Predictions | None

    def to_json(self) -> bytes:
        return TypeAdapter(Manifest).dump_json(self)

    @classmethod
    def read(cls, work: Folder) -> "Manifest":
        """Read it from a run folder, which may have been moved or copied since."""
        try:
            content = json.loads(work.read(MANIFEST))
            old_url = content["work"]["url"]

            def moved(url: str) -> str:
                return work.url + url.removeprefix(old_url) if url.startswith(f"{old_url}/") else url

            content["work"]["url"] = work.url
            content["data"]["path"] = moved(content["data"]["path"])
            content["data"].setdefault("labels", "exact")  # 0.1.0 had no such key, and kept `Yes` apart from `yes`
            if final := content["final"]:
                final["folder"] = {"url": (work / FOLDER).url}
                blocks_folder = final["blocks"]["store"]["folder"]
                blocks_folder["url"] = moved(blocks_folder["url"])
            return TypeAdapter(cls).validate_json(json.dumps(content))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{work.url} has nothing to export from: it was deleted, or an earlier mcpbench made the run. {_AGAIN}"
            ) from None


@dataclass(frozen=True)
class FinishedRun:
    """A manifest, with the algorithms themselves if the run was made in this process."""

    manifest: Manifest
    live: Mapping[str, Algorithm] = field(default_factory=dict)

    def source(self) -> Source:
        """Open the table, on the run's snapshot if it has one, and refuse if it or work/ has changed."""
        manifest = self.manifest
        fingerprint = cast(Fingerprint, manifest.fingerprint)
        if not manifest.work.exists(MANIFEST):
            raise InputError(f"{manifest.work.url} has nothing to export from: it was deleted. {_AGAIN}")
        try:
            source = open_source(manifest.data, fingerprint, manifest.work)
        except InputError as error:
            raise InputError(f"The run's data has changed or gone, so nothing was exported. {error}") from None
        if manifest.data.path.startswith(f"{manifest.work.url}/"):  # the run's own copy of a DataFrame
            return replace(source, fingerprint=fingerprint)
        if source.fingerprint != manifest.fingerprint:
            raise InputError(
                f"The data at {manifest.data.path} has changed since the run, so the verdict and the row numbers "
                "are not about it. Run again on the new data, and export from that run."
            )
        return source

    def name(self, asked: str | None) -> str:
        """Return the algorithm that was asked for, or else the recommended one."""
        name = asked or self.manifest.recommended
        known = self.manifest.recipes
        if name is None:
            raise InputError("The run recommends no algorithm, as none finished. Name one with --algorithm.")
        if name not in known:
            raise InputError(f"The run has no algorithm {name!r}.{suggestion(name, known)} It has {listing(known)}.")
        return name

    def algorithm(self, name: str) -> Algorithm:
        """Return the algorithm, built as it was in the run."""
        if name in self.live:
            return self.live[name]
        recipe = self.manifest.recipes[name]
        if recipe.members:
            blend = Blend.of([self.algorithm(member) for member in recipe.members], recipe.members.values())
            return replace(blend, output=recipe.output)
        if recipe.entry is None:
            raise InputError(
                f"{name!r} was given as a Python object, which the run folder does not hold. Call mcpbench.run again "
                "with the same arguments, which resumes, and then result.model()."
            )
        sys.path += [root for root in recipe.import_roots if root not in sys.path]
        algorithm = from_entry(name, AlgorithmConfig(**_literal(recipe.entry)), self.manifest.task, recipe.selection)
        algorithm = algorithm.with_labels(recipe.labels)
        if algorithm.key != recipe.key:
            raise InputError(f"The code of {name!r}, or a library's version, has changed since the run. {_AGAIN}")
        return replace(
            algorithm, objective=recipe.objective, output=recipe.output, tuned=Settings(_literal(recipe.tuned))
        )


def _literal(text: str) -> Any:
    """Read a Python literal, in which `inf` and `nan` may stand."""

    class Floats(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Constant(float(node.id))

    return ast.literal_eval(Floats().visit(ast.parse(text, mode="eval")))
