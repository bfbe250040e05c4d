"""What the processor that Numba compiles for can do."""

from numba import config
from numba.core.codegen import get_host_cpu_features

_flags = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(flag[1:] for flag in _flags.split(",") if flag.startswith("+"))

# 32-bit values in one register.
REGISTER = 16 if "avx512bw" in FEATURES else 8 if "avx2" in FEATURES else 4
# Rows handled at once. Two registers of rows against four centers keep eight sums in flight,
# which hides the latency of each and still fits in sixteen registers.
LANES = 2 * REGISTER
# Cells of one row handled at once. The same everywhere, so that sums round alike on every CPU.
STRIP = 8
CACHE_LINE = 64  # bytes

FUSED_DOT = ("avx512vnni" if REGISTER == 16 else "avxvnni") in FEATURES
