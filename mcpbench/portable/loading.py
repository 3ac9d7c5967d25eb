"""Open a bundle's folder: for its own predict.py, for a program that has the folder's path, and for MLflow."""

import hashlib
import importlib.util
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

DESCRIPTION = "model.json"
METHODS = ("predict", "predict_proba")


def read_bundle(folder: Path) -> tuple[dict[str, Any], Callable[[str], Path]]:
    """Return the content of model.json, and a function that finds a model file and checks that it belongs to it."""
    description = json.loads((folder / DESCRIPTION).read_bytes())

    def path_of(name: str) -> Path:
        if hashlib.sha256((folder / name).read_bytes()).hexdigest() != description["files"][name]:
            raise ValueError(
                f"{folder / name} is not the file that was exported with this {DESCRIPTION}. "
                "Copy the whole bundle again, without changing its line endings."
            )
        return folder / name

    return description, path_of


def load_folder(folder: Path) -> Any:
    """Load a bundle with its own predict.py, under a name that no other bundle's has."""
    file = folder.resolve() / "predict.py"
    name = f"predict_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.load()


class PyfuncModel:
    """A bundle's model, with the two methods that MLflow calls."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> Any:
        method = (params or {}).get("method", "predict")
        if method not in (known := [name for name in METHODS if hasattr(self.model, name)]):
            raise ValueError(f"The parameter `method` must be {' or '.join(known)}, not {method!r}.")
        return getattr(self.model, method)(data)

    def get_raw_model(self) -> Any:
        return self.model


def _load_pyfunc(path: str) -> PyfuncModel:
    """Load the bundle for `mlflow.pyfunc.load_model`, which looks for a function of this name."""
    return PyfuncModel(load_folder(Path(path)))
