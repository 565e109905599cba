"""Files that appear whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

DRAFT_NAME = ".fastdist-{}.part"


@contextmanager
def drafting(path: str, prefix: str = "") -> Iterator[str]:
    """A file to write, which takes the place of `path` once the block has succeeded."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), DRAFT_NAME.format(prefix + os.urandom(6).hex()))
    try:
        open(draft, "xb").close()
        if os.path.exists(target):
            os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
        yield draft
        os.replace(draft, target)
    except OSError as error:
        error.filename = path if error.filename == draft else error.filename
        raise
    finally:
        with suppress(OSError):
            os.remove(draft)
