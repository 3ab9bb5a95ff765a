import asyncio
import http.client
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx2 as httpx
import pytest
import toy
from fastapi.testclient import TestClient
from server_process import start_server

import ske
from ske.server import batching
from ske.server.app import MAX_BODY_BYTES, create_app
from ske.server.serve import BoundedShutdownServer

SENTENCES = toy.sentences(64, 3)


DOCUMENT = "。".join(sentence.text for sentence in SENTENCES) + "。"
UNPUNCTUATED_DOCUMENT = DOCUMENT.replace("。", "")


@pytest.fixture(scope="module")
def address(trained):
    with start_server(trained) as (_, address):
        yield address


@pytest.fixture
def extractor(trained):
    """Records the windows of each batch in `batches`, and fails on the text "bad"."""
    extractor = ske.load(trained / "run")
    extractor.batches, predict_windows = [], extractor.predict_windows

    def record_windows(windows):
        extractor.batches.append(windows)
        if any(window.text == "bad" for window in windows):
            raise ske.SkeError("bad")
        return predict_windows(windows)

    extractor.predict_windows = record_windows
    return extractor


async def wait_until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.001)


@pytest.fixture
def client(address):
    with httpx.Client(base_url=address, trust_env=False, timeout=30) as client:
        yield client


def test_concurrent_clients_get_their_own_responses(trained, address, client):
    assert address.startswith("http://127.0.0.1:")
    texts = [sentence.text for sentence in SENTENCES]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda t: client.post("/extract", json={"text": t}).json(), texts))
    assert replies == client.post("/extract", json={"texts": texts}).json()
    for reply, sentence in zip(replies, ske.load(trained / "run").extract(texts), strict=True):
        assert reply["text"] == sentence.text
        assert [t["object"] for t in reply["spo_list"]] == [t.object for t in sentence.triples]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'{"texts": []}', 200),
        (b"", 422),
        (b"{}", 422),
        (b'{"text": 5}', 422),
        (b'{"txt": "a"}', 422),
        (b'{"text": "\\ud83d"}', 422),
        ('{"text": "山海"}'.encode("gbk"), 422),
        (b" " * (MAX_BODY_BYTES + 1), 413),
    ],
    ids=["no-texts", "empty", "no-key", "number", "unknown-key", "surrogate", "gbk", "too-large"],
)
def test_request_body_is_validated(client, body, status):
    assert client.post("/extract", content=body).status_code == status
    assert client.get("/health").json() == {"status": "ok"}


def test_openapi_describes_the_triples(client):
    assert (
        "subject_span"
        in client.get("/openapi.json").json()["components"]["schemas"]["Triple"]["properties"]
    )


def test_full_queue_returns_503_and_recovers(trained, monkeypatch):
    monkeypatch.setattr(batching, "QUEUE_CHARACTERS", 100)
    body = {"texts": [sentence.text for sentence in SENTENCES]}
    with TestClient(create_app(ske.load(trained / "run"))) as client, ThreadPoolExecutor(8) as pool:
        codes = set(pool.map(lambda _: client.post("/extract", json=body).status_code, range(8)))
        assert codes == {200, 503}
        assert client.post("/extract", json=body).status_code == 200


def test_waiting_requests_share_a_batch_but_not_a_failure(extractor):
    async def send_requests():
        batcher = batching.Batcher(extractor)
        requests = (batcher.extract(texts) for texts in (["a", "b"], ["bad"], ["c"]))
        return await asyncio.gather(*requests, return_exceptions=True)

    first, failed, last = asyncio.run(send_requests())
    assert max(map(len, extractor.batches)) > 1
    assert [sentence.text for sentence in first + last] == ["a", "b", "c"]
    assert isinstance(failed, ske.SkeError)


def test_many_requests_form_large_batches_of_similar_length(extractor):
    texts = ["林" * length for length in [10, 40] * 20]

    async def send_requests(requests):
        batcher = batching.Batcher(extractor)
        await asyncio.gather(*map(batcher.extract, requests))

    def list_batch_lengths(requests):
        extractor.batches.clear()
        asyncio.run(send_requests(requests))
        return [[len(window.tokens.ids) for window in batch] for batch in extractor.batches]

    shared_batches = list_batch_lengths([text] for text in texts * 2)
    assert all(len(set(lengths)) == 1 for lengths in shared_batches)
    assert max(map(sum, shared_batches)) > 192
    assert max(map(sum, list_batch_lengths([texts]))) <= 192


@pytest.mark.parametrize("document", [DOCUMENT, UNPUNCTUATED_DOCUMENT], ids=["stops", "no-stops"])
def test_short_request_overtakes_a_document_that_fills_the_queue(extractor, monkeypatch, document):
    monkeypatch.setattr(batching, "QUEUE_CHARACTERS", 5000)

    async def send_requests():
        batcher = batching.Batcher(extractor)
        long_request = asyncio.create_task(batcher.extract([document * 100]))
        await wait_until(lambda: extractor.batches)
        result = await batcher.extract([SENTENCES[0].text])
        assert len(batcher.jobs[0].pending) > batcher.jobs[0].window_count / 2
        long_request.cancel()
        return result

    assert asyncio.run(send_requests()) == extractor.extract([SENTENCES[0].text])


def test_documents_give_the_same_result_as_the_command(ske, trained, client):
    texts = [DOCUMENT, "", UNPUNCTUATED_DOCUMENT, SENTENCES[0].text]
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    output = ske("extract", trained / "run", input=lines).stdout
    expected = [json.loads(line)["spo_list"] for line in output.splitlines()]
    replies = client.post("/extract", json={"texts": texts}).json()
    assert expected[0]
    assert [reply["spo_list"] for reply in replies] == expected


def test_work_is_dropped_when_the_client_disconnects(extractor):
    body = json.dumps({"text": DOCUMENT * 100}, ensure_ascii=False).encode()

    async def send_and_disconnect():
        listener = socket.create_server(("127.0.0.1", 0))
        server = BoundedShutdownServer(create_app(extractor))
        serving = asyncio.create_task(server.serve([listener]))
        _, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(b"POST /extract HTTP/1.1\r\nHost: localhost\r\n")
        writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        await wait_until(lambda: extractor.batches)
        writer.close()
        await wait_until(lambda: "Batcher" not in repr(asyncio.all_tasks()))
        server.should_exit = True
        await serving

    asyncio.run(send_and_disconnect())
    assert sum(map(len, extractor.batches)) < 100 * len(SENTENCES) / 2


def test_sigterm_ends_running_requests_with_503(trained):
    with start_server(trained) as (process, address), httpx.Client(trust_env=False) as client:
        connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=60)
        connection.request("POST", "/extract", json.dumps({"text": "a." * 400_000}))
        assert client.post(f"{address}/extract", json={"text": "a"}, timeout=60).is_success
        process.terminate()
        assert connection.getresponse().status == 503
        assert process.wait(60) == -signal.SIGTERM
        assert "Traceback" not in process.stderr.read()
        connection.close()


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("LOCALHOST", 200),
        ("[::1]:8000", 200),
        ("example.test", 400),
        ("localhost.example.test", 400),
        ("127.0.0.1.example.test:8000", 400),
    ],
)
def test_loopback_server_accepts_only_loopback_hosts(client, host, status):
    assert client.get("/openapi.json", headers={"Host": host}).status_code == status
    assert client.post("/extract", json={"texts": []}, headers={"Host": host}).status_code == status
