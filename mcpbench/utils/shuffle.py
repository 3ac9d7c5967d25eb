"""Random numbers that a worker can compute from a row's index alone: a keyed hash and a keyed permutation."""

import numpy as np

ROUNDS = 6
HIGH_BITS = 12  # at most; with 32 low bits that is enough for 17 trillion rows
SMALL = 4096  # below this a Feistel network has too few bits to mix well, and a table is cheap


def scramble(values: np.ndarray, key: int) -> np.ndarray:
    """Hash 64-bit integers one-to-one, by the output function of SplitMix64."""
    mixed = values.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    mixed ^= mixed >> np.uint64(30)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def uniform(values: np.ndarray, key: int) -> np.ndarray:
    """Hash each integer to a number in [0, 1)."""
    return (scramble(values, key) >> np.uint64(11)).view(np.int64) * 2.0**-53


class Permutation:
    """A random order of range(size) in constant memory: a Feistel network with cycle walking."""

    def __init__(self, size: int, key: int) -> None:
        self.size = size
        bits = (size - 1).bit_length()
        self.low_bits = max(bits // 2, bits - HIGH_BITS)
        self.radix = ((size - 1) >> self.low_bits) + 1
        self.keys = scramble(np.arange(ROUNDS), key).astype(np.uint32).reshape(-1, 2)
        self.table = np.argsort(scramble(np.arange(size), key)).astype(np.int16) if size <= SMALL else None

    def __call__(self, indices: np.ndarray) -> np.ndarray:
        if self.table is not None:
            return self.table[indices].astype(np.int64)
        places = self._encrypt(indices)
        outside = np.flatnonzero(places >= self.size)
        while len(outside):
            again = self._encrypt(places[outside])
            places[outside] = again
            outside = outside[again >= self.size]
        return places

    def _encrypt(self, values: np.ndarray) -> np.ndarray:
        """Permute range(radix << low_bits), which is so little over the size that few values need a second pass.

        The two digits are 32-bit, which numpy multiplies several at a time.
        """
        low_bits = self.low_bits
        radix = np.uint32(self.radix)
        high, low = (values >> low_bits).astype(np.uint32), (values & ((1 << low_bits) - 1)).astype(np.uint32)
        for high_key, low_key in self.keys:
            high += (_top_bits(low, high_key, 32 - HIGH_BITS) * radix) >> np.uint32(32 - HIGH_BITS)
            np.minimum(high, high - radix, out=high)  # modulo the radix, since a negative difference wraps round
            low ^= _top_bits(high, low_key, low_bits)
        return (high.astype(np.int64) << low_bits) | low


def _top_bits(values: np.ndarray, key: np.uint32, bits: int) -> np.ndarray:
    mixed = values + key
    mixed *= np.uint32(0x85EBCA6B)
    mixed ^= mixed >> np.uint32(15)
    mixed *= np.uint32(0xC2B2AE35)
    mixed >>= np.uint32(32 - bits)
    return mixed
