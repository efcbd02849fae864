"""Multi-axis rotary position embedding, fused into CPU attention, for NumPy and PyTorch."""

try:
    from polyrope._core import *
except ImportError as error:
    raise ImportError(
        f"polyrope cannot load its compiled module: {error}\n"
        "It links the oneDNN, Highway, oneTBB, fmt, zlib and OpenMP libraries of the system that built it.\n"
        "On Debian 12:\n"
        "    apt-get install libdnnl2 libhwy1 libtbb12 libfmt9 zlib1g libgomp1\n"
        "On a system with other versions of them, install polyrope from its source."
    ) from error
