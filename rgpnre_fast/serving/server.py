"""Running the server: its socket, its HTTP and model threads, and its signals."""

from __future__ import annotations

import ipaddress
import logging
import signal
import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from ..errors import InputError
from ..predict.extractor import Extractor
from .access import KEY_VARIABLE, Access
from .app import Service
from .bodies import Limits
from .scheduler import Scheduler

logger = logging.getLogger(__name__)

_NOTICE_EXIT_SECONDS = 0.1


def listen(host: str, port: int, *, beyond_loopback: bool) -> socket.socket:
    """A listening socket. Its clients wait until the server starts."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # Of localhost's two addresses, more clients try the IPv4 one.
        family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        if not (beyond_loopback or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"other machines can reach {host}: put a key in the environment variable {KEY_VARIABLE}, "
                "or give --no-key to let in all who reach it"
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host!r}, port {port}: {error}") from None
    # Connections inherit this. Without it a response's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def http_server(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http="h11",  # httptools drops the body of a request that offers HTTP/2, as Java's client does.
        ws="none",
        lifespan="off",
        proxy_headers=False,
        timeout_keep_alive=75,  # Past a load balancer's usual 60, so that it never reuses a closing one.
        log_config=None,
        log_level="error",
        access_log=False,  # It would show a text that a client had put in the address.
    )
    return uvicorn.Server(config)


def predict_while_serving(scheduler: Scheduler, server: uvicorn.Server, listener: socket.socket) -> None:
    """Predict in this thread, and speak HTTP in another, until `server` has exited.

    The model stays in the thread that loaded it, as each thread that runs torch starts a pool of its own.
    """
    http = threading.Thread(target=server.run, args=([listener],), daemon=True)
    http.start()
    while http.is_alive():
        scheduler.run_next(_NOTICE_EXIT_SECONDS)


def _warm_up(extractor: Extractor) -> None:
    """The first call starts thread pools and picks kernels."""
    extractor.warns_of_unknown_tokens = False
    extractor.predict(["1 2 3", "1 2 3 " * 50])
    extractor.warns_of_unknown_tokens = True


def serve(extractor: Extractor, model: str, listener: socket.socket, access: Access, limits: Limits) -> None:
    """Answer requests until SIGTERM or Ctrl-C, and then those that were accepted."""
    _warm_up(extractor)
    scheduler = Scheduler(extractor)
    server = http_server(Service(scheduler, model, access, limits).app)
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)
        server.should_exit = True

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    host, port = listener.getsockname()[:2]
    address = f"[{host}]" if listener.family == socket.AF_INET6 else host
    logger.info(f"Serving {model} on {extractor.device} in {extractor.precision} at http://{address}:{port}")
    predict_while_serving(scheduler, server, listener)
    if not received:
        raise InputError("the HTTP server stopped by itself")
    if signal.SIGINT in received:
        raise KeyboardInterrupt
