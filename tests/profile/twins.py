"""Generated tables whose rows depend on each other as those of well-known real tables do. The target is y."""

import numpy as np
import pandas as pd
from scipy.stats import zscore


def independent(rows=1500, seed=0):
    """Return rows in which `a` and `b` add up to the target, with its noise apart, and the generator."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(y=frame.a + frame.b + rng.normal(0, 0.7, rows)), rng


def patients(count=40, rows=1500, seed=0, shuffle=True):
    """Return visits whose target is partly the patient's own. `subject`, `age` and `weight` are the patient's too."""
    frame, rng = independent(rows, seed)
    who = np.sort(rng.integers(count, size=rows))
    frame["subject"] = rng.permutation(count)[who]
    frame["age"] = rng.integers(30, 90, count)[who]
    frame["weight"] = rng.normal(75, 12, count).round(2)[who]
    frame["y"] += 1.5 * zscore(rng.normal(size=count))[who]
    return frame.sample(frac=1, random_state=seed, ignore_index=True) if shuffle else frame


def wearers(count=15, rows=1500, seed=0):
    """Return people's rows one after another. Their sensors read at different levels, and no column names them."""
    frame, rng = independent(rows, seed)
    who = np.sort(rng.choice(count, rows, p=rng.dirichlet(np.full(count, 10))))
    frame[["s0", "s1", "s2", "s3"]] = rng.normal(rng.normal(size=(count, 4))[who], 0.2)
    return frame.assign(y=frame.y + rng.normal(0, 2, count)[who]), who


def oversampled(rows=1500, seed=0):
    """Return a table whose rare class was copied until it made up half of the rows."""
    frame, rng = independent(rows, seed)
    frame["y"] = frame.y + rng.normal(0, 1.5, rows) > 2
    extra = frame[frame.y].sample(rows - 2 * frame.y.sum(), replace=True, random_state=seed)
    return pd.concat([frame, extra]).sample(frac=1, random_state=seed, ignore_index=True)


def days(count=120, rows=1500, seed=0):
    """Return events in random order, whose target shares a shock with the others of the day."""
    frame, rng = independent(rows, seed)
    day = rng.integers(count, size=rows)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(24 * day + rng.integers(24, size=rows), unit="h")
    return frame.assign(when=when, y=frame.y + rng.normal(0, 2, count)[day])


def prices(rows=4000, seed=0):
    """Return rows in time order with no date, whose five levels wander and whose target has slow shocks."""
    frame, rng = independent(rows, seed)
    slow = zscore(pd.DataFrame(rng.normal(size=(rows, 6))).ewm(span=50).mean().ewm(span=50).mean().to_numpy())
    frame[["demand", "price", "supply", "transfer", "load"]] = slow[:, :5]
    return frame.assign(y=frame.y + 1.5 * slow[:, 5])
