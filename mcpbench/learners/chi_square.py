"""Chi-square tail probabilities as logarithms. On a large table the probabilities themselves all round to 0."""

import math

from mcpbench.utils.jit import kernel


@kernel
def log_tail(statistic: float, df: int) -> float:
    """Return log P(X >= statistic), from the series or the continued fraction of the incomplete gamma function."""
    if df < 1 or statistic <= 0:
        return 0.0
    a, x = df / 2, statistic / 2
    if df == 1 and x < 500:
        return math.log(math.erfc(math.sqrt(x)))
    log_factor = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1:
        term = total = 1 / a
        while term > total * 1e-16:
            a += 1
            term *= x / a
            total += term
        return math.log1p(-total * math.exp(log_factor))
    b = x + 1 - a
    c, d = math.inf, 1 / b
    fraction = d
    for i in range(1, 10_000):  # Lentz's method
        numerator = -i * (i - a)
        b += 2
        d = 1 / (numerator * d + b)
        c = b + numerator / c
        fraction *= c * d
        if abs(c * d - 1) < 1e-14:
            break
    return log_factor + math.log(fraction)
