"""The HTTP interface."""

import asyncio
from collections.abc import Awaitable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

import ske
from ske.data.provenance import to_unlabelled_sentence
from ske.data.records import Sentence
from ske.data.schema import Relation
from ske.data.slots import SLOT_SEPARATOR
from ske.errors import SkeError
from ske.inference.extractor import Extractor
from ske.resources import PACKAGE_DIRECTORY, render_template
from ske.server.batching import Batcher, UnavailableError
from ske.server.examples import build_example_text
from ske.server.uploads import Document, TooLargeError, read_upload

MAX_BODY_BYTES = 2**20
STATUS_BY_ERROR_TYPE: dict[type[Exception], int] = {
    TooLargeError: 413,
    SkeError: 422,
    ClientDisconnect: 499,  # by convention; no client receives it
    UnavailableError: 503,
}


class Query(msgspec.Struct):
    """Either `text`, answered with one sentence, or `texts`, answered with a list of them.

    The other keys beside a `text`, also in an object among `texts`, are returned as `metadata`.
    """

    text: str | None = None
    texts: list[str | dict[str, Any]] | None = None


class ModelDescription(msgspec.Struct):
    """The name of the model's directory, and its predicates with their entity types."""

    name: str
    predicates: list[Relation]


def create_app(
    extractor: Extractor, *, model_name: str = "model", allowed_hosts: Sequence[str] = ("*",)
) -> FastAPI:
    # FastAPI's own documentation pages load scripts from a CDN.
    app = FastAPI(title="ske", version=ske.__version__, docs_url=None, redoc_url=None)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=allowed_hosts)
    app.state.shutdown_event = asyncio.Event()
    app.mount("/vendor", StaticFiles(directory=PACKAGE_DIRECTORY / "web/vendor"))
    for error_type in STATUS_BY_ERROR_TYPE:
        app.add_exception_handler(error_type, _build_error_response)
    batcher = Batcher(extractor)
    upload_executor = ThreadPoolExecutor(1)  # so that parsing never occupies the model's threads
    schema = extractor.ensemble.schema
    relations = [relation for relation in schema if SLOT_SEPARATOR not in relation.predicate]
    model = ModelDescription(model_name, relations)
    page = render_template(
        "page.html",
        model=model,
        example_text=build_example_text([relation.predicate for relation in relations]),
        max_body_bytes=MAX_BODY_BYTES,
    )
    schemas, components = msgspec.json.schema_components(
        [Query, Sentence | list[Sentence], ModelDescription, Document],
        ref_template="#/components/schemas/{name}",
    )
    request_spec, response_spec, model_spec, document_spec = (
        {"content": {"application/json": {"schema": schema}}} for schema in schemas
    )
    response_specs: dict[int | str, dict[str, Any]] = {
        200: response_spec,
        413: {"description": f"The body has more than {MAX_BODY_BYTES:,} bytes"},
        422: {"description": "The body is not a query or a document, or a rule failed on it"},
        503: {"description": "The queue is full or the server is shutting down; try again"},
    }

    @app.post(
        "/extract",
        name="extract",
        openapi_extra={"requestBody": request_spec},
        responses=response_specs,
    )
    async def post_extract(request: Request) -> Response:
        texts = _parse_query(await _read_body(request))
        extraction = batcher.extract([texts] if isinstance(texts, Sentence) else texts)
        results = await _run_while_connected(extraction, request)
        return _encode_response(results[0] if isinstance(texts, Sentence) else results)

    @app.post(
        "/extract/document",
        name="extract_document",
        openapi_extra={"requestBody": {"content": {"application/octet-stream": {}}}},
        responses=response_specs | {200: document_spec},
    )
    async def post_document(request: Request, name: str) -> Response:
        """The body is a file's content, and the suffix of `name` gives its format."""
        content = await _read_body(request)
        reading = asyncio.wrap_future(
            upload_executor.submit(read_upload, name, content, MAX_BODY_BYTES)
        )
        document = await _run_while_connected(reading, request)
        document.texts = await _run_while_connected(batcher.extract(document.texts), request)
        return _encode_response(document)

    @app.get("/health", name="health")
    async def get_health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/model", name="model", responses={200: model_spec})
    async def get_model() -> Response:
        return _encode_response(model)

    @app.get("/", include_in_schema=False)
    async def get_page() -> HTMLResponse:
        return HTMLResponse(page)

    app.openapi()["components"] = {"schemas": components}
    return app


def _encode_response(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


async def _build_error_response(_: Request, error: Exception) -> Response:
    status = next(code for kind, code in STATUS_BY_ERROR_TYPE.items() if isinstance(error, kind))
    headers = {"Retry-After": "5"} if status == 503 else None
    return JSONResponse({"detail": str(error)}, status, headers)


async def _run_while_connected[Result](work: Awaitable[Result], request: Request) -> Result:
    work_task = asyncio.ensure_future(work)
    disconnect = asyncio.ensure_future(request.receive())  # the only message after the body
    shutdown = asyncio.create_task(request.app.state.shutdown_event.wait())
    tasks: list[asyncio.Future[Any]] = [work_task, disconnect, shutdown]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if work_task.done():
            return work_task.result()
        if disconnect.done():
            raise ClientDisconnect
        raise UnavailableError("the server is shutting down")
    finally:
        for task in tasks:
            task.cancel()


async def _read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise TooLargeError(f"a body has at most {MAX_BODY_BYTES:,} bytes")
    return bytes(body)


def _parse_query(body: bytes) -> Sentence | list[Sentence]:
    try:
        record = msgspec.json.decode(body.removeprefix("\ufeff".encode()))
        query = msgspec.convert(record, Query)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HTTPException(422, f'expected UTF-8 JSON such as {{"text": "…"}}: {error}') from error
    record = {key: value for key, value in record.items() if key not in ("text", "texts")}
    if query.text is not None and query.texts is None:
        return to_unlabelled_sentence(record | {"text": query.text} if record else query.text)
    if query.texts is None or query.text is not None or record:
        raise HTTPException(422, 'give either "text" with any other keys, or only "texts"')
    return list(map(to_unlabelled_sentence, query.texts))
