"""The addresses that the page's script talks to. They reach the work directly, so they never wait for a rerun."""

import re
import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import config, url_util

from captioner.runtime.errors import CaptionerError
from captioner.ui.album import Album
from captioner.ui.desk import MAX_CAPTION_LENGTH, Desk, NoSuchPhotoError
from captioner.ui.visitors import COOKIE, VISITORS
from captioner.ui.widgets import markup

_SECRET = re.compile("[0-9a-f]{64}")
_COOKIE_SECONDS = 30 * 24 * 3600
_MAX_REQUEST_BYTES = 2**20
_PRIVATE = {"Cross-Origin-Resource-Policy": "same-origin", "X-Content-Type-Options": "nosniff"}


class Correction(BaseModel):
    text: Annotated[str, Field(max_length=MAX_CAPTION_LENGTH)]
    replaces: list[str] = []


def address(path: str = "") -> str:
    return url_util.make_url_path(config.get_option("server.baseUrlPath"), f"captioner/{path}")


def routes(folder: Desk | None = None) -> list[Route]:
    """To the folder under review or, without one, to the album of whoever asks."""

    def route(path: str, method: str, answer: Callable[[Desk, Request, bytes], Response]) -> Route:
        return Route(address(path), _endpoint(answer, folder), methods=[method])

    return [
        route("alive", "GET", lambda *_: Response(status_code=204)),
        route("photos/{id}", "GET", _picture),
        route("captions/{id}", "PUT", _correct),  # a browser lets no other site's page send a PUT
        route("downloads/{name}", "GET", _download),
    ]


def _endpoint(
    answer: Callable[[Desk, Request, bytes], Response], folder: Desk | None
) -> Callable[[Request], Awaitable[Response]]:
    def respond(request: Request, body: bytes) -> Response:
        try:
            desk = folder or VISITORS.find(request.cookies.get(COOKIE, ""))
            if not desk:
                raise NoSuchPhotoError
            return answer(desk, request, body)
        except NoSuchPhotoError:
            return PlainTextResponse("the app no longer holds this photo, or the browser refuses its cookie", 410)
        except ValidationError:
            return PlainTextResponse(f"a caption must be text of up to {MAX_CAPTION_LENGTH:,} characters", 422)
        except CaptionerError as error:
            return PlainTextResponse(str(error).encode(errors="replace"), 409)

    async def endpoint(request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MAX_REQUEST_BYTES:
                return PlainTextResponse("the caption is too long", 413)
        response = await run_in_threadpool(respond, request, body)
        response.headers.update(_PRIVATE)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return endpoint


def _picture(desk: Desk, request: Request, _: bytes) -> Response:
    picture = desk.picture(request.path_params["id"])
    return Response(picture, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=300"})


def _correct(desk: Desk, request: Request, body: bytes) -> Response:
    id, correction = request.path_params["id"], Correction.model_validate_json(body)
    desk.correct(id, correction.text, correction.replaces)
    tile = desk.tile(id)
    foot = markup("tile_foot", tile)
    return JSONResponse({"text": tile.text, "foot": foot, "summary": desk.summary(), "editedAt": desk.edited_at})


def _download(desk: Desk, request: Request, _: bytes) -> Response:
    name = request.path_params["name"]
    make = desk.downloads.get(name) if isinstance(desk, Album) else None
    if not make:
        raise NoSuchPhotoError
    # Naming an encoding keeps Streamlit from compressing a zip of photos again.
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Encoding": "identity"}
    return Response(make(), media_type="application/octet-stream", headers=headers)


class VisitorCookie:
    """Middleware that hands a browser its secret with the page, and renews one that it has."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Set-Cookie", _cookie(Request(scope)))
            await send(message)

        is_page = scope.get("method") == "GET" and "text/html" in Request(scope).headers.get("accept", "")
        await self.app(scope, receive, send_with_cookie if is_page else send)


def _cookie(request: Request) -> str:
    secret = request.cookies.get(COOKIE, "")
    if not _SECRET.fullmatch(secret):
        secret = secrets.token_hex(32)
    # Lax, since under Strict a link from another site would come without the secret, and so replace it.
    attributes = f"Path=/; Max-Age={_COOKIE_SECONDS}; HttpOnly; SameSite=Lax"
    return f"{COOKIE}={secret}; {attributes}{'; Secure' if request.url.scheme == 'https' else ''}"
