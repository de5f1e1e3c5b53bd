"""Option prices, in closed form and by Monte Carlo."""

from math import pi, sqrt

from bench.formulas import Outputs
from bench.styles import Array, Library

MONTHS = 12
THREEFRY_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


def black_scholes(m: Library, spot: Array, strike: Array, years: Array, *market: Array) -> Outputs:
    xp, (rate, volatility) = m.xp, market
    spread = volatility * xp.sqrt(years)
    d = (xp.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    a, b = ((1 + m.do.erf(x / sqrt(2))) / 2 for x in (d, d - spread))
    discounted = strike * xp.exp(-rate * years)
    return spot * a - discounted * b, discounted * (1 - b) - spot * (1 - a)


def _top_bits(word: Array, count: int) -> Array:
    return word >> (32 - count) & (1 << count) - 1


def threefry(key: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """On signed words, since PyTorch cannot compute with unsigned ones."""
    keys = [key[:1], key[1:], key[:1] ^ key[1:] ^ 0x1BD11BDA]
    for group in range(5):
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + group
        for turn in THREEFRY_ROTATIONS[group % 2]:
            a = a + b
            b = a ^ (b << turn | _top_bits(b, turn))
    return a + keys[2], b + keys[0] + 5


def monte_carlo(
    m: Library, key: Array, spot: Array, strike: Array, *market: Array, n: int
) -> Outputs:
    xp, (rate, volatility) = m.xp, market
    words = threefry(
        m.do.cast(key, xp.int32), m.do.count(n, key), m.do.count(MONTHS // 2, key)[:, None]
    )
    u, v = (m.do.cast(_top_bits(word, 24) + 1, spot.dtype) / 2**24 for word in words)
    radius = volatility * xp.sqrt(-2 / MONTHS * xp.log(u))
    shocks, growth, total = (radius * xp.cos(2 * pi * v), radius * xp.sin(2 * pi * v)), 0, 0
    for month in range(MONTHS):
        growth = growth + (rate - volatility**2 / 2) / MONTHS + shocks[month % 2][month // 2]
        total = total + xp.exp(growth)
    payoff = xp.exp(-rate) * xp.clip(spot * total / MONTHS - strike, 0, None)
    price = payoff.mean()
    return price, xp.sqrt(((payoff * payoff).mean() - price * price) / n)
