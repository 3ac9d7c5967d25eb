"""SMOTE and SMOTENC as imbalanced-learn does them, after Chawla et al. (2002)."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors


def smote(frame, label, rows, seed=0):
    """Return the frame, shuffled, with so many made-up rows of the class `label` of y. Each column keeps its type."""
    rng = np.random.default_rng(seed)
    own = frame[frame.y == label].drop(columns="y")
    numbers = own.select_dtypes("number")
    text = own.drop(columns=numbers.columns)
    X = points = numbers.to_numpy(float)
    if text.shape[1]:
        points = np.hstack([X, pd.get_dummies(text).to_numpy(float) * np.median(X.std(axis=0)) / np.sqrt(2)])
    start = rng.integers(len(X), size=rows)
    near = NearestNeighbors(n_neighbors=5).fit(points).kneighbors(return_distance=False)[start]
    end = near[np.arange(rows), rng.integers(5, size=rows)]
    made = pd.DataFrame(X[start] + rng.random((rows, 1)) * (X[end] - X[start]), columns=numbers.columns)
    for name in text:
        codes, levels = pd.factorize(text[name], use_na_sentinel=False)
        votes = (codes[near][:, :, None] == codes[near][:, None, :]).sum(axis=2)
        made[name] = np.asarray(levels)[codes[near][np.arange(rows), votes.argmax(axis=1)]]
    made = made.astype(numbers.dtypes).copy().assign(y=label)
    return pd.concat([frame, made]).sample(frac=1, random_state=seed, ignore_index=True)
