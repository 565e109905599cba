"""What the files of a store are called."""

import os
import re
from pathlib import Path

MANIFEST, DRAFT, LOCK = "manifest.json", "manifest.draft", "lock"
# A file of the format; or in the cache, a build of that segment or its draft.
FILE_NAME = re.compile(r"([0-9a-f]{16})(\.\w+\.[0-9a-f]{16})?(\.safetensors|\.[0-9a-f]{16}\.draft)")


def is_store(path: str | Path) -> bool:
    """Also if it is damaged."""
    names = os.listdir(path) if os.path.isdir(path) else []
    return MANIFEST in names and any(FILE_NAME.fullmatch(name) or name == LOCK for name in names)
