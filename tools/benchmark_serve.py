"""Time the server against the library and plain FastAPI: `python -m tools.benchmark_serve MODEL TEXTS`."""

from __future__ import annotations

import argparse
import json
import multiprocessing
import re
import socket
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import psutil
import uvicorn
from fastapi import FastAPI

from rgpnre_fast import Extractor, Record
from rgpnre_fast.formats import read_texts, to_json
from rgpnre_fast.model.storage import load_model
from tools.dense_baseline import DenseBaseline
from tools.http_load import HEALTH, Clients, extract_request, in_turn
from tools.processes import COMMAND
from tools.timing import describe_hardware

_CLIENTS, _OVERLOAD, _ALONE_TEXTS = 32, 10, 200
_HEALTH_TAG, _HEALTH_A_SECOND = -1, 10
_MOST_CONNECTIONS = 900
"""The clients' connections stay under the usual limit on open files."""
_PAUSE_SECONDS = 0.05
"""Long enough for one process's compute threads to stop spinning before the other's start."""


@contextmanager
def our_server(model: str, precision: str | None) -> Iterator[tuple[int, psutil.Process]]:
    options = ["--precision", precision] if precision else []
    command = [*COMMAND, "serve", "--model", model, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            said = ""
            for line in server.stderr or ():
                if found := re.search(r"http://.*:(\d+)$", line):
                    yield int(found[1]), psutil.Process(server.pid)
                    return
                said += line
            raise SystemExit(said)
        finally:
            server.terminate()


def _serve_plainly(model: str, device: str, listener: socket.socket) -> None:
    baseline, app = DenseBaseline(load_model(model), device), FastAPI()

    @app.post("/extract")
    def extract(body: dict[str, list[str]]) -> dict[str, Any]:
        return {"results": list(map(to_json, baseline.predict(body["texts"], batch_size=1)))}

    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


@contextmanager
def plain_server(model: str, device: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = multiprocessing.get_context("spawn").Process(
            target=_serve_plainly, args=(model, device, listener)
        )
        server.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.terminate()
            server.join()


def _triples(results: Sequence[dict[str, Any]]) -> set[object]:
    """All but the scores, whose last digits depend on the batch."""
    return {
        (index, json.dumps(triple | {"score": None}))
        for index, result in enumerate(results)
        for triple in result["triples"]
    }


def _milliseconds(seconds: Sequence[float]) -> str:
    return " | ".join(f"{1e3 * one:.2f}" for one in np.percentile(seconds, [50, 99]))


def compare(extractor: Extractor, texts: list[str], ours: int, plain: int | None, rounds: int) -> float:
    """Print the table, and return our rate. The library and the server take turns, so drift hits both."""
    requests, some = list(map(extract_request, texts)), texts[:_ALONE_TEXTS]
    rates: dict[str, list[float]] = defaultdict(list)
    times: dict[str, list[float]] = defaultdict(list)
    found: dict[str, list[dict[str, Any]]] = {}

    def call_library(name: str, calls: Sequence[list[str]]) -> None:
        results: list[Record] = []
        for call in calls:
            began = time.perf_counter()
            results += extractor.predict(call)
            times[name].append(time.perf_counter() - began)
        rates[name].append(len(results) / sum(times[name][-len(calls) :]))
        found[name] = list(map(to_json, results))
        time.sleep(_PAUSE_SECONDS)

    def call_server(name: str, port: int, clients: int, count: int) -> None:
        began = time.perf_counter()
        replies = in_turn(port, requests[:count], clients)
        rates[name].append(len(replies) / (time.perf_counter() - began))
        if failed := [reply for reply in replies if reply.status != 200]:
            raise SystemExit(f"{len(failed)} requests failed, the first with {failed[0]}")
        times[name] += [reply.seconds for reply in replies]
        found[name] = [json.loads(reply.body)["results"][0] for reply in replies]
        time.sleep(_PAUSE_SECONDS)

    extractor.predict(texts[: 2 * _CLIENTS])
    for port in filter(None, (ours, plain)):
        in_turn(port, requests[: 2 * _CLIENTS], _CLIENTS)
    batch, many = "Library, all texts in one call", f"serve, {_CLIENTS} clients"
    single, alone = "Library, one text a call", "serve, 1 client"
    for _ in range(rounds):
        call_library(batch, [texts])
        call_server(many, ours, _CLIENTS, len(texts))
        call_library(single, [[text] for text in some])
        call_server(alone, ours, 1, len(some))
    if plain:
        call_server(f"FastAPI and the dense baseline, {_CLIENTS} clients", plain, _CLIENTS, len(texts))
        call_server("FastAPI and the dense baseline, 1 client", plain, 1, len(some))

    print(
        "| Path | Texts a second | Of the batch rate | Median, ms | 99th percentile, ms | "
        "Triples that differ |\n" + "|---" * 6 + "|"
    )
    for name, results in found.items():
        rate, expected = np.median(rates[name]), _triples(found[batch][: len(results)])
        waits = "| " if name == batch else _milliseconds(times[name])
        differing = f"{len(_triples(results) ^ expected)} of {len(expected)}"
        print(f"| {name} | {rate:.1f} | {rate / np.median(rates[batch]):.0%} | {waits} | {differing} |")
    served, direct = (np.median(np.reshape(times[name], (rounds, -1)), 0) for name in (alone, single))
    added = _milliseconds(served - direct).replace(" | ", " ms at the median, and ")
    print(f"\nText by text, the server adds to one client's call {added} ms at the 99th percentile.\n")
    return float(np.median(rates[many]))


def overload(port: int, server: psutil.Process, texts: list[str], rate: float, seconds: float) -> None:
    """Send `rate` requests a second whatever the server does, and ask for /health meanwhile."""
    requests, clients = list(map(extract_request, texts)), Clients(port)
    times: dict[str, list[float]] = defaultdict(list)
    megabytes: list[float] = []
    sent, began = 0, time.perf_counter()
    while (now := time.perf_counter() - began) < seconds or clients.unanswered:
        while now < seconds and sent < rate * now and clients.unanswered < _MOST_CONNECTIONS:
            clients.send(requests[sent % len(requests)], sent)
            sent += 1
        if now < seconds and len(megabytes) <= _HEALTH_A_SECOND * now:
            clients.send(HEALTH, _HEALTH_TAG)
            megabytes.append(server.memory_info().rss / 1e6)
        for reply in clients.replies(0.002) if now < seconds else clients.replies():
            path = "/health" if reply.tag == _HEALTH_TAG else "/extract"
            times[f"{path}, {reply.status or 'no answer'}"].append(reply.seconds)
    clients.close()

    print(f"{sent:,} requests in {seconds:g} seconds, of the {rate * seconds:,.0f} intended:\n")
    print("| Path and status | Requests | A second | Median, ms | 99th percentile, ms |\n" + "|---" * 5 + "|")
    for name, waits in sorted(times.items()):
        print(f"| {name} | {len(waits):,} | {len(waits) / now:.1f} | {_milliseconds(waits)} |")
    peaks = ", ".join(f"{part.max():.0f}" for part in np.array_split(megabytes, 6))
    print(f"\nThe server's MB: {megabytes[0]:.0f} before, and at most {peaks} in each sixth of the time.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("texts")
    parser.add_argument("--precision")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--overload", type=float, default=60, metavar="SECONDS", help="0 leaves it out")
    parser.add_argument("--no-baseline", action="store_true", help="for a model that torch cannot load")
    options = parser.parse_args()
    texts = [record.text for record in read_texts(options.texts)]
    extractor = Extractor.from_pretrained(options.model, precision=options.precision)
    print(f"{describe_hardware(extractor.device)}; {extractor.precision}, {len(texts)} texts\n")
    with our_server(options.model, options.precision) as (port, server):
        with nullcontext() if options.no_baseline else plain_server(options.model, extractor.device) as plain:
            rate = compare(extractor, texts, port, plain, options.rounds)
        if options.overload:
            overload(port, server, texts, _OVERLOAD * rate, options.overload)


if __name__ == "__main__":
    main()
