"""Runs steps that are plain tasks: each reads finished files, and gives the arrays of one more."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from .._base.types import Array, Progress
from .._native.engine.threads import threads_for
from .budget import Budget
from .scratch import Scratch, as_note


class Steps:
    def __init__(self, scratch: Scratch, budget: Budget, workers: int) -> None:
        self.scratch, self.budget = scratch, budget
        self.threads = min(budget.threads, threads_for(math.inf, workers))

    def each(self, name: str, count: int, task: Callable[[int], Iterable[Array]], progress: Progress) -> list[str]:
        """Runs the tasks that no earlier run has finished, and returns the names of their files. Once all are done,
        none runs again, even if its file has been removed."""
        names = [f"{name}-{number}" for number in range(count)]

        def run(number: int) -> None:
            if not self.scratch.has(names[number]):
                self.scratch.write(names[number], task(number))

        if not self.scratch.has(name):
            with ThreadPoolExecutor(self.threads) as pool:
                for done, _ in enumerate(pool.map(run, range(count)), 1):  # which cancels the rest on an error
                    if progress is not None:
                        progress(done / count)
            self.scratch.write(name, [as_note(count)])
        return names
