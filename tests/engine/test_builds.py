"""The kernels are right when built for other processors, and stay inside their arrays."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from kentroid.kernels.cpu import FEATURES

AVX2 = "avx avx2 bmi bmi2 fma popcnt sse4.2"
BUILDS = {
    "generic": "",
    "avx2": AVX2,
    "avx2 with dot products": f"{AVX2} avxvnni",
    "avx512 without dot products": f"{AVX2} avx512f avx512bw avx512dq avx512vl",
}
SCAN_TESTS = Path(__file__).with_name("test_scan.py")
# The float, byte and short screens, sums, medians, seeding and tables of distances.
SOME = (
    "(tuned and euclidean and float64) or overflow or medians"
    " or (seeding_and_transform and euclidean)"
)


def run_tests(selection, *files, **environment):
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", "-k", selection]
    run = subprocess.run(
        [*command, *files], env=os.environ | environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-4000:]


@pytest.mark.parametrize("build", BUILDS)
def test_another_processor(build):
    features = BUILDS[build].split()
    if not FEATURES.issuperset(features):
        pytest.skip(f"this processor cannot run the {build} build")
    name = "x86-64" if platform.machine() in ("x86_64", "AMD64") else "generic"
    flags = ",".join(f"+{feature}" for feature in features)
    run_tests(SOME, SCAN_TESTS, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=flags)


def test_with_bounds_checks():
    tests = SCAN_TESTS.parent.parent
    others = [
        tests / "engine/test_promises.py",
        tests / "engine/test_hurry.py",
        *tests.glob("*/test_silhouette.py"),
    ]
    run_tests(
        f"{SOME} or merging or silhouette or gaps or hurried",
        SCAN_TESTS,
        *others,
        NUMBA_BOUNDSCHECK="1",
    )


def test_bounds_checks_cover_vector_loads(tmp_path):
    script = tmp_path / "overrun.py"
    script.write_text(
        "import numpy as np\n"
        "from kentroid.kernels.compiling import kernel\n"
        "from kentroid.kernels.vectors import lane_sum, load_strip\n"
        "total = kernel(lambda values, start: lane_sum(load_strip(values, start)))\n"
        "print(total(np.ones(10), 2), flush=True)\n"
        "total(np.ones(10), 3)\n"
    )
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    run = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert run.stdout.strip() == "8.0"
    assert "IndexError" in run.stderr
