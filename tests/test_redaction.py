"""Only what is known to be safe gets out."""

import ast
import re
import traceback

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

import mcpbench
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.redaction import documented_words, for_the_record, one_line, plain_settings, redact
from mcpbench.run_folder.shared_sql import shared_data
from tests.support.processes import ROOT
from tests.support.tables import config

Y = [0, 1]


def raised(action):
    with pytest.raises(Exception) as caught:
        action()
    return caught.value


def throw(error):
    raise error


@pytest.mark.parametrize(
    ("action", "said"),
    [
        (lambda: LogisticRegression().fit([["s3cr3t"], ["b"]], Y), "ValueError: it was given text"),
        (lambda: LogisticRegression().fit(pd.DataFrame({"a": ["s3cr3t", "b"]}), Y), "preprocess: auto"),
        (lambda: LogisticRegression().fit([[np.nan], [1]], Y), "missing values"),
        (lambda: LogisticRegression().fit([[0], [1]], ["s3cr3t"] * 2), "too few training rows"),
        (lambda: LogisticRegression(solver="s3cr3t").fit([[0], [1]], Y), "does not take that value of 'solver'"),
        (lambda: OneHotEncoder().fit([["a"]]).transform([["s3cr3t"]]), "handle_unknown"),
        (lambda: LogisticRegression(depth="s3cr3t"), "unexpected keyword argument 'depth'"),
        (lambda: open("/s3cr3t/x"), "FileNotFoundError: No such file"),  # noqa: SIM115
        (lambda: {}["s3cr3t"], "KeyError"),
        (lambda: throw(InputError("s3cr3t")), "InputError"),  # our type, but not our words
        (lambda: mcpbench.GiniClassifier().fit([[1], [2]], [0]), "X has 2 rows but y has 1."),
    ],
)
def test_an_exception_is_described_and_never_quoted(action, said):
    line = one_line(raised(action))
    assert said in line
    assert "s3cr3t" not in line


def test_plain_settings_show_and_all_other_text_is_hidden():
    model = LogisticRegression(solver="newton-cholesky", C=np.float32(0.5), class_weight={"yes": 2}, verbose="s3cr3t")
    search = GridSearchCV(Pipeline([("mine", model)]), {"mine__C": [1, np.inf]}, error_score={"s3cr3t": 1})
    shown = plain_settings(search, documented_words(search) | {"yes"})
    ((step, inner),) = shown["params"]["estimator"]["params"]["steps"]
    wanted = {"solver": "newton-cholesky", "C": 0.5, "class_weight": {"yes": 2}, "verbose": "***", "dual": False}
    assert wanted.items() <= inner["params"].items()
    assert (step, shown["params"]["param_grid"], shown["params"]["error_score"]) == (
        "mine",
        {"mine__C": [1, "inf"]},
        "***",
    )
    values = ["sklearn.pipeline:Pipeline", "sklearn.pipeline.s3cr3t", "lbfgs", b"s3cr3t", np.array(["s3cr3t"])]
    assert plain_settings(values) == [values[0], "***", "lbfgs", "<bytes>", "<ndarray>"]
    assert plain_settings({"password": 1234, "token": "auto"}, {"password", "token"}) == dict.fromkeys(
        ("password", "token"), "***"
    )


def test_secrets_in_addresses_and_in_the_environment_are_blanked(monkeypatch):
    monkeypatch.setenv("MY_API_TOKEN", "abcdef123456")
    text = "abcdef123456 at https://me:pw@host/x?X-Amz-Signature=99aa&part=1 https://token@host abfss://box@account/x"
    assert redact(text) == "*** at https://***@host/x?***&part=1 https://***@host abfss://box@account/x"


