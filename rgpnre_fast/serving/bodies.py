"""A request's body, read within the server's limits."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import Annotated

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from .scheduler import SHORT, characters_in

UPLOAD_SECONDS = 30
LOW_THRESHOLD = 0.01


@dataclass(frozen=True)
class Limits:
    max_requests: int
    """Requests that are accepted and not yet answered."""
    max_bytes: int
    max_texts: int


class Extraction(msgspec.Struct, forbid_unknown_fields=True):
    """The texts to read."""

    texts: list[str]
    threshold: (
        Annotated[float, msgspec.Meta(ge=0, le=1, description="Keep scores above this, not the server's.")]
        | None
    ) = None
    entities: Annotated[bool, msgspec.Meta(description="List each text's entities too.")] = False


_DECODER = msgspec.json.Decoder(Extraction)


async def read_extraction(request: Request, limits: Limits, server_threshold: float) -> Extraction:
    # A browser sends JSON to another site only with that site's consent, but sends a form to any.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "send the body with `Content-Type: application/json`")
    try:
        body = await asyncio.wait_for(_read(request, limits.max_bytes), UPLOAD_SECONDS)
        asked = _DECODER.decode(body)
    except asyncio.TimeoutError:
        message = f"the body did not arrive in {UPLOAD_SECONDS} seconds"
        raise HTTPException(408, message, {"Connection": "close"}) from None
    except msgspec.ValidationError as error:
        raise HTTPException(422, str(error)) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HTTPException(422, f"the body is not JSON in UTF-8 with no lone surrogate: {error}") from None
    if len(asked.texts) > limits.max_texts:
        raise HTTPException(413, f"{len(asked.texts):,} texts are over --max-texts, {limits.max_texts:,}")
    # Near 0 every window gives thousands of triples, and a document's would fill the memory.
    lowest = min(LOW_THRESHOLD, server_threshold)
    if asked.threshold is not None and asked.threshold < lowest and characters_in(asked.texts) >= SHORT:
        raise HTTPException(413, f"a threshold under {lowest:g} needs under {SHORT:,} characters in all")
    return asked


async def _read(request: Request, max_bytes: int) -> bytearray:
    body = bytearray()
    if int(request.headers.get("content-length", 0)) <= max_bytes:
        async for part in request.stream():
            body += part
            if len(body) > max_bytes:  # A chunked body does not state its length.
                break
        else:
            return body
    raise HTTPException(413, f"the body is over --max-bytes, {max_bytes:,}")
