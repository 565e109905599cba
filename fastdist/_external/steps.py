"""Runs steps that are plain tasks: each reads finished files, and gives the arrays of one more."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from .._base.types import Array, Progress
from .budget import Budget
from .scratch import Scratch, as_note


class Steps:
    def __init__(self, scratch: Scratch, budget: Budget, workers: int) -> None:
        self.scratch, self.budget = scratch, budget
        self.threads = min(budget.threads, workers)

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


class Partition:
    """What each of some files holds for one partition, to go through several times. It is read once if it fits."""

    def __init__(self, steps: Steps, files: list[str], number: int, *dtypes: type) -> None:
        self._scratch, self._files, self._first, self._dtypes = steps.scratch, files, len(dtypes) * number, dtypes
        self._held: list[list[Array]] | None = None
        held, size = [], 0
        for arrays in self:
            if (size := size + sum(array.nbytes for array in arrays)) > steps.budget.task // 3:
                return
            held.append(arrays)
        self._held = held

    def __iter__(self) -> Iterator[list[Array]]:
        if self._held is not None:
            return iter(self._held)
        return (self._scratch.read(name, self._first, *self._dtypes) for name in self._files)
