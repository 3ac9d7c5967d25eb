"""Random streams keyed by their purpose, so that no result depends on order, batching or workers."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """Return a stable 128-bit digest of JSON-like values."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def key(seed: int, purpose: str, name: str = "", index: int = 0) -> int:
    """Return a 63-bit key, for the generator inside a numba kernel."""
    return int(digest(int(seed), purpose, name, int(index))[:16], 16) >> 1


def random_state(seed: int, purpose: str, name: str = "", index: int = 0) -> int:
    """Return a 31-bit seed, the widest that every estimator library accepts."""
    return key(seed, purpose, name, index) >> 32


def generator(seed: int, purpose: str, name: str = "", index: int = 0) -> np.random.Generator:
    return np.random.default_rng(key(seed, purpose, name, index))
