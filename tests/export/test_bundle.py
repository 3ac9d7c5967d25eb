"""A bundle predicts what the joblib model does, where mcpbench is not installed."""

import json
import subprocess
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.svm import LinearSVC

import mcpbench
from mcpbench.export.files import export
from mcpbench.export.requirements import pickled, pinned
from mcpbench.portable.loading import load_folder
from mcpbench.run_folder.store import run_folder
from tests.export.bundles import ALGORITHMS, environment, new_orders, orders, run_on_orders
from tests.support.estimators import Centroid

pytestmark = pytest.mark.xdist_group("bundles")
NEW = new_orders()
ARCHIVES = sorted((Path(__file__).parents[1] / "formats").glob("bundle-*.zip"))
SERVICE = """
import importlib.util, json, runpy, sys
import pandas as pd
assert importlib.util.find_spec("mcpbench") is None
rows = pd.read_parquet(sys.argv[1])
records = json.loads(rows.to_json(orient="records", date_format="iso", double_precision=15))
answers = {}
for folder in sys.argv[2:]:
    model = runpy.run_path(f"{folder}/predict.py")["load"]()
    method = getattr(model, "predict_proba", model.predict)
    one_by_one = [method(record)[0].tolist() for record in records[:15]]
    answers[folder] = [model.predict(rows).tolist(), method(rows).tolist(), one_by_one]
print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def exported(in_process, tmp_path_factory):
    """By target and algorithm, the joblib model and its bundle's folder."""
    root = tmp_path_factory.mktemp("bundles")
    made = {}
    for target in ("state", "amount"):
        run = partial(mcpbench.run, scheduler=in_process, no_prefect=True, out=root / "runs" / target)
        result = run_on_orders(run, target, ALGORITHMS, blend=True, final={"folds": 2})
        assert len(result.summary["tuning"]["blend"]["weights"]) > 1
        for name in (*ALGORITHMS, "blend"):
            result.bundle(root / target / name, name)
            made[target, name] = result.model(name), root / target / name
    return made


def assert_same(bundle, model, rows=NEW):
    assert bundle.feature_names_in_.tolist() == model.feature_names_in_.tolist()
    assert bundle.threshold == model.threshold
    assert bundle.predict(rows).tolist() == pytest.approx(model.predict(rows).tolist())
    assert bundle.predict(rows[:3].to_dict("records")).tolist() == pytest.approx(model.predict(rows[:3]).tolist())
    for method in ("predict_proba", "decision_function"):
        assert hasattr(bundle, method) == hasattr(model, method)
        if hasattr(model, method):
            assert bundle.classes_.tolist() == model.classes_.tolist()
            assert getattr(bundle, method)(rows) == pytest.approx(getattr(model, method)(rows), rel=1e-9, abs=1e-12)


def test_with_only_its_requirements_it_predicts_as_the_joblib_model(exported, tmp_path):
    NEW.to_parquet(tmp_path / "new.parquet")
    by_requirements = {}
    for model, folder in exported.values():
        by_requirements.setdefault((folder / "requirements.txt").read_text(), {})[str(folder)] = model
    for number, (requirements, models) in enumerate(by_requirements.items()):
        python = environment(requirements, tmp_path / str(number))
        command = [python, "-I", "-W", "error::UserWarning", "-c", SERVICE, tmp_path / "new.parquet", *models]
        answers = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        for folder, model in models.items():
            predicted, scores, one_by_one = answers[folder]
            expected = getattr(model, "predict_proba", model.predict)(NEW)
            assert predicted == pytest.approx(model.predict(NEW).tolist()), folder
            assert np.array(scores) == pytest.approx(expected, rel=1e-9), folder
            assert np.array(one_by_one) == pytest.approx(expected[:15], rel=1e-6), folder