@pytest.mark.parametrize(
    ("key", "sql", "shown"),
    [
        ("where", """"unit price" > 10 and c = 'NO'\n and day < '2024-01-31' """, None),
        ("where", "email not in ('s3cr3t@example.com', 'it''s s3cr3t') -- s3cr3t", "email not in (***, ***)"),
        ("query", "select * from dblink($a$password=s3cr3t$a$, E'\\'s3cr3t')", "select * from dblink(***, ***)"),
        ("query", 'select 1 /* /* */ s3cr3t */ from t where a = "s3cr3t"', "select 1 from t where a = ***"),
        ("query", "select 's3cr3t", "***"),
    ],
)
def test_sql_is_shared_without_its_text_and_still_told_apart(key, sql, shown):
    one, other = (shared_data(DataConfig(path="t", target="y", **{key: text}))[key] for text in (sql, sql + " -- x"))
    assert one == sql if shown is None else re.fullmatch(rf"{re.escape(shown)} /\* \w{{8}} \*/", one)
    assert one != other


def test_what_the_users_code_says_before_a_run_is_shown_only_on_request(data, tmp_path, monkeypatch):
    def factory(key):
        raise ValueError(f"bad key {key}")

    settings = config(data, algorithms={"a": {"estimator": factory, "params": {"key": "s3cr3t"}}, "linear": {}})

    def text():
        return "".join(traceback.format_exception(raised(lambda: mcpbench.run(settings, out=tmp_path))))

    assert ("s3cr3t" in text(), "ValueError" in text(), "MCPBENCH_DEBUG=1" in text()) == (False, True, True)
    monkeypatch.setenv("MCPBENCH_DEBUG", "1")
    assert "bad key s3cr3t" in text()


@pytest.mark.parametrize("params", ["password=s3cr3t", "[s3cr3t]", "{a: s3cr3t, a: s3cr3t}"])
def test_a_refused_config_does_not_quote_its_params(tmp_path, params):
    path = tmp_path / "config.yaml"
    path.write_text(f"data: {{path: t, target: y}}\nalgorithms: {{gini: {{}}, linear: {{params: {params}}}}}")
    error = raised(lambda: mcpbench.run(path))
    assert isinstance(error, InputError)
    assert "s3cr3t" not in str(error)


def test_an_address_whose_user_may_be_a_token_is_refused():
    error = raised(lambda: mcpbench.run("http://s3cr3t@127.0.0.1:1/t.parquet", target="y"))
    assert ("holds a password" in str(error), "s3cr3t" in str(error)) == (True, False)


def test_prefect_is_not_told_the_cell_that_a_refusal_quotes(run, tmp_path):
    pd.DataFrame({"x": range(200), "day": "s3cr3t's", "y": Y * 100}).to_parquet(tmp_path / "t.parquet")
    error = raised(lambda: run(tmp_path / "t.parquet", target="y", time="day"))
    assert "s3cr3t" in str(error)
    assert str(for_the_record(error)).startswith("The time column *** holds ***; it must hold")


def test_an_unforeseen_exception_in_the_driver_goes_to_the_log(run, data, tmp_path, monkeypatch):
    monkeypatch.setattr("mcpbench.commands.run.stages.run_stages", lambda *arguments: {}["s3cr3t"])
    with pytest.raises(
        mcpbench.RunError, match=r"^The run stopped: KeyError; the full error is in work/failures\.txt\. "
    ):
        run(config(data), out=tmp_path / "run")
    assert "s3cr3t" in (tmp_path / "run" / "work" / "failures.txt").read_text()


def test_no_handler_for_any_exception_quotes_what_it_caught():
    """Such a handler catches the user's code too. It must go through `one_line`, `early_cause` or `Failure.of`."""
    quoting = []
    for path in (ROOT / "mcpbench").rglob("*.py"):
        source = path.read_text()
        for handler in ast.walk(ast.parse(source)) if "Exception" in source else ():
            if isinstance(handler, ast.ExceptHandler) and handler.name and "Exception" in ast.unparse(handler.type):
                values = [node.value for node in ast.walk(handler) if isinstance(node, ast.FormattedValue)]
                quotes = (handler.name, f"str({handler.name})", f"repr({handler.name})", f"{handler.name}.args")
                if any(text == quotes[0] or text.startswith(quotes[1:]) for text in map(ast.unparse, values)):
                    quoting.append(f"{path.relative_to(ROOT)}:{handler.lineno}")
    assert not quoting
