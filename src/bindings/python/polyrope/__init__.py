"""Multi-axis rotary position embedding, fused into CPU attention, for NumPy and PyTorch."""

import typing as _typing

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

if _typing.TYPE_CHECKING:
    from polyrope.vlm import Chat as Chat
    from polyrope.vlm import Model as Model
else:

    def __getattr__(name: str) -> object:
        """Models load many libraries, which the usual wheel lacks, so they are imported on their first use."""
        if name not in ("Chat", "Model"):
            raise AttributeError(f"module 'polyrope' has no attribute {name!r}")
        import polyrope.vlm

        return getattr(polyrope.vlm, name)
