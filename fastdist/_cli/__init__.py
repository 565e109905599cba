"""The `fastdist` command: parse the arguments, run one subcommand, and turn failures into one line."""

import errno
import os
import signal
import sys
from collections.abc import Sequence

from .._base.errors import Message, message_of
from .arguments import parse, spell

ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = parse(argv)
    if getattr(options, "memory", None):
        # Arrow's own allocator holds some 70 MB more. It is chosen when pyarrow is first imported.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Leaving by an exception removes unfinished output. What the caller ignores, as nohup does, stays ignored.
    caught = [number for number in ENDING_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    for number in caught:
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    try:
        summary = options.run(options)
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (ValueError, TypeError, MemoryError, ImportError, OSError) as error:
        if (
            sys.platform == "win32"
            and isinstance(error, OSError)
            and error.errno == errno.EINVAL
            and not error.filename
        ):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # which is a broken pipe there
            return 0
        message = (message_of(error) or Message(str(error))).spelled(lambda each: spell(each, options))
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        print("fastdist: error:", *message.splitlines() or ["out of memory"], file=sys.stderr)
        return 1
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
    if not options.quiet:
        print(summary, file=sys.stderr)
    return 0
