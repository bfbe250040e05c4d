"""The numeric columns of the files in examples/."""

from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[1] / "examples"
IRIS = np.loadtxt(EXAMPLES / "iris.csv", delimiter=",", skiprows=1, usecols=range(4))
HABERMAN = np.loadtxt(EXAMPLES / "haberman.csv", delimiter=",", skiprows=1)
CLASSROOM = np.loadtxt(EXAMPLES / "classroom.csv", delimiter=",", skiprows=1)
