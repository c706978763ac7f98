"""The routes: pages, pictures, the participants' socket and the researcher's data."""

import asyncio
import itertools
import secrets
from asyncio import FIRST_COMPLETED
from pathlib import Path
from typing import Annotated

import jinja2
import orjson
from fastapi import Depends, FastAPI, Header, HTTPException, WebSocket
from fastapi.responses import HTMLResponse, Response

from .connections import Link, Refused, parse_request
from .lobby import Lobby, Visit
from .researcher import overview, past_trials
from .screens import outline

HEADERS = [
    (
        "Content-Security-Policy",
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline';"
        " base-uri 'none'; form-action 'none'",
    ),
    # The page's address holds the participant's id.
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]
_PULSE_SECONDS = 2
_PULSES_FOR_HELLO = 15
_FAREWELL_SECONDS = 2
_HERE = Path(__file__).parent
# Not left to the system, since some Windows registries call scripts plain text.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
_UNCACHED = {"Cache-Control": "no-store"}


def build_app(lobby: Lobby, db: Path, max_connections: int) -> FastAPI:
    app = FastAPI(openapi_url=None)
    files = [file for file in (_HERE / "static").iterdir() if file.suffix in _MEDIA_TYPES]
    static = {file.name: (file.read_bytes(), _MEDIA_TYPES[file.suffix]) for file in files}
    _add_files(app, "static", static, "no-cache")
    _add_files(app, "pictures", lobby.study.pictures, "private, max-age=86400, immutable")
    _add_participants(app, lobby, max_connections)
    _add_researcher(app, lobby, db)
    return app


def _add_files(app: FastAPI, folder: str, files: dict[str, tuple[bytes, str]], keep: str) -> None:
    @app.get(f"/{folder}/{{name}}")
    async def file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        content, media_type = files[name]
        return Response(content, media_type=media_type, headers={"Cache-Control": keep})


def _render(name: str, **values: object) -> str:
    loader = jinja2.FileSystemLoader(_HERE / "pages")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return pages.get_template(name).render(**values)


def _add_participants(app: FastAPI, lobby: Lobby, max_connections: int) -> None:
    page = _render("participant.html", settings=lobby.study.settings, study=outline(lobby.study))
    places = asyncio.Semaphore(max_connections)

    @app.get("/")
    async def first_page() -> Response:
        return HTMLResponse(page, headers=_UNCACHED)

    @app.websocket("/socket")
    async def connect(socket: WebSocket) -> None:
        if places.locked():
            return await socket.close()
        async with places:
            await socket.accept()
            await _converse(socket, lobby)


async def _converse(socket: WebSocket, lobby: Lobby) -> None:
    visit = Visit(Link())
    delivery = asyncio.create_task(visit.link.deliver(socket))
    listening = asyncio.create_task(_listen(socket, visit, lobby))
    tasks = [delivery, listening, asyncio.create_task(visit.link.overrun.wait())]
    try:
        for pulse in itertools.count(1):
            done, _ = await asyncio.wait(tasks, timeout=_PULSE_SECONDS, return_when=FIRST_COMPLETED)
            if done or (visit.hello is None and pulse >= _PULSES_FOR_HELLO):
                break
            # Scripts cannot see the protocol's pings, so this is how a page finds a dead line.
            visit.link.send({"type": "pulse"})
    finally:
        lobby.leave(visit)
        visit.link.close()
        await asyncio.wait([delivery], timeout=_FAREWELL_SECONDS)
        for task in tasks:
            task.cancel()


async def _listen(socket: WebSocket, visit: Visit, lobby: Lobby) -> None:
    link = visit.link
    while (event := await socket.receive())["type"] == "websocket.receive" and not link.closed:
        if not link.rate.allows():
            return link.send({"type": "refused", "reason": "too many messages"})
        try:
            lobby.receive(visit, parse_request(event.get("text") or b""))
        except Refused as refusal:
            link.send({"type": "refused", "reason": str(refusal)})


def _add_researcher(app: FastAPI, lobby: Lobby, db: Path) -> None:
    page = _render("researcher.html")
    expected = f"Bearer {lobby.study.secret}".encode()

    # The secret follows the link's "#", so no request line, and hence no proxy's log, holds it.
    async def check_secret(authorization: Annotated[str, Header()] = "") -> None:
        if not secrets.compare_digest(authorization.encode(), expected):
            raise HTTPException(401, headers={"WWW-Authenticate": "Bearer"})

    @app.get("/researcher")
    async def empty_page() -> Response:
        return HTMLResponse(page)

    @app.get("/researcher/overview", dependencies=[Depends(check_secret)])
    async def present() -> Response:
        return _json(overview(lobby))

    @app.get("/researcher/games/{game}", dependencies=[Depends(check_secret)])
    def past(game: int) -> Response:
        if game not in lobby.schedule.bookings:
            raise HTTPException(404)
        return _json(past_trials(lobby.study, db, game, lobby.schedule.bookings[game].plan))


def _json(content: object) -> Response:
    return Response(orjson.dumps(content), media_type="application/json", headers=_UNCACHED)
