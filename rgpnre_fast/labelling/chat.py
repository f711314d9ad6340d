"""A server that speaks OpenAI's chat API. Nothing goes anywhere but to the address that the user gave."""

from __future__ import annotations

import ipaddress
import logging
import os
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import httpx2
import openai

from ..errors import InputError
from ..formats.fields import Json

logger = logging.getLogger(__name__)

KEY_VARIABLE = "OPENAI_API_KEY"
_RETRIES = 8
"""The client's pauses between so many add up to over half a minute, or to what the server asks for."""
_RETRIES_AFTER_TIMEOUT = 1
"""An answer that comes too late may still be charged for."""
_SENT_HEADERS = ("accept", "accept-encoding", "content-length", "content-type", "user-agent")
_MAY_BE_THE_REQUESTS_FAULT = (400, 413, 422, 500)
_ADVICE = {
    400: "the text may be too long for the model, or --llm-model wrong",
    401: f"check the key in {KEY_VARIABLE}",
    403: f"check the key in {KEY_VARIABLE}",
    404: "check --llm-model, and the address, which usually ends in /v1",
    429: "it is busy or the quota is spent; try a lower --concurrency",
}


class NoAnswer(InputError):
    """One text got no usable answer, though others may."""


class _Refused(NoAnswer):
    """The server would not take a request as it was."""


class ChatServer:
    """Messages never quote the server, as it may echo a text or the key."""

    def __init__(self, url: str, model: str, timeout: float) -> None:
        self._url, self.model = _checked_address(url), model
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} has a character that no key has")
        self.stopping = threading.Event()
        """Once this is set, no request is sent or repeated."""
        self._accepted: Json | None = None
        self._reported: set[str] = set()
        self._timeout = min(timeout, 24 * 60 * 60)  # A socket takes no endless one.

    def __enter__(self) -> ChatServer:
        key = f"the key in {KEY_VARIABLE}" if self._key else "no key"
        logger.info(f"Sending the texts and any examples to {self.model} at {self._url}, with {key}.")
        if self._url.scheme == "http" and not _is_loopback(self._url.host):
            logger.warning("That address is not https, so the texts and any key travel unencrypted.")
        transport = httpx2.Client(
            follow_redirects=False,
            trust_env=False,  # No proxy, though `verify` still takes certificates from the environment.
            verify=httpx2.create_ssl_context(),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"request": [self._set_headers]},
        )
        self._client = openai.OpenAI(
            base_url=self._url,
            api_key="unused",
            http_client=transport,
            timeout=httpx2.Timeout(self._timeout, connect=10),
            max_retries=_RETRIES,
            on_retry=self._before_retry,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def answer(self, messages: Sequence[Json], schema: Json, *, vary: bool) -> str:
        """The model's reply, held to the JSON `schema` if the server allows. `vary` asks for a new one."""
        shape = {"type": "json_schema", "json_schema": {"name": "triples", "strict": True, "schema": schema}}
        # Some servers refuse a schema, and some models a temperature.
        forms: list[Json] = [
            {**structured, **steady}
            for structured in ({"response_format": shape}, {})
            for steady in ({"temperature": 0}, {})
        ]
        *preferred, last = forms if self._accepted is None else [self._accepted]
        for form in preferred:
            with suppress(_Refused):
                return self._request(messages, form, vary)
        return self._request(messages, last, vary)

    def _request(self, messages: Sequence[Json], form: Json, vary: bool) -> str:
        if self.stopping.is_set():
            raise CancelledError
        options = {name: value for name, value in form.items() if not (vary and name == "temperature")}
        try:
            body = {"model": self.model, "messages": messages, **options}
            reply = self._client.post("/chat/completions", body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            status = error.status_code
            advice = "redirects are not followed" if status < 400 else _ADVICE.get(status, "see its log")
            kind = _Refused if status in _MAY_BE_THE_REQUESTS_FAULT else InputError
            raise kind(f"{self._url} answered with status {status}: {advice}") from None
        except (openai.APITimeoutError, CancelledError):
            raise NoAnswer(f"{self._url} did not answer within the --timeout") from None
        except openai.APIConnectionError as error:
            raise InputError(f"{self._url}: the connection failed: {error.__cause__!r}") from None
        self._accepted = form
        if "response_format" not in form:
            self._report_once("The server refuses a JSON schema, so only the prompt asks for JSON.")
        try:
            choice = reply.json()["choices"][0]
            content, is_cut = choice["message"].get("content"), choice.get("finish_reason") == "length"
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{self._url} did not answer as a chat API does: {_ADVICE[404]}") from None
        # A reply that is cut off may hold a whole draft, with only some of the triples.
        return content if type(content) is str and not is_cut else ""

    def _set_headers(self, request: httpx2.Request) -> None:
        """Replace the client's headers, to which it adds an organisation and more from the environment."""
        headers = {name: request.headers[name] for name in _SENT_HEADERS if name in request.headers}
        key = {"authorization": f"Bearer {self._key}"} if self._key else {}
        request.headers = httpx2.Headers({"host": self._url.netloc.decode(), **headers, **key})

    def _before_retry(self, event: Any) -> None:
        if self.stopping.is_set() or (event.reason == "timeout" and event.attempt > _RETRIES_AFTER_TIMEOUT):
            raise CancelledError  # The client ignores any other exception from here.
        cause = f"status {event.status_code}" if event.status_code else event.reason
        self._report_once(f"A request failed ({cause}), and is being tried again.")

    def _report_once(self, message: str) -> None:
        if message not in self._reported:
            self._reported.add(message)
            logger.warning(message)


def _checked_address(url: str) -> httpx2.URL:
    """The API's address. A wrong one is not quoted, as it may hold a password."""
    with suppress(httpx2.InvalidURL):
        address = httpx2.URL(url.strip().rstrip("/").removesuffix("/chat/completions"))
        if address.userinfo or address.query or address.fragment:
            raise InputError(f"--llm takes no user, password or query; put the key in {KEY_VARIABLE}")
        if address.scheme in ("http", "https") and address.host:
            return address
    raise InputError("--llm must be an address such as http://localhost:8080/v1")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
