import numpy as np
import pandas as pd
from scipy.special import expit


def predictions(rows=3000, seed=0):
    """`good` and `twin` are equal and calibrated, `poor` is noisier, and `loud` ranks best but is far too sure."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(-1, 1.5, rows)
    noise = {"good": 0.4, "twin": 0.4, "poor": 1.5}
    return pd.DataFrame(
        {
            "y": (rng.random(rows) < expit(signal)).astype(int),
            **{name: expit(signal + rng.normal(0, spread, rows)) for name, spread in noise.items()},
            "loud": expit(4 * signal),
            "amount": signal + rng.normal(size=rows),
            "customer": rng.integers(rows // 10, size=rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(182, size=rows), unit="D"),
            "exposure": rng.uniform(0.2, 2, rows),
            "region": rng.choice(["north", "south"], rows),
        }
    )


def gap(result):
    (only,) = result.summary["final"]["gaps"]
    return only