def test_it_holds_the_librarys_own_file_and_describes_the_model(exported):
    for name, file in {"lightgbm": "model.txt", "xgboost": "model.ubj", "catboost": "model.cbm"}.items():
        assert [path.name for path in exported["state", name][1].glob("model*") if path.suffix != ".json"] == [file]
    folder = exported["state", "lightgbm"][1]
    assert "scikit-learn" not in (folder / "requirements.txt").read_text()
    described = json.loads((folder / "model.json").read_text())
    summary = json.loads((folder.parents[1] / "runs/state/summary.json").read_text())
    record = json.loads((folder.parents[1] / "runs/state/run.json").read_text())
    assert (described["classes"], described["positive"]) == (["fraud", "legit"], "fraud")
    assert {column["name"]: (column["type"], column["levels"]) for column in described["columns"]}.items() >= {
        "home town": ("text", ["Bergen", "Bodø", "Oslo", "Tromsø"]),
        "size": ("text", ["S", "M", "L"]),
        "at": ("zoned time", []),
    }.items()
    assert described["verdict"]["outcome"] == summary["verdict"]["outcome"]
    assert described["verdict"]["score"] == summary["means"]["lightgbm"]
    assert described["verdict"]["scope"]["split"] == summary["split"]
    assert described["data"]["fingerprint"] == record["data"]
    assert str(folder.parents[1]) not in json.dumps(described)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_shap_values_add_up_to_its_prediction(exported, library):
    import shap

    for target in ("state", "amount"):
        bundle = load_folder(exported[target, library][1])
        explained = shap.TreeExplainer(bundle.native)(bundle.features(NEW))
        total = explained.values.sum(axis=1) + explained.base_values
        if target == "state":
            assert expit(total) == pytest.approx(bundle.predict_proba(NEW)[:, 1], abs=1e-5)
        else:
            assert total == pytest.approx(bundle.predict(NEW), abs=1e-5)


def test_mlflow_loads_several_side_by_side(exported):
    import mlflow.pyfunc

    chosen = [exported["state", "lightgbm"], exported["amount", "linear"], exported["state", "blend"]]
    loaded = [mlflow.pyfunc.load_model(str(folder)) for _, folder in chosen]
    for served, (model, _) in zip(loaded, chosen, strict=True):
        assert served.predict(NEW).tolist() == pytest.approx(model.predict(NEW).tolist())
    assert loaded[0].predict(NEW, params={"method": "predict_proba"}) == pytest.approx(chosen[0][0].predict_proba(NEW))


def test_compare_takes_a_folder_or_a_loaded_bundle(exported, tmp_path):
    frame, targets = orders(seed=2)
    frame.assign(y=targets["state"]).to_parquet(path := tmp_path / "test.parquet")
    (first, folder), (second, other) = exported["state", "lightgbm"], exported["state", "linear"]
    compare = partial(mcpbench.compare, path, target="y", metric="log_loss")
    expected = compare(models={"a": first, "b": second}).summary["means"]
    assert compare(models={"a": str(folder), "b": load_folder(other)}).summary["means"] == pytest.approx(expected)
    with pytest.raises(mcpbench.InputError, match="not the local folder of a bundle"):
        compare(models={"a": folder, "b": tmp_path})


STOPS = {"n_estimators": 60, "learning_rate": 0.9, "early_stopping_rounds": 2}
CASES = {
    "threshold": ("state", {"metric": "f1"}, {"lightgbm": {}, "svm": {"estimator": LinearSVC()}}),
    "costs": ("grade", {"costs": {0: {10: 9}, 10: {5: 4}}}, {"lightgbm": {}, "xgboost": {}, "catboost": {}}),
    "exposure": (
        "claims",
        {"exposure": "years", "metric": "poisson_deviance"},
        {"lightgbm": {}, "catboost": {}, "linear": {}},
    ),
    "quantile": ("amount", {"metric": "pinball(0.9)"}, {"xgboost": {}, "linear": {}}),
    "selection": ("state", {"feature_tests": {"permutations": 39}}, {"linear": {"select": True}, "boosting": {}}),
    "tuning": ("amount", {}, {"lightgbm": {"tune": True, "trials": 2}, "linear": {"tune": True, "trials": 2}}),
    "early stopping": ("state", {}, {"lightgbm": {"params": STOPS}, "xgboost": {"params": STOPS}}),
    "a mark for gaps": ("amount", {}, {"xgboost": {"params": {"missing": 5, "n_estimators": 30}}, "linear": {}}),
    "one-hot": ("state", {}, {"xgboost": {"params": {"booster": "gblinear", "n_estimators": 5}}, "linear": {}}),
}


@pytest.mark.parametrize("case", CASES)
def test_it_applies_all_that_the_run_chose(run, tmp_path, case):
    target, settings, given = CASES[case]
    algorithms = {name: own if own else ALGORITHMS[name] for name, own in given.items()}
    result = run_on_orders(run, target, algorithms, **settings)
    for name in algorithms:
        result.bundle(tmp_path / name, name)
        assert "mcpbench" not in (tmp_path / name / "requirements.txt").read_text()
        assert_same(load_folder(tmp_path / name), result.model(name))
    bundles = {name: tmp_path / name for name in algorithms}
    if case in ("threshold", "exposure"):  # `compare` must keep their rules and find their exposure
        frame, targets = orders(seed=2)
        compare = partial(mcpbench.compare, frame.assign(y=targets[target]), target="y", metric=settings["metric"])
        ours, expected = (
            compare(models=own).summary for own in (bundles, {name: result.model(name) for name in bundles})
        )
        assert (ours["means"], ours["baseline"]) == (pytest.approx(expected["means"]), expected["baseline"])
    if case == "selection":
        assert "noise" not in load_folder(bundles["linear"]).feature_names_in_


