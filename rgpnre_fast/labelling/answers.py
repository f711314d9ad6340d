"""A language model's answers, saved as they arrive, so that none is paid for twice."""

import hashlib
import json
import logging
import sqlite3
import threading
from pathlib import Path
from typing import Any

from ..atomic import partial_path, touch_like
from ..errors import InputError

logger = logging.getLogger(__name__)


class SavedAnswers:
    """A file beside `output` with answers by their whole request, so none fits another model or prompt.

    A job's journal cannot hold them: it takes results only in order, and a new run starts it again.
    """

    def __init__(self, output: Path | None) -> None:
        self.path = output and Path(f"{partial_path(output)}.answers")
        if output and self.path and not self.path.exists():
            touch_like(self.path, output)
        self._lock = threading.Lock()
        self._database = sqlite3.connect(self.path or ":memory:", check_same_thread=False)
        self._run("CREATE TABLE IF NOT EXISTS answers (request BLOB PRIMARY KEY, answer TEXT)")

    def get(self, request: object) -> Any:
        row = self._run("SELECT answer FROM answers WHERE request = ?", _digest(request))
        return row and json.loads(row[0])

    def add(self, request: object, answer: object) -> None:
        self._run("REPLACE INTO answers VALUES (?, ?)", _digest(request), json.dumps(answer))

    def close(self, *, keep: bool) -> None:
        keep = keep and self._run("SELECT 1 FROM answers")
        with self._lock:
            self._database.close()
        if self.path and not keep:
            self.path.unlink()
        elif self.path:
            logger.info(f"The answers so far are saved in {self.path}, and will not be asked for again.")

    def _run(self, statement: str, *values: object) -> Any:
        try:
            with self._lock, self._database:
                return self._database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: cannot keep the model's answers: {error}") from None


def _digest(request: object) -> bytes:
    return hashlib.sha256(json.dumps(request).encode()).digest()
