"""Starting and stopping a study's server."""

import asyncio
import gc
import socket
import sqlite3
import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import uvicorn

from experiments.agents.partners import Model
from experiments.designs import Design
from experiments.study.trials import TrialTable
from plumbing import InputError, name_some, say, whole_file
from sketches import Labelling, Sketches

from .app import HEADERS, build_app
from .connections import MAX_MESSAGE_BYTES
from .database import Journal, open_for_serving
from .lobby import Lobby
from .partner import ModelProcess
from .plans import sort_columns
from .settings import check_options
from .study import open_study, read_materials

MAX_CONNECTIONS = 4000
_TICK_SECONDS = 0.1


def serve(
    design: TrialTable | Design,
    stimuli: str | Path | None,
    db: str | Path,
    *,
    sketches: Sketches | None = None,
    labelling: Labelling | None = None,
    partner: Model | None = None,
    partner_seat: str | None = None,
    encoder: Any = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    block: bool = True,
    **options: Any,
) -> Server:
    """Run a design in browsers, until interrupted.

    design : the trial table to play
    stimuli : a folder with a picture of each object. For words, their text file or None
    db : the study's database, made if absent
    sketches, labelling : the drawings of a recognition design, and how to read their labels
    partner : a model to take one seat of each game: its name, or a `Player` class
    partner_seat : that seat. By default it is one that the model can play
    encoder : the `Encoder` through which the model sees
    host, port : where to listen; port 0 takes any free one
    block : False returns the running server at once
    options : the command's other options, such as `time_limit=30` or `consent="consent.md"`.
        Those left out keep the values that `db` was last served with
    """
    db, given = Path(db), check_options(options)
    materials = read_materials(design, stimuli, sketches, labelling)
    with ExitStack() as resources:
        listener = resources.enter_context(_listen(host, port))
        process = None
        if partner is not None:
            say("Loading the partner.")
            process = ModelProcess(partner, materials.files, materials.objects, encoder)
            resources.callback(process.close)
        connection = resources.enter_context(open_for_serving(db))
        study = open_study(materials, given, connection, db, process, partner_seat)
        lobby = Lobby(study, Journal(connection), connection, process)
        server = Server(lobby, db, listener)
        _announce(server, lobby, db)
        server._start(resources.pop_all())
    if block:
        server.wait()
    return server


class Server:
    """A study served from a thread. `url` is for participants; `researcher_url` is secret.

    `serve` makes it, from a `lobby`, the `db` and a `listener`.
    """

    def __init__(self, lobby: Lobby, db: Path, listener: socket.socket) -> None:
        self._lobby, self._db, self._listener = lobby, db, listener
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        self.researcher_url = f"{self.url}researcher#{lobby.study.secret}"
        self._outcome: Future[None] = Future()
        config = uvicorn.Config(
            build_app(lobby, db, _allow_connections()),
            # At any finer level, uvicorn logs addresses and query strings.
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            headers=HEADERS,
            lifespan="off",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_ping_interval=5,
            ws_ping_timeout=10,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=5,
        )
        self._web = uvicorn.Server(config)

    def wait(self) -> None:
        """Block until Ctrl-C, and then stop."""
        # Looking through every library's objects for garbage would hold up all games at once.
        gc.freeze()
        with self, suppress(KeyboardInterrupt), ExitStack() as later:
            later.callback(gc.unfreeze)
            while not self._outcome.done():
                with suppress(TimeoutError):
                    self._outcome.result(timeout=0.5)

    def stop(self) -> None:
        """Games under way go on when the same database is served again."""
        self._web.should_exit = True
        self._outcome.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"Server({self.url}{', stopped' if self._outcome.done() else ''})"

    def _start(self, resources: ExitStack) -> None:
        def run() -> None:
            try:
                # uvloop, except on Windows.
                loop = self._web.config.get_loop_factory()
                with resources, asyncio.Runner(loop_factory=loop) as runner:
                    runner.run(self._serve())
            except Exception as error:  # noqa: BLE001 (raised again by `wait` and `stop`)
                self._outcome.set_exception(error)
            else:
                self._outcome.set_result(None)

        threading.Thread(target=run, name="sketchcomm server", daemon=True).start()

    async def _serve(self) -> None:
        journal = self._lobby.journal
        writing, ticking = asyncio.create_task(journal.run()), asyncio.create_task(self._tick())
        # Play must not go on unrecorded or untimed.
        for task in (writing, ticking):
            task.add_done_callback(lambda _: setattr(self._web, "should_exit", True))
        await self._web.serve([self._listener])
        journal.close()
        try:
            await asyncio.gather(writing, ticking)
        except sqlite3.Error as error:
            raise InputError(
                f"The server stopped, as {self._db} could not be written: {error}. What was"
                " acknowledged is kept, and the games go on when you serve it again."
            ) from error

    async def _tick(self) -> None:
        while not self._web.should_exit:
            self._lobby.tick()
            await asyncio.sleep(_TICK_SECONDS)


def _allow_connections() -> int:
    """Raise the soft limit on open files, which is 256 on macOS, and say how many players fit."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    # A page also holds connections for its pictures, for a moment.
    wanted = 2 * MAX_CONNECTIONS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (hard if 0 <= hard < wanted else wanted, hard)
            )
        soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if soft < wanted:
            say(f"This system's limit on open files leaves room for {soft // 2:,} people at once.")
            return soft // 2
    return MAX_CONNECTIONS


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Give another `host=` or `port=`."
        ) from error
    # Connections inherit this. Without it, small messages are held back for up to 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _announce(server: Server, lobby: Lobby, db: Path) -> None:
    study, schedule = lobby.study, lobby.schedule
    link_file = db.with_name(f"{db.name}.secret")
    with whole_file(link_file, "serve", overwrite=True) as scratch:
        scratch.touch(mode=0o600)
        scratch.write_text(f"{server.researcher_url}\n")
    n_plans, size = len(study.plans), max(len(plan.seats) for plan in study.plans.values())
    is_game = (study.design["group"] == "communication").all()
    unit = {1: "player" if is_game else "viewer", 2: "pair"}.get(size, "group")
    task = "game" if is_game else "recognition task"
    of = f" of {size}" * (size > 2)
    say(f"Serving the {task} for {n_plans:,} {unit}{'s' * (n_plans != 1)}{of}.")
    if seats := sorted({plan.program for plan in study.plans.values() if plan.program}):
        say(f"The partner plays as {name_some(seats)}.")
    obeyed, passed = sort_columns(study.design)
    if obeyed:
        say(f"Optional columns obeyed: {name_some(obeyed, 60)}.")
    say(f"Columns only passed on to the export: {name_some(passed, 60)}.")
    # A mistyped --db starts the study afresh, and this is where that shows.
    if lobby.people:
        counts = schedule.count()
        say(
            f"Going on from {db}: {counts['finished']:,} finished, {counts['playing']:,} under way,"
            f" {len(schedule.free):,} still to hand out."
        )
    else:
        say(f"Starting afresh: {db} holds nobody yet.")
    if study.settings.consent is None:
        say("The consent page is a stand-in. Give your approved text with `consent=`.")
    say(f"Participants: {server.url}")
    # Anything but a terminal may be a log.
    say(f"Researcher:   {server.researcher_url if sys.stderr.isatty() else f'see {link_file}'}")
