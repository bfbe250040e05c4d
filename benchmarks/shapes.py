"""Generated data with a known answer: mixtures of separate groups, and single clouds."""

import numpy as np


def mixture(rng, uneven=True):
    """Rows, and how many groups they hold: 2 to 8 groups in 2 to 12 columns.

    Centers are at least four spreads of each group apart. Uneven mixtures differ up to tenfold in
    size and threefold in spread, and their groups gather in families.
    """
    k, width = rng.integers(2, 9), rng.integers(2, 13)
    sizes = rng.integers(25, 150) * (10 ** rng.random(k) if uneven else np.ones(k))
    spreads = 3 ** rng.random(k) if uneven else np.ones(k)
    centers = np.zeros((1, width))
    while len(centers) < k:
        placed = len(centers)
        least = 4 * (spreads[:placed] + spreads[placed])
        parent, direction = rng.integers(placed), rng.normal(size=width)
        distance = least[parent] * (rng.choice([1, 1, 1.5, 4]) if uneven else 1) * 1.001
        center = centers[parent] + direction / np.linalg.norm(direction) * distance
        if (np.linalg.norm(centers - center, axis=1) >= least).all():
            centers = np.vstack([centers, center])
    labels = rng.permutation(np.repeat(np.arange(k), sizes.astype(int)))
    return centers[labels] + rng.normal(size=(len(labels), width)) * spreads[labels, None], k


def _correlated(rng, shape):
    return rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1]))


def _one_factor(rng, shape):
    return 0.8 * rng.normal(size=(shape[0], 1)) + 0.6 * rng.normal(size=shape)


CLOUDS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "correlated": _correlated,
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "correlated log-normal": lambda rng, shape: np.exp(_one_factor(rng, shape)),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "Student's t, 2 degrees": lambda rng, shape: rng.standard_t(2, shape),
    "Cauchy": lambda rng, shape: rng.normal(size=shape) / rng.normal(size=(shape[0], 1)),
    "ratings, 1 to 5": lambda rng, shape: np.clip(np.round(_one_factor(rng, shape) + 3), 1, 5),
    "counts": lambda rng, shape: rng.poisson(2, shape),
    "yes or no": lambda rng, shape: rng.random(shape) < rng.uniform(0.1, 0.5, shape[1]),
}


def cloud(rng, kind):
    """One standardised cloud of 30 to 3,000 rows and 1 to 12 columns."""
    shape = int(30 * 100 ** rng.random()), rng.integers(1, 13)
    rows = CLOUDS[kind](rng, shape).astype(float)
    return (rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-9)
