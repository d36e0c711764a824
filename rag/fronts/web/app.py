"""The routes behind the guard."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from rag.core.version import __version__
from rag.fronts.live import LiveAssistant
from rag.fronts.web.access import ServerAccess
from rag.fronts.web.api import api_routes
from rag.fronts.web.guard import RequestGuard
from rag.fronts.web.page import page_routes
from rag.fronts.web.schema import describe_fields
from rag.fronts.web.service import Question, Service


def create_app(live: LiveAssistant, access: ServerAccess) -> FastAPI:
    # FastAPI's own docs pages load their scripts from other hosts.
    app = FastAPI(
        title="rag",
        version=__version__,
        description="Paste a traceback, get its cause, the change, and threads where it worked.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={RequestValidationError: _invalid},
    )
    service = Service(live)
    app.include_router(api_routes(service, has_token=access.token is not None))
    app.include_router(page_routes(service))
    app.add_middleware(RequestGuard, access=access)
    describe_fields(app.openapi())
    return app


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own reply would quote the request."""
    first = error.errors()[0]
    name = first["loc"][-1]
    if name in Question.model_fields:
        detail = f"`{name}` is not valid. {first['msg']}."
    else:
        detail = f"Send a JSON object with only these fields: {', '.join(Question.model_fields)}."
    return JSONResponse({"detail": detail}, 422)
