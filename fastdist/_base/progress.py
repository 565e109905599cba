"""The progress bar, and the lines that stand in for it in a log."""

import sys
import time
from types import TracebackType

from .types import Progress

LOG = "log"  # in place of progress=True
LOG_INTERVAL = 30  # seconds


class Bar:
    """Yields a function that takes the share done, or None if no bar is wanted.

    Kernels first report after some 50 ms, so a quick call neither draws a bar nor imports tqdm.
    """

    __slots__ = ("_bar", "_label", "_last", "_logs", "_start")

    def __init__(self, wanted: bool | str, label: str) -> None:
        self._label = label if wanted else None
        self._logs = wanted == LOG

    def __enter__(self) -> Progress:
        if self._logs:
            self._start = self._last = time.monotonic()
            return self._log
        return None if self._label is None else self._update

    def _log(self, done: float) -> None:
        if (now := time.monotonic()) >= self._last + LOG_INTERVAL:
            self._last, (minutes, seconds) = now, divmod(int(now - self._start), 60)
            print(f"{self._label}: {min(done, 1):.0%} after {minutes}:{seconds:02}", file=sys.stderr, flush=True)

    def _update(self, done: float) -> None:
        if not hasattr(self, "_bar"):
            from tqdm.auto import tqdm

            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            self._bar = tqdm(total=1.0, desc=self._label, bar_format=layout, smoothing=0)
        self._bar.update(max(min(done, 1.0) - self._bar.n, 0))

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._label is not None and hasattr(self, "_bar"):
            if error is None:
                self._update(1.0)
            self._bar.close()


def part(progress: Progress, start: float, end: float) -> Progress:
    """Reports a step that takes the work from the share `start` to the share `end`."""
    return None if progress is None else lambda done: progress(start + done * (end - start))
