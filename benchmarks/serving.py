"""Load `ske serve` with 32 clients, check every reply, and compare with the command and Python.

python benchmarks/serving.py RUN TEXTS
python benchmarks/serving.py RUN TEXTS --fairness

With --fairness, only time short requests, and then SIGTERM, while a long document is read.
"""

import argparse
import http.client
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain, cycle
from statistics import median

from harness import SKE_COMMAND, WORK_DIRECTORY, describe_machine, measure_command, write_texts

import ske

CLIENT_COUNT, LOAD_SECONDS, SENTENCE_COUNT = 32, 60, 2000
DOCUMENT_CHARACTERS, FAIRNESS_SECONDS = 100_000, 5


@contextmanager
def start_server(model):
    command = [*SKE_COMMAND, "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr if "serving at" in line)
            yield server, line.split("//")[1].strip()
        finally:
            server.terminate()


def request_extraction(connection, text):
    connection.request("POST", "/extract", json.dumps({"text": text}))
    return json.load(connection.getresponse())


def measure_fairness(model, texts, name, passage):
    document = (passage * (DOCUMENT_CHARACTERS // len(passage) + 1))[:DOCUMENT_CHARACTERS]
    short_texts = [text for text in texts if len(text) <= 40]
    with start_server(model) as (server, address):
        short_client, long_client = (http.client.HTTPConnection(address) for _ in range(2))
        request_extraction(short_client, short_texts[0])  # loads the rules' dictionaries
        long_client.request("POST", "/extract", json.dumps({"text": document}))
        latencies, deadline = [], time.perf_counter() + FAIRNESS_SECONDS
        for text in cycle(short_texts):
            if (start_time := time.perf_counter()) > deadline:
                break
            assert request_extraction(short_client, text)["text"] == text
            latencies.append(time.perf_counter() - start_time)
        server.terminate()
        server.wait()
        exit_seconds = time.perf_counter() - start_time
        print(
            f"{name}: {len(latencies)} short requests, median {median(latencies):.2f} s, "
            f"max {max(latencies):.2f} s; exit {exit_seconds:.1f} s after SIGTERM; "
            f"the document got {long_client.getresponse().status} (503: it was still being read)"
        )


def list_spans(triples):
    return [
        (triple["predicate"], triple["subject_span"], triple["object_span"]) for triple in triples
    ]


def run_client(address, texts, expected, deadline, client_index):
    """Return, for each response, whether it equals the command's output."""
    connection, matches = http.client.HTTPConnection(address), []
    for index in cycle(range(client_index, len(texts), CLIENT_COUNT)):
        if time.perf_counter() > deadline:
            break
        response = request_extraction(connection, texts[index])
        matches.append(
            response["text"] == texts[index]
            and list_spans(response["spo_list"]) == list_spans(expected[index])
        )
    return matches


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("texts")
    parser.add_argument("--fairness", action="store_true")
    arguments = parser.parse_args()
    model = arguments.model
    sentences = ske.read_sentences(arguments.texts, plain_text=True)
    texts = [sentence.text for sentence in sentences][:SENTENCE_COUNT]
    print(describe_machine())
    if arguments.fairness:
        measure_fairness(model, texts, "with punctuation", "。".join(texts))
        measure_fairness(
            model, texts, "without punctuation", "".join(filter(str.isalnum, "".join(texts)))
        )
        return

    predictions_path = WORK_DIRECTORY / "predictions.json"
    command = [*SKE_COMMAND, "extract", model, write_texts("lines", texts), "-o", predictions_path]
    rate = len(texts) / measure_command(command).seconds
    print(f"command: {rate:.1f}/s")
    expected = [json.loads(line)["spo_list"] for line in predictions_path.read_bytes().splitlines()]

    start_time = time.perf_counter()
    ske.load(model).extract(texts)
    print(f"Python: {len(texts) / (time.perf_counter() - start_time) / rate:.2f}x the command")

    with start_server(model) as (_, address):
        connection, latencies = http.client.HTTPConnection(address), []
        for text in [text for text in texts if len(text) <= 40][:100]:
            start_time = time.perf_counter()
            request_extraction(connection, text)
            latencies.append(time.perf_counter() - start_time)
        print(f"one short sentence alone: median {1000 * median(latencies):.0f} ms")
        start_time = time.perf_counter()
        client = partial(run_client, address, texts, expected, start_time + LOAD_SECONDS)
        with ThreadPoolExecutor(CLIENT_COUNT) as pool:
            matches = list(chain.from_iterable(pool.map(client, range(CLIENT_COUNT))))
        relative_rate = len(matches) / (time.perf_counter() - start_time) / rate
        print(
            f"{CLIENT_COUNT} clients: {relative_rate:.2f}x the command, "
            f"{sum(matches)} of {len(matches)} correct"
        )


if __name__ == "__main__":
    main()
