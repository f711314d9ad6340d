"""A job's progress, and its summary."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from ..records import Record
from .fingerprints import FAILED_INPUT

logger = logging.getLogger(__name__)

_ERRORS_SHOWN = 20


@dataclass
class Tally:
    texts: int = 0
    triples: int = 0
    capped: int = 0
    errors: int = 0
    unanswered: int = 0
    """The errors that are a language model's, and not the input's."""
    seconds: float = 0.0

    def add(self, results: Iterable[Record], *, is_new: bool = False) -> None:
        for result in results:
            self.texts += 1
            self.triples += len(result.triples)
            self.capped += result.capped
            if result.error is not None:
                self.errors += 1
                self.unanswered += FAILED_INPUT in result.fields
                if is_new and self.errors <= _ERRORS_SHOWN:
                    logger.warning(result.error)

    def counted(self, batches: Iterable[list[Record]], *, show_bar: bool) -> Iterator[list[Record]]:
        began, bar = time.monotonic(), None
        with ExitStack() as stack:
            for results in batches:
                self.add(results, is_new=True)
                if bar is not None:
                    bar.update(len(results))
                elif show_bar and time.monotonic() - began > 1 and sys.stderr.isatty():
                    from tqdm import tqdm  # Slow to import, for a job that is over at once.

                    bar = stack.enter_context(tqdm(initial=self.texts, unit=" texts", leave=False))
                yield results
        self.seconds = time.monotonic() - began

    def report(self, *, resumed: bool = False) -> None:
        took = f"in {self.seconds:.1f} s{' since resuming' if resumed else ''}"
        logger.info(f"{self.triples} triples from {self.texts} texts {took}.")
        if self.capped:
            logger.warning(
                f"{self.capped} texts had too many candidates. They kept the best, "
                'and are marked "capped" in the jsonl and html formats.'
            )
        if unread := self.errors - self.unanswered:
            logger.warning(f'{unread} of the texts could not be read, and have an "error" for a result.')
        if self.unanswered:
            logger.warning(
                f'{self.unanswered} of the texts got no answer, and have an "error" for a result. '
                "To ask again for only those, run the command without --resume."
            )
