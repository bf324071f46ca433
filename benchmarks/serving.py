"""`relook serve` under load, on loopback: `python benchmarks/serving.py MODEL CORPUS`.

Every answer is checked against the library's for the same text.
"""

import http.client
import json
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
from record import RESULTS, provenance

import relook
from relook.corpus.reader import read_corpus
from relook.io import document_from, read_json, write_json
from relook.metrics import entity_items, relation_items
from relook.settings import ReadingSettings

# Clients, seconds, and the server's queue. One client is the peer: it cannot share a batch.
LOADS = [(1, 15, 64), (32, 60, 64), (32, 15, 8)]


def main(model: str, corpus: str) -> None:
    started = time.monotonic()
    texts = [document.text for document in read_corpus(Path(corpus), ReadingSettings()).documents]
    expected = relook.load(model).predict(texts)
    run = {
        "metrics": [measure(model, expected, *load) for load in LOADS],
        "params": {
            "model": read_json(Path(model, "model.json")),
            "corpus": Path(corpus).name,
            "mean_characters": round(statistics.fmean(map(len, texts))),
        },
        **provenance(),
        "seconds": round(time.monotonic() - started, 1),
    }
    write_json(RESULTS / "serving.json", run)


def measure(
    model: str, expected: list[relook.Document], clients: int, seconds: int, queue: int
) -> dict[str, Any]:
    command = [sys.executable, "-m", "relook", "serve", model, "--port=0", f"--max-queue={queue}"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stderr.readline().strip().partition("//")[2]
            client(address, expected, time.monotonic() + 1, seed=-1)  # Warms the server.
            started, memory = time.monotonic(), []
            with ThreadPoolExecutor(clients) as pool:
                running = [
                    pool.submit(client, address, expected, started + seconds, n)
                    for n in range(clients)
                ]
                for _ in range(6):
                    time.sleep(seconds / 6)
                    memory.append(server.memory_info().rss // 2**20)
            elapsed = time.monotonic() - started
        finally:
            server.terminate()
    answers = [answer for one in running for answer in one.result()]
    counts = Counter(outcome for outcome, _ in answers)
    waits = statistics.quantiles((wait for outcome, wait in answers if outcome == "right"), n=100)
    return {
        **{"clients": clients, "seconds": seconds, "queue": queue},
        **{outcome: counts[outcome] for outcome in ("right", "refused", "wrong")},
        "per_second": round(counts["right"] / elapsed, 1),
        "median_ms": round(1000 * waits[49]),
        "p99_ms": round(1000 * waits[98]),
        "memory_mb": memory,
    }


def client(
    address: str, expected: list[relook.Document], until: float, seed: int
) -> list[tuple[str, float]]:
    """Sends one text after another, and waits as long as a refusal says."""
    rng, connection, answers = random.Random(seed), http.client.HTTPConnection(address), []
    while (sent := time.monotonic()) < until:
        wanted = rng.choice(expected)
        connection.request("POST", "/extract", json.dumps({"texts": [wanted.text]}).encode())
        answer = connection.getresponse()
        body, wait = answer.read(), time.monotonic() - sent
        if answer.status == 429:
            answers.append(("refused", wait))
            time.sleep(int(answer.headers["Retry-After"]))
        else:
            found = map(
                document_from, json.loads(body)["documents"] if answer.status == 200 else []
            )
            answers.append(("right" if list(map(gist, found)) == [gist(wanted)] else "wrong", wait))
    connection.close()
    return answers


def gist(document: relook.Document) -> tuple[Any, ...]:
    """All but the scores, whose last digit depends on the batch."""
    return document.text, entity_items(document), relation_items(document)


if __name__ == "__main__":
    main(*sys.argv[1:])
