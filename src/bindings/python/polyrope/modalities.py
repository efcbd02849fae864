"""Images, the layouts of screens and pages, and the transforms between their coordinates."""

try:
    from polyrope._modalities import *
except ImportError as error:
    raise ImportError(
        f"polyrope.modalities cannot load its compiled module: {error}\n"
        "It needs OpenCV and the image libraries, so the usual wheel leaves it out. Install those, and then:\n"
        "    pip install . --config-settings cmake.define.POLYROPE_CORE_ONLY=OFF"
    ) from error
