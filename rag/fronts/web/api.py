"""The routes of the public API."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from fastapi import APIRouter, Depends, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from rag.core.version import __version__
from rag.fronts.web.service import Question, Service
from rag.fronts.wording import can_summarize
from rag.results import Answer, ShownThread


@dataclass(frozen=True, slots=True)
class Problem:
    """One line that names the cause and the remedy."""

    detail: str


@dataclass(frozen=True, slots=True)
class IndexFacts:
    threads: int
    built_at: str


@dataclass(frozen=True, slots=True)
class Health:
    status: Literal["ok"]
    version: str
    index: IndexFacts | None


_PROBLEMS = {
    401: "The server has a token, and it is missing or wrong.",
    404: "There is no such thread.",
    413: "The request is over 1 MB.",
    415: "The Content-Type is not application/json.",
    422: "The request is not valid.",
    503: "The queue is full. Retry-After gives the seconds to wait.",
}


def _problems(*codes: int) -> dict[int | str, dict[str, Any]]:
    return {code: {"model": Problem, "description": _PROBLEMS[code]} for code in codes}


def api_routes(service: Service, has_token: bool) -> APIRouter:
    routes = APIRouter(generate_unique_id_function=lambda route: route.name)
    # Only for the schema: the guard checks the token before any body is read.
    token = [Depends(HTTPBearer(auto_error=False))] if has_token else []

    @routes.post(
        "/api/ask",
        response_model=Answer,
        responses=_problems(401, 413, 415, 422, 503),
        dependencies=token,
    )
    async def ask(question: Question, request: Request) -> JSONResponse:
        """Find an error's causes, and their threads. Returns what `rag ask --json` prints."""
        answer = await service.searches.submit(lambda: service.ask(question))
        if question.summarize and can_summarize(answer):
            answer = replace(
                answer, summary=await service.summarize(request, question.text, answer)
            )
        return JSONResponse(answer.to_dict())

    @routes.get(
        "/api/threads/{id:path}",
        response_model=ShownThread,
        responses=_problems(401, 404, 422, 503),
        dependencies=token,
    )
    async def thread(id: str) -> JSONResponse:
        """Read a whole thread or note by its id. Returns what `rag show --json` prints."""
        return JSONResponse(await service.searches.submit(lambda: service.thread(id).to_dict()))

    @routes.head("/health", include_in_schema=False)
    @routes.get("/health")
    def health() -> Health:
        """Needs no token. `index` is null while the built-in notes are all there is."""
        facts = service.live.describe()
        index = IndexFacts(facts["threads"], facts["built_at"]) if facts else None
        return Health("ok", __version__, index)

    return routes
