"""An algorithm's own `include` and `exclude`."""

import pytest

from mcpbench import InputError
from mcpbench.algorithms.checks import check_on_table
from mcpbench.algorithms.roster import roster, twins
from mcpbench.config.load import parse
from tests.support.tables import config, table

ROLES = {"a": "numeric", "b": "numeric", "c": "nominal"}
KINDS = {"a": "float", "b": "float", "c": "text", "y": "text"}


def algorithms(**entries):
    entries = {name: {"estimator": "linear"} | entry for name, entry in ({"all": {}} | entries).items()}
    return roster(parse({"data": {"path": "table", "target": "y"}, "algorithms": entries}), "classification")


def test_features_come_in_the_tables_order_and_tell_algorithms_apart():
    found = algorithms(some={"include": ["c", "a"]}, rest={"exclude": "a"}, picky={"exclude": "a", "select": True})
    assert [one.features(ROLES) for one in found] == [["a", "b", "c"], ["a", "c"], ["b", "c"], ["b", "c"]]
    assert len({one.key for one in found}) == 4
    assert twins(found) == {"picky": "rest"}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"include": ["A"]}, "'own': include names 'A', but the table has no such column. Did you mean 'a'"),
        ({"exclude": ["d"]}, "'own': exclude names 'd', but the table has no such column"),
        ({"include": ["a", "y"]}, "'y', which is not a feature of this run"),
        ({"include": []}, "left with no features"),
        ({"exclude": list(ROLES)}, "left with no features"),
        ({"include": ["a"], "exclude": ["b"]}, "algorithms.own: give include or exclude, not both"),
    ],
)
def test_mistakes_are_refused(entry, message):
    with pytest.raises(InputError, match=message):
        check_on_table(algorithms(own=entry)[1], ROLES, KINDS, False)


def test_fits_feature_tests_the_audit_and_export_follow_each_algorithms_columns(run):
    frame = table().assign(vendor=lambda frame: frame.y.str.upper(), row_id=range(3000))
    entries = {
        "bought": {"estimator": "naive_bayes", "exclude": ["row_id"]},
        "ours": {"estimator": "naive_bayes", "exclude": ["row_id", "vendor"]},
        "picky": {"estimator": "naive_bayes", "include": ["noise", "strong"], "select": True},
    }
    settings = {key: value for key, value in config("", algorithms=entries).items() if key != "data"}
    result = run(frame, target="y", **settings)
    means, features = result.summary["means"], result.tables["features"]
    assert means["bought"] < 0.02 < 0.1 < means["ours"]
    assert features.groupby("algorithm").feature.agg(list).to_dict() == {
        "bought": ["weak", "strong", "noise", "colour", "vendor"],
        "ours": ["weak", "strong", "noise", "colour"],
        "picky": ["strong", "noise"],
    }
    assert features.query("algorithm == 'picky'").kept_fraction.round().tolist() == [1, 0]
    messages = [warning["message"] for warning in result.summary["warnings"]]
    assert [message for message in messages if "row_id" in message] == []
    (leak,) = (message for message in messages if "'vendor' alone" in message)
    assert leak.startswith("Among the features of 'bought': 'vendor' alone nearly gives 'y' away")
    assert "A dash marks a feature" in result._repr_html_()
    for name, columns in {"ours": ["weak", "strong", "noise", "colour"], "picky": ["noise", "strong"]}.items():
        model = result.model(name)
        assert (model.predict(frame[columns]) == model.predict(frame)).all()
        assert (model.predict(frame) != frame.y).mean() == pytest.approx(means[name], abs=0.04)
