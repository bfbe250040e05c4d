"""From what users pass as `random_state` to a generator."""

from numbers import Integral
from typing import Any

import numpy as np

from kentroid.engine.errors import InputError


def generator_from(random_state: Any) -> np.random.Generator:
    """None draws on NumPy's global state, as in scikit-learn, so `np.random.seed` repeats a run."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        source = np.random if random_state is None else random_state
        return np.random.default_rng(source.randint(2**31, size=4))
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return np.random.default_rng(int(random_state))
    kinds = "None, a whole number from 0 up, a RandomState or a Generator"
    raise InputError(f"random_state must be {kinds}; got {random_state!r}")
