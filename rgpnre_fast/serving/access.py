"""Access control: the key, the origin and the host name."""

from __future__ import annotations

import hmac
import ipaddress
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from ..errors import InputError

KEY_VARIABLE = "RGPNRE_FAST_KEY"


@dataclass(frozen=True)
class Access:
    key: str = field(default="", repr=False)
    """The bearer token that a request has to give. Empty if there is none."""
    hosts: tuple[str, ...] = ()
    """The names that a server without a key answers to, besides localhost and IP addresses."""

    def __post_init__(self) -> None:
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} has to be printable ASCII, as it travels in a header")

    def check(self, headers: Headers) -> None:
        """Refuse a request that lacks the key, or that a page on another site may have made."""
        host, origin = headers.get("host", ""), headers.get("origin")
        # Behind a proxy that rewrites Host, only the browser's own word shows that the origin is ours.
        if origin and origin.partition("://")[2] != host and headers.get("sec-fetch-site") != "same-origin":
            raise HTTPException(403, "a page on another site may not call this server")
        if self.key:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(token.encode(), self.key.encode()):
                message = "the key is missing or wrong: send `Authorization: Bearer KEY`"
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        elif not self._answers_to(name := _without_port(host)):
            # Another site can point its own name at this address, and then its pages count as ours.
            raise HTTPException(403, f"this server does not answer to {name!r}: see --allow-host")

    def _answers_to(self, name: str) -> bool:
        if name in ("localhost", "127.0.0.1", *map(_without_port, self.hosts)):
            return True
        try:
            ipaddress.ip_address(name.strip("[]"))
        except ValueError:
            return False
        return True


def _without_port(host: str) -> str:
    name, colon, port = host.lower().rpartition(":")
    return name if colon and port.isdigit() else host.lower()
