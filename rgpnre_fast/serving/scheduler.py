"""The order in which the extractor reads requests. The extractor itself makes the batches."""

from __future__ import annotations

import queue
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ..predict.extractor import Extractor
from ..records import Record

SHORT = 1024
"""A request of fewer characters never gives way to another. This is about one batch on a CPU."""


class _Kind(NamedTuple):
    """The size and options that requests need in common to share batches."""

    size_class: int
    """0 for a short request, and one more for each factor of four."""
    threshold: float | None
    entities: bool


@dataclass(eq=False)
class _Job:
    texts: list[str]
    kind: _Kind
    answer: Future[list[Record]] = field(default_factory=Future)


class _Run(NamedTuple):
    """One call of `Extractor.stream`."""

    size_class: int
    started: deque[_Job]
    """The jobs that the extractor has read from and not finished, in order."""


class _Abandoned(Exception):
    """Nobody is waiting for what the extractor is working on."""


def characters_in(texts: list[str]) -> int:
    return sum(map(len, texts)) + len(texts)


class Scheduler:
    """Takes requests from any thread, and predicts them in the one thread that calls `run_next`.

    The oldest request runs next, with all that wait and are of its kind. Before each of its batches, a run
    gives way to one run of smaller requests.
    """

    def __init__(self, extractor: Extractor) -> None:
        self.extractor, extractor.before_batch = extractor, self._before_batch
        self._arrived: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._waiting: list[_Job] = []
        self._runs: list[_Run] = []

    def submit(
        self, texts: list[str], *, threshold: float | None = None, entities: bool = False
    ) -> Future[list[Record]]:
        """The texts' results, to come. Cancelling the future stops the work on them."""
        size_class = ((characters_in(texts) // SHORT).bit_length() + 1) // 2
        job = _Job(texts, _Kind(size_class, threshold, entities))
        if texts:
            self._arrived.put(job)
        else:
            job.answer.set_result([])
        return job.answer

    def run_next(self, timeout: float) -> None:
        """Make one run, unless no request comes in `timeout` seconds."""
        if not self._waiting:
            with suppress(queue.Empty):
                self._waiting.append(self._arrived.get(timeout=timeout))
        self._run_oldest(below=float("inf"))

    def _before_batch(self) -> None:
        size_class, started = self._runs[-1]
        self._run_oldest(below=size_class)
        if all(job.answer.cancelled() for job in started):
            raise _Abandoned

    def _run_oldest(self, *, below: float) -> None:
        self._waiting += [self._arrived.get() for _ in range(self._arrived.qsize())]
        self._waiting = [job for job in self._waiting if not job.answer.cancelled()]
        if kind := next((job.kind for job in self._waiting if job.kind.size_class < below), None):
            jobs = deque(job for job in self._waiting if job.kind == kind)
            self._waiting = [job for job in self._waiting if job.kind != kind]
            while jobs:
                self._run(jobs, kind)

    def _run(self, jobs: deque[_Job], kind: _Kind) -> None:
        """Take `jobs` and answer them, until there are no more or the extractor raises."""
        started: deque[_Job] = deque()
        self._runs.append(_Run(kind.size_class, started))
        try:
            self._answer(jobs, started, kind)
        except _Abandoned:
            pass
        except Exception as error:
            if len(started) > 1:  # Any of them may be the cause.
                for job in started:
                    self._run(deque([job]), kind)
                return
            # If the extractor has read nothing, it refused the options, which the jobs share.
            for job in started or [jobs.popleft() for _ in range(len(jobs))]:
                with suppress(InvalidStateError):
                    job.answer.set_exception(error)
        finally:
            self._runs.pop()

    def _answer(self, jobs: deque[_Job], started: deque[_Job], kind: _Kind) -> None:
        def records() -> Iterator[Record]:
            while jobs:
                job = jobs.popleft()
                if not job.answer.cancelled():
                    started.append(job)
                    yield from map(Record, job.texts)

        results: list[Record] = []
        for result in self.extractor.stream(records(), threshold=kind.threshold, entities=kind.entities):
            results.append(result)
            if len(results) == len(started[0].texts):
                with suppress(InvalidStateError):  # Its client has just gone.
                    started.popleft().answer.set_result(results)
                results = []
