"""What an installed Kentroid must be able to do. check.sh runs it beside a copy of examples/."""

import json
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import dask.array as da
import numpy as np
import scipy.sparse
from distributed import Client

import kentroid


def command(line: str) -> str:
    program = Path(sys.executable).with_name("kentroid")
    return subprocess.check_output([program, *line.split()], text=True)


def package() -> None:
    home = Path(kentroid.__file__).parent
    assert home.is_relative_to(sys.prefix)
    assert (home / "py.typed").exists()
    assert command("--version").split() == ["kentroid", kentroid.__version__]
    needs = [need for need in metadata.requires("kentroid") if ";" not in need]
    names = [re.match(r"[\w-]+", need)[0] for need in [*needs, "dask"]]
    print(", ".join(f"{name} {metadata.version(name)}" for name in names), flush=True)


def tables() -> None:
    fit = json.loads(command("fit examples/penguins.csv --out first --format xlsx --json"))
    assert (fit["rows"], len(fit["features"])) == (344, 4)
    assert "bill_length_mm" in Path("first/report.html").read_text(encoding="utf-8")
    command("predict first first/labeled.xlsx --out again.parquet")
    again = json.loads(command("fit again.parquet --no-report --json"))
    assert again["sizes"] == fit["sizes"]
    assert "Step 1" in command("trace examples/classroom.csv -k 2 --start 0,1 --out steps.html")


def arrays() -> None:
    rng = np.random.default_rng(0)
    for columns, dtype in (8, np.float64), (96, np.float32):  # the scans for few and for many
        X = rng.normal(size=(40_000, columns)).astype(dtype)
        model = kentroid.KMeans(64, max_iter=10, random_state=0).fit(X)
        nearest = np.square(X[:500, None] - model.cluster_centers_.astype(float)).sum(2).argmin(1)
        assert (model.labels_[:500] == nearest).all()

    X = np.repeat(20 * np.eye(3), 500, axis=0) + rng.normal(size=(1500, 3))
    with Client(processes=False, n_workers=1, protocol="inproc", dashboard_address=None):
        for rows in scipy.sparse.csr_array(X), da.from_array(X, chunks=(400, 3)):
            assert kentroid.KMeans(3, random_state=0).fit(rows).sizes_.tolist() == [500] * 3


if __name__ == "__main__":
    package()
    tables()
    arrays()
