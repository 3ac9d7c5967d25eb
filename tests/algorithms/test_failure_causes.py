"""The line for a failed estimator says where it failed, the likely cause and what to do, and quotes no cell."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, NuSVC
from xgboost import XGBClassifier, XGBRegressor

from mcpbench.execution.failure import AlgorithmError, Failure, blame_algorithm
from tests.algorithms.helpers import trained

NUMBERS = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
TEXT = NUMBERS.assign(c=pd.Categorical(["s3cr3t", "other"] * 30))
TWO = np.arange(60) % 2
THREE = np.arange(60) % 3
SIGNED = NUMBERS["a"].to_numpy()


class Mine(ClassifierMixin, BaseEstimator):
    def __init__(self, action=None):
        self.action = action

    def fit(self, X, y):
        self.action(X)
        return self

    def predict(self, X):
        return self.never_set_


def bare(X):
    raise Exception("s3cr3t")


def needs_a_library(X):
    import no_such_library  # noqa: F401


def logistic(*steps, **params):
    return make_pipeline(*steps, LogisticRegression(**params))


def encoding(encoder, columns):
    return logistic(make_column_transformer((encoder, columns)))


@pytest.mark.parametrize(
    ("estimator", "X", "y", "place", "advice"),
    [
        (MultinomialNB(), NUMBERS, TWO, "ValueError in MultinomialNB.fit", "put a MinMaxScaler"),
        (logistic(StandardScaler()), NUMBERS.mask(NUMBERS > 1), TWO, "LogisticRegression.fit", "put an imputer"),
        (logistic(StandardScaler()), TEXT, TWO, "StandardScaler.fit", "put an encoder"),
        (logistic(LabelEncoder()), TEXT, TWO, "Pipeline.fit", "use OrdinalEncoder"),
        (encoding(OneHotEncoder(), ["s3cr3t"]), TEXT, TWO, "ColumnTransformer", "a column that it was not given"),
        (encoding(TfidfVectorizer(), ["c"]), TEXT, TWO, "TfidfVectorizer", "not in a list"),
        (make_pipeline(OneHotEncoder(), GaussianNB()), TEXT, TWO, "GaussianNB.fit", "sparse_output=False"),
        (KNeighborsClassifier(100), NUMBERS, TWO, "KNeighborsClassifier.predict", "its n_neighbors; lower that"),
        (logistic(PCA(10)), NUMBERS, TWO, "PCA.fit", "its n_components"),
        (SVC(), NUMBERS, TWO * 0, "SVC.fit", "too few of some class"),
        (logistic(l1_ratio=1), NUMBERS, TWO, "LogisticRegression.fit", "a solver and a penalty"),
        (logistic(solver="liblinear"), NUMBERS, THREE, "LogisticRegression.fit", "is for two classes"),
        (GridSearchCV(SVC(), {"C": ["s3cr3t"]}), NUMBERS, TWO, "GridSearchCV.fit", "'C'; give a float in the range"),
        (GridSearchCV(SVC(), {"c": [1]}), NUMBERS, TWO, "GridSearchCV.fit", "no parameter 'c'"),
        (VotingClassifier([("a", SVC())], voting="soft"), NUMBERS, TWO, "VotingClassifier", "gives no probabilities"),
        (PoissonRegressor(), NUMBERS, SIGNED, "PoissonRegressor.fit", "choose another loss"),
        (LGBMRegressor(objective="poisson"), NUMBERS, SIGNED, "LGBMRegressor.fit", "choose another loss"),
        (XGBRegressor(objective="count:poisson"), NUMBERS, SIGNED, "XGBRegressor.fit", "choose another loss"),
        (LGBMClassifier(objective="s3cr3t"), NUMBERS, TWO, "LGBMClassifier.fit", "no such objective"),
        (LGBMClassifier(num_leaves=1), NUMBERS, TWO, "LGBMClassifier.fit", "'num_leaves' is out of range"),
        (XGBClassifier(subsample=2), NUMBERS, TWO, "XGBClassifier.fit", "'subsample' is out of range"),
        (LGBMClassifier(device="cuda"), NUMBERS, TWO, "LGBMClassifier.fit", "asks for a GPU"),
        (Mine(lambda X: X["s3cr3t"]), TEXT, TWO, "KeyError in Mine.fit", "a column or a key that is not there"),
        (Mine(lambda X: X[:, 0]), TEXT, TWO, "Mine.fit", "np.asarray(X)"),
        (Mine(lambda X: X.mean()), TEXT, TWO, "Mine.fit", "pandas categories"),
        (Mine(len), TEXT, TWO, "AttributeError in Mine.predict", "its `fit` did not set"),
        (Mine(needs_a_library), TEXT, TWO, "Mine.fit", "No module named 'no_such_library'; install it"),
        (Mine(bare), TEXT, TWO, "Exception in Mine.fit", f"bare at line {bare.__code__.co_firstlineno + 1} of test_"),
    ],
)
def test_a_common_mistake_gets_its_step_and_its_remedy(estimator, X, y, place, advice):
    task = "regression" if y is SIGNED else "classification"
    with pytest.raises(AlgorithmError) as caught, blame_algorithm():
        trained({"estimator": estimator, "preprocess": "none"}, X, y, task).predict(X)
    cause = Failure.of(caught.value).cause
    assert place in cause.partition(": ")[0]
    assert advice in cause
    assert "s3cr3t" not in cause


def test_a_run_names_the_library_function_behind_an_unknown_error(run):
    frame = pd.DataFrame({"a": np.random.default_rng(0).normal(size=600), "y": np.arange(600) % 4 == 0})
    algorithms = {"linear": {}, "naive_bayes": {}, "nu": NuSVC(nu=0.99), "mine": Mine(bare)}
    algorithms["by_name"] = Mine(lambda X: X["a"])
    failed = run(frame, target="y", algorithms=algorithms).summary["failed"]
    assert failed["nu"].startswith("ValueError in NuSVC.fit: it probably refused a parameter's value")
    assert "in sklearn; the full error is in work/failures.txt" in failed["nu"]
    assert failed["mine"].startswith("Exception in Mine.fit: raised by bare at line")
    assert "set `preprocess: none`" in failed["by_name"]
