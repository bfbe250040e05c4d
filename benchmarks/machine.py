"""What the benchmarks ask of the machine: its instruction set, its memory, its description."""

import ctypes
import importlib.metadata
import os
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

HASWELL_FEATURES = "sse sse2 sse3 ssse3 sse4.1 sse4.2 popcnt avx avx2 fma f16c bmi bmi2 lzcnt"
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in HASWELL_FEATURES.split()),
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "FAISS_SIMD_LEVEL": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
AVX2_NOTE = (
    "Held to AVX2 without byte dot instructions: Numba, NumPy, faiss and every OpenBLAS. Not held: "
    "intelex (oneDAL has no such switch for Python, and its MKL obeys one on Intel CPUs only) and "
    "SuperKMeans's own kernels (no switch)."
)


def choose_instructions(avx2: bool, openblas_core: str | None) -> None:
    """Set the environment that the libraries' processes inherit."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    if avx2:
        os.environ.update(AVX2_ONLY)
    if openblas_core:
        os.environ["OPENBLAS_CORETYPE"] = openblas_core


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


class PeakMemory:
    """How far resident memory has risen above where it stood at creation. Needs glibc's Linux."""

    def __init__(self) -> None:
        self._floor = None
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)  # or reuse of pages freed earlier would go unseen
            with suppress(OSError):  # some containers do not allow it
                Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
                self._floor = _status_bytes("VmRSS")

    def bytes(self) -> int | None:
        return None if self._floor is None else max(0, _status_bytes("VmHWM") - self._floor)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.findall(r"model name\s*: (.*)", text) or [platform.processor() or platform.machine()]
    features = {"avx2", "avx512f", "avx512_vnni", "avx_vnni", "asimddp"} & set(text.split())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    system = f"{platform.system()}, Python {platform.python_version()}"
    return ", ".join([model[0], f"{cores} cores", *sorted(features)]) + f"; {system}"


def versions(distributions: Iterable[str]) -> str:
    """Those that are installed, each with its version."""
    installed = {each.name.lower(): each.version for each in importlib.metadata.distributions()}
    return ", ".join(f"{name} {installed[name]}" for name in distributions if name in installed)


def openblas_kernels() -> set[str]:
    """The kernels that each loaded OpenBLAS chose. An old copy gives a new CPU slow ones."""
    from threadpoolctl import threadpool_info

    return {
        f"{Path(pool['filepath']).parent.name.removesuffix('.libs')} {pool['architecture']}"
        for pool in threadpool_info()
        if pool["internal_api"] == "openblas"
    }
