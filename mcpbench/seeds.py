"""Random streams keyed by what they are for, so that no result depends on order, batching or workers."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """A stable 128-bit name for JSON-like values."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def key(seed: int, purpose: str, name: str = "", index: int = 0) -> int:
    """A 63-bit key for a kernel's own generator."""
    return int(digest(int(seed), purpose, name, int(index))[:16], 16) >> 1


def random_state(seed: int, purpose: str, name: str = "", index: int = 0) -> int:
    """A 31-bit seed, the widest that every estimator library accepts."""
    return key(seed, purpose, name, index) >> 32


def generator(seed: int, purpose: str, name: str = "", index: int = 0) -> np.random.Generator:
    return np.random.default_rng(key(seed, purpose, name, index))
