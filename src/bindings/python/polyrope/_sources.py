"""What Convention.load() takes in Python, beyond presets and paths."""

import os
import re

from polyrope._core import Error


def locate(source: str | os.PathLike[str]) -> str:
    """For a Hugging Face id, a folder with the repository's settings. Anything else is returned as it is."""
    if not isinstance(source, str):
        return os.fspath(source)
    if os.path.exists(source) or source.lower().endswith(".json") or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        return source
    try:
        from huggingface_hub import snapshot_download

        return snapshot_download(source, allow_patterns=["config.json", "*processor_config.json"])
    except Exception as error:  # the client's errors have no common base
        raise Error(f'"{source}" is not a file or a folder, and as a Hugging Face id it gave: {error}') from error
