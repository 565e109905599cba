"""The `fastdist` command: parse the arguments, run one subcommand, and turn failures into one line."""

from __future__ import annotations

import re
import signal
import sys
from collections.abc import Sequence

from .arguments import parse

# The library's messages name its Python arguments.
WORDING = {
    r"\b(max|min)_(distance|similarity)\b": r"--\1-\2",
    r"(--max-distance|--min-similarity)=": r"\1 ",
    r"\b[a-z_]+=(?:\w*|','|\w+ or \w+=\w+) \((--[^)]*)\)": r"\1",
    r"pass fd\.Bits": "use --kind bits",
    r"pass a memory-mapped out=": "write it with -o FILE.npy",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = parse(argv)
    # Leaving by an exception removes unfinished output.
    previous = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        summary = options.run(options)
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (ValueError, TypeError, MemoryError, ImportError, OSError) as error:
        print(f"fastdist: error: {explain(error)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    if not options.quiet:
        print(summary, file=sys.stderr)
    return 0


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    message = " ".join(str(error).splitlines()) or "out of memory"
    for python, shell in WORDING.items():
        message = re.sub(python, shell, message)
    return message
