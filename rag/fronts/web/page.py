"""The page's files, and its private routes."""

import asyncio
import hmac
import json
import secrets
from collections.abc import AsyncIterator
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import TypeAdapter

from rag.core.html_text import code_css
from rag.errors import RagError
from rag.fronts.web.guard import LOG_ROUTE
from rag.fronts.web.guidance import inspecting_command
from rag.fronts.web.service import Question, Service
from rag.fronts.web.uploads import upload_view
from rag.fronts.web.views import View, answer_view, part_view, summary_view, thread_view
from rag.results import Answer

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_ANSWER = TypeAdapter(Answer)
# A proxy would drop a reply that is silent for as long as a model takes to download.
_SECONDS_BETWEEN_LINES = 10


class Shown(Question):
    """The server keeps no answer, so the page hands back the one to summarise."""

    answer: str = ""
    seal: str = ""


def page_routes(service: Service) -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    static = _static_files()
    key = secrets.token_bytes(32)

    def seal_of(answer: str) -> str:
        return hmac.new(key, answer.encode(errors="replace"), "sha256").hexdigest()

    def answered(question: Question) -> View:
        answer = service.ask(question)
        whole = json.dumps(answer.to_dict())
        is_open = answer.error and answer.confidence != "high"
        return answer_view(answer) | {
            "receipt": {"answer": whole, "seal": seal_of(whole)},
            "inspect": inspecting_command(question.text) if is_open else None,
        }

    def verified(shown: Shown) -> Answer:
        """No client may pass its own text to the model as a post."""
        if hmac.compare_digest(seal_of(shown.answer).encode(), shown.seal.encode(errors="replace")):
            return _ANSWER.validate_json(shown.answer)
        # Another replica sealed it, or this server did before a restart.
        answer = service.ask(shown)
        if json.dumps(answer.to_dict()) != shown.answer:
            raise HTTPException(409, "The answer has changed since it was shown. Ask again.")
        return answer

    @routes.get("/static/{name}")
    async def file(name: str) -> Response:
        if name not in static:
            raise HTTPException(404)
        return Response(static[name], media_type=_TYPES[name.rpartition(".")[2]])

    @routes.get("/")
    async def home() -> Response:
        return await file("index.html")

    @routes.get("/docs")
    async def docs() -> Response:
        return await file("docs.html")

    @routes.get("/page/access")
    async def access() -> Response:
        """The guard refuses this without the token, so the page can ask for it at once."""
        return Response(status_code=204)

    @routes.post("/page/ask")
    async def ask(question: Question) -> JSONResponse:
        return JSONResponse(await service.searches.submit(lambda: answered(question)))

    @routes.post(LOG_ROUTE)
    async def log(request: Request) -> JSONResponse:
        content = await request.body()
        try:
            return JSONResponse(await service.searches.submit(lambda: upload_view(content)))
        except RagError as error:
            raise HTTPException(422, str(error)) from None

    @routes.get("/page/thread")
    async def thread(id: str) -> JSONResponse:
        return JSONResponse(await service.searches.submit(lambda: thread_view(service.thread(id))))

    @routes.post("/page/summary")
    async def summary(shown: Shown, request: Request) -> StreamingResponse:
        answer = await service.searches.submit(lambda: verified(shown))
        lines = _summary_lines(service, request, shown.text, answer)
        # The header asks nginx to pass each line on at once.
        return StreamingResponse(lines, 200, {"X-Accel-Buffering": "no"}, "application/x-ndjson")

    return routes


def _summary_lines(
    service: Service, request: Request, text: str, answer: Answer
) -> AsyncIterator[str]:
    """A line of JSON for each notice and each part, then one for the whole summary."""
    loop = asyncio.get_running_loop()
    events: asyncio.Queue[View | None] = asyncio.Queue()

    def report(**event: object) -> None:
        loop.call_soon_threadsafe(events.put_nowait, event)

    # Outside the generator, so that a full queue is refused before the reply starts.
    job = service.summarize(
        request,
        text,
        answer,
        on_part=lambda part: report(part=part_view(part)),
        on_notice=lambda notice: report(notice=notice),
    )
    job.add_done_callback(lambda _: events.put_nowait(None))

    async def next_event() -> View | None:
        try:
            return await asyncio.wait_for(events.get(), _SECONDS_BETWEEN_LINES)
        except TimeoutError:
            return {}

    async def lines() -> AsyncIterator[str]:
        while (event := await next_event()) is not None:
            yield json.dumps(event) + "\n"
        whole = await job
        yield json.dumps({"summary": whole and summary_view(whole)}) + "\n"

    return lines()


def _static_files() -> dict[str, bytes]:
    found = {
        path.name: path.read_bytes()
        for path in (files("rag.fronts.web") / "static").iterdir()
        if path.name.rpartition(".")[2] in _TYPES
    }
    schemes = (
        f"@media (prefers-color-scheme: {name}) {{\n{code_css(dark=name == 'dark')}\n}}\n"
        for name in ("light", "dark")
    )
    return found | {"code.css": "".join(schemes).encode()}
