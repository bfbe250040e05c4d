"""Names for the kinds of array that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.int32]
Indices: TypeAlias = NDArray[np.intp]
Span: TypeAlias = tuple[int, int]  # the first of some numbers, and the one after the last