def test_other_estimators_list_what_they_need(run, tmp_path):
    stops_predicting = {"params": {"n_estimators": 30, "pred_early_stop": True, "pred_early_stop_margin": 0.1}}
    algorithms = {"gini": {}, "own": {"estimator": Centroid()}, "lightgbm": stops_predicting}
    result = run_on_orders(run, "state", algorithms)
    requirements = {}
    for name in algorithms:
        result.bundle(tmp_path / name, name)
        assert_same(load_folder(tmp_path / name), result.model(name))
        requirements[name] = (tmp_path / name / "requirements.txt").read_text()
    assert f"mcpbench=={mcpbench.__version__}\n" in requirements["gini"]
    assert "mcpbench==" in requirements["lightgbm"]  # LightGBM's own file would have lost that setting
    assert "your own module tests." in requirements["own"] and "mcpbench" not in requirements["own"]


@pytest.mark.parametrize(
    ("installer", "origin", "line"),
    [
        ("pip", None, "mine==1.0"),
        ("conda", {"url": "file:///build/mine"}, "mine==1.0"),
        ("uv", {"url": "file:///src/mine"}, "mine @ file:///src/mine  # mine==1.0"),
        (
            "pip",
            {"url": "https://example.com/mine.git", "vcs_info": {"vcs": "git", "commit_id": "ab12"}},
            "mine @ git+https://example.com/mine.git@ab12  # mine==1.0",
        ),
    ],
)
def test_a_package_is_pinned_to_where_it_came_from(tmp_path, monkeypatch, installer, origin, line):
    (record := tmp_path / "mine-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (record / "INSTALLER").write_text(f"{installer}\n")
    if origin:
        (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    assert pinned(["mine"]) == [line]


def test_a_module_that_saved_code_refers_to_is_listed():
    defined = {"__name__": "__main__"}
    exec("import lightgbm as lgb\ndef version(): return lgb.__version__", defined)
    assert "lightgbm" in pickled(defined["version"])[1]


@pytest.mark.quick
def test_it_replaces_only_its_own_files(run, tmp_path):
    result = run_on_orders(run, "state", {name: ALGORITHMS[name] for name in ("lightgbm", "linear")})
    (folder := tmp_path / "service").mkdir()
    (folder / "Dockerfile").write_text("mine")
    with pytest.raises(mcpbench.InputError, match="not empty"):
        result.bundle(folder)
    with pytest.raises(mcpbench.InputError, match="is a file"):
        result.bundle(folder / "Dockerfile", force=True)
    (folder / "requirements.txt").write_text("flask")
    with pytest.raises(mcpbench.InputError, match=r"--force to replace its 'requirements\.txt'"):
        result.bundle(folder)
    result.bundle(folder, "linear", force=True)
    with pytest.raises(mcpbench.InputError, match="exists"):
        list(export(run_folder(result.out), str(folder / "model.joblib"), None, None))
    result.bundle(folder, "lightgbm")
    assert sorted(path.name for path in folder.glob("model*")) == ["model.json", "model.txt"]
    assert (folder / "Dockerfile").read_text() == "mine"

    (folder / "predict.py").write_text(edited := (folder / "predict.py").read_text() + "# mine\n")
    with pytest.raises(mcpbench.InputError, match=r"predict\.py exists"):
        result.bundle(folder, "linear")
    assert (folder / "predict.py").read_text() == edited
    assert_same(load_folder(folder), result.model("lightgbm"))

    (folder / "model.txt").write_bytes((folder / "model.txt").read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(ValueError, match=r"model\.txt is not the file that was exported"):
        load_folder(folder)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda a: a.stem)
def test_compare_opens_the_bundle_of_each_release(archive, tmp_path):
    zipfile.ZipFile(archive).extractall(tmp_path)
    rows = pd.read_parquet(tmp_path / "rows.parquet")  # with the probabilities that it gave then
    result = mcpbench.compare(rows, target="y", predictions=["then"], models={"now": tmp_path}, metric="log_loss")
    assert result.summary["means"]["now"] == pytest.approx(result.summary["means"]["then"])
