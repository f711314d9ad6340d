"""Labels from a language model, which is asked about several texts at a time."""

from __future__ import annotations

import logging
import queue
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

from ..errors import InputError
from ..jobs.engine import Engine
from ..jobs.fingerprints import failed_result
from ..jobs.job import Job
from ..records import Record
from .answers import SavedAnswers
from .chat import ChatServer, NoAnswer
from .prompt import Key, Prompt, parse_answer

logger = logging.getLogger(__name__)

_ATTEMPTS = 3
_TEXTS_AHEAD = 64
"""For each thread, so that the others go on while one waits for a slow answer."""


@contextmanager
def by_asking(job: Job, server: ChatServer, prompt: Prompt, concurrency: int) -> Iterator[Engine]:
    saved, is_complete = SavedAnswers(job.output_file), False
    try:
        with server, _Asker(server, prompt, saved, concurrency, job.records_errors) as asker:
            yield Engine(prompt.schema, asker.label)
        is_complete = not job.tally.errors
    finally:
        saved.close(keep=not is_complete)


class _Asker:
    """A pool of threads that ask the server. They are daemons, so that a second Ctrl-C need not wait."""

    def __init__(
        self, server: ChatServer, prompt: Prompt, saved: SavedAnswers, concurrency: int, records_errors: bool
    ) -> None:
        self._server, self._prompt, self._saved = server, prompt, saved
        self._concurrency, self._records_errors = concurrency, records_errors
        self._queue: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._answers: dict[str, Future[list[Key]]] = {}
        """By text, the answers that are awaited. Equal texts share one."""

    def __enter__(self) -> _Asker:
        for _ in range(self._concurrency):
            threading.Thread(target=self._work, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stopping.set()
        under_way = [answer for answer in self._answers.values() if not answer.cancel()]
        for _thread in range(self._concurrency):
            self._queue.put(None)
        if slow := wait(under_way, timeout=1).not_done:
            logger.info(f"Waiting to save {len(slow)} answers that are under way; Ctrl-C gives them up.")
            while wait(slow, timeout=1).not_done:  # On Windows, Ctrl-C breaks no endless wait.
                pass
        for cause, count in self._prompt.dropped.items():
            logger.warning(f"Dropped {count:,} of the model's triples {cause}.")

    def label(self, records: Iterator[Record], done: int) -> Iterator[list[Record]]:
        """Each record's result, in order, as an `Engine` gives them."""
        waiting: deque[tuple[Record, Future[list[Key]]]] = deque()
        for record in records:
            if record.text not in self._answers:
                self._answers[record.text] = Future()
                self._queue.put(record.text)
            waiting.append((record, self._answers[record.text]))
            while waiting and (waiting[0][1].done() or len(waiting) >= _TEXTS_AHEAD * self._concurrency):
                yield [self._result(*waiting.popleft())]
        while waiting:
            yield [self._result(*waiting.popleft())]

    def _result(self, record: Record, answer: Future[list[Key]]) -> Record:
        while wait([answer], timeout=1).not_done:
            pass
        if self._answers.get(record.text) is answer:
            del self._answers[record.text]
        if record.error:
            return record
        try:
            triples = self._prompt.believed(record.text, answer.result())
        except NoAnswer as error:
            message = f"{record.source or 'a text'}: {error}"
            if self._records_errors:
                return failed_result(record, InputError(message))
            raise InputError(f"{message} (--resume tries again; --on-error record goes on past it)") from None
        return Record(record.text, triples, fields=record.fields, labelled_by="model")

    def _work(self) -> None:
        while (text := self._queue.get()) is not None:
            if (answer := self._answers[text]).set_running_or_notify_cancel():
                try:
                    answer.set_result(self._ask(text) if text.strip() else [])
                except Exception as error:
                    answer.set_exception(error)

    def _ask(self, text: str) -> list[Key]:
        messages = self._prompt.messages(text)
        request = self._server.model, messages
        if (saved := self._saved.get(request)) is not None:
            return [tuple(key) for key in saved]
        for attempt in range(_ATTEMPTS):
            keys = parse_answer(self._server.answer(messages, self._prompt.answer_schema, vary=attempt > 0))
            if keys is not None:
                self._saved.add(request, keys)
                return keys
        raise NoAnswer(f"the model's {_ATTEMPTS} answers were cut off, or were not the JSON asked for")
