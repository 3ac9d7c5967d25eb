"""Oversampling a table with imbalanced-learn."""

from imblearn.over_sampling import SMOTE, SMOTENC


def smote(frame, label, rows, seed=0):
    """Return the frame, shuffled, with so many made-up rows of the class `label` of y."""
    X = frame.drop(columns="y")
    settings = {"sampling_strategy": {label: int((frame.y == label).sum()) + rows}, "random_state": seed}
    text = [name for name in X if X[name].dtype.kind not in "if"]
    sampler = SMOTENC(text, **settings) if text else SMOTE(**settings)
    X, y = sampler.fit_resample(X.astype(dict.fromkeys(text, object)), frame.y.astype(object))
    return X.copy().assign(y=y).sample(frac=1, random_state=seed, ignore_index=True)
