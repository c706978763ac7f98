"""Relay delay and memory of `sketchcomm serve`, with scripted games all drawing at once.

Each sender draws without a pause, at the rate at which a page sends, while a researcher's page
polls. Delay runs from the sender's send to a receiver's receipt, on one clock, over loopback.
With `--partner`, a page in Chromium plays a further game with that model meanwhile.
"""

import argparse
import asyncio
import gc
import math
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson
import pandas as pd
import psutil
from PIL import Image, ImageDraw
from websockets.asyncio.client import ClientConnection, connect

from sketches import read_sketches

from .measuring import measure_command, record

SEND_SECONDS = 0.03
POINTS_IN_MESSAGE = 4
MESSAGES_IN_STROKE = 25
STROKES_IN_TRIAL = 6
PATIENCE_SECONDS = 180


# Each game's trials. "A>BC" is sent by A to B and C.
DESIGNS = {
    "pairs": ["A>B"] * 4,
    "network": ["A>B", "C>D", "B>A", "D>C", "A>C", "B>D", "A>D", "B>C"],
    "audience": ["A>BCD"] * 4,
}


@dataclass
class Tally:
    delays: list[float] = field(default_factory=list)
    sent: list[list[float]] = field(default_factory=list)
    due: list[list[float]] = field(default_factory=list)
    relayed: list[list[float]] = field(default_factory=list)
    peak_bytes: int = 0


@dataclass
class Player:
    """`sent` holds, by trial, when each piece of ink went out. A game's players share it."""

    socket: ClientConnection
    tally: Tally
    sent: dict[int, list[float]]
    n: int = 0
    first: int = 0
    offset: float = -math.inf

    async def say(self, kind: str, **fields: Any) -> None:
        await self.socket.send(orjson.dumps({"type": kind, **fields}), text=True)

    async def move(self, kind: str, trial: int, **fields: Any) -> None:
        self.n += 1
        await self.say(kind, trial=trial, n=self.n, at=time.perf_counter() + self.offset, **fields)

    async def play(self, tasks: asyncio.TaskGroup, head_start: float) -> None:
        await asyncio.sleep(head_start)
        await self.move("ready", self.first)
        done, n_heard = {(self.first, "ready")}, Counter[int]()
        while True:
            message = orjson.loads(await self.socket.recv(decode=False))
            kind, trial, now = message["type"], message.get("trial"), time.perf_counter()
            self.offset = max(self.offset, message.get("now", -math.inf) - now)
            if kind == "ink":
                self.tally.delays.append(now - self.sent[trial][n_heard[trial]])
                self.tally.relayed += message["points"]
                n_heard[trial] += 1
                if n_heard[trial] == STROKES_IN_TRIAL * MESSAGES_IN_STROKE:
                    await self.move("answer", trial, position=0)
            elif kind == "pulse":
                await self.say("ping", sent=now)
            elif kind == "refused":
                raise RuntimeError(message["reason"])
            elif message.get("screen") == "end":
                return await self.socket.close()
            elif (signal := message.get("awaits")) and (trial, signal) not in done:
                done.add((trial, signal))
                await self.move(signal, trial)
                if signal == "shown":
                    tasks.create_task(self.draw(trial, len(message["others"])))

    async def draw(self, trial: int, n_receivers: int) -> None:
        shape = STROKES_IN_TRIAL * MESSAGES_IN_STROKE, POINTS_IN_MESSAGE, 2
        places = np.random.default_rng(len(self.tally.sent)).uniform(0, 300, shape)
        await self.move("begin", trial)
        start, times = time.perf_counter(), self.sent.setdefault(trial, [])
        for number, batch in enumerate(places.round(1).tolist()):
            await asyncio.sleep(start + number * SEND_SECONDS - time.perf_counter())
            points, step = [[x, y, 30.0 * number] for x, y in batch], number % MESSAGES_IN_STROKE
            self.tally.sent += points
            self.tally.due += points * n_receivers
            times.append(time.perf_counter())
            edges = {"starts": step == 0, "ends": step == MESSAGES_IN_STROKE - 1}
            await self.move("ink", trial, points=points, **edges)


async def seat_game(url: str, size: int, tally: Tally) -> list[Player]:
    address, sent = url.replace("http", "ws") + "socket", dict[int, list[float]]()
    players = [Player(await connect(address, proxy=None), tally, sent) for _ in range(size)]
    for player in players:
        await player.say("hello", token=secrets.token_hex(16))
        await player.say("consent")
        await player.say("enter")
    # Everybody has entered before the next game's players do.
    for player in players:
        while (message := orjson.loads(await player.socket.recv())).get("screen") != "trial":
            pass
        player.offset, player.first = message["now"] - time.perf_counter(), message["trial"]
    return players


async def oversee(researcher_url: str, server: psutil.Process, tally: Tally) -> None:
    url, secret = researcher_url.split("#")
    headers = {"Authorization": f"Bearer {secret}"}
    async with httpx.AsyncClient(headers=headers, trust_env=False) as client:
        while True:
            (await client.get(f"{url}/overview")).raise_for_status()
            tally.peak_bytes = max(tally.peak_bytes, server.memory_info().rss)
            await asyncio.sleep(1)


async def load(researcher_url: str, server: psutil.Process, games: int, size: int) -> dict:
    tally, url = Tally(), researcher_url.split("researcher#")[0]
    async with asyncio.timeout(PATIENCE_SECONDS), asyncio.TaskGroup() as tasks:
        seated = [await seat_game(url, size, tally) for _ in range(games)]
        overseeing = tasks.create_task(oversee(researcher_url, server, tally))
        start, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
        await asyncio.gather(
            *(one.play(tasks, n / games) for n, players in enumerate(seated) for one in players)
        )
        seconds = time.perf_counter() - start
        overseeing.cancel()
    return {"tally": tally, "seconds": seconds, "cpu": sum(server.cpu_times()[:2]) - cpu}


def write_study(folder: Path, games: int, trials: list[str], medium: str | None) -> None:
    objects, rng = [f"object{number}" for number in range(4)], np.random.default_rng(0)
    for number, name in enumerate(objects):
        picture = Image.new("L", (224, 224), 255)
        ImageDraw.Draw(picture).regular_polygon((112, 112, 90), 3 + number, fill=90)
        picture.save(folder / f"{name}.png")
    plans = {f"g{game}": (trials, "drawing") for game in range(games)}
    plans = ({"model": (["A>M"] * 400, medium)} if medium else {}) | plans
    rows = [
        (game, n, trial[0], receiver, objects[n % 4], "|".join(rng.permutation(objects)), kind)
        for game, (own, kind) in plans.items()
        for n, trial in enumerate(own)
        for receiver in trial[2:]
    ]
    columns = ["game", "trial", "sender", "receiver", "target", "context", "medium"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "design.csv", index=False)


def count_unmatched(sent: list[list[float]], received: list[list[float]]) -> int:
    """Points that went missing, changed or came twice."""
    counts = Counter(map(tuple, sent))
    counts.subtract(map(tuple, received))
    return sum(map(abs, counts.values()))


@contextmanager
def browsing(url: str) -> Iterator[Callable[[], int]]:
    """A page that plays by itself, once it has its seat. Yields a count of its rounds."""
    from playwright.sync_api import sync_playwright

    from tests.server.pages import let_play

    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = let_play(browser.new_context(), url, 0, 600)
        page.get_by_text("Round 1 of").wait_for(timeout=PATIENCE_SECONDS * 1000)
        yield lambda: int(page.inner_text("#round").split()[1]) - 1
        browser.close()


def measure(folder: Path, name: str, games: int, partner: str | None, medium: str) -> None:
    write_study(folder, games, DESIGNS[name], partner and medium)
    size = len(set("".join(DESIGNS[name])) - {">"})
    db = folder / "study.db"
    command = [sys.executable, "-m", "sketchcomm", "serve", folder / "design.csv", "--db", db]
    command += ["--stimuli", folder, "--port", "0", "--feedback-time", "0"]
    command += ["--partner", partner, "--partner-seat", "M", "--model", "vgg16"] if partner else []
    start = time.perf_counter()
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = next(line for line in server.stderr if line.startswith(("Researcher", "Error")))
            if said.startswith("Error"):
                raise RuntimeError(said)
            start_up = time.perf_counter() - start
            link = (folder / "study.db.secret").read_text().strip()
            # The load generator's own collections would count as the server's delay.
            gc.disable()
            url = link.split("researcher#")[0]
            with (
                browsing(url) if partner else nullcontext(int) as count,
                ThreadPoolExecutor() as pool,
            ):
                run = pool.submit(asyncio.run, load(link, server, games, size)).result()
                n_rounds = count()
            has_torch = any("libtorch" in mapped.path for mapped in server.memory_maps())
        finally:
            server.kill()
            gc.enable()
    exporting = measure_command("export", db, "--out", folder / "out")
    tally, sketches = run["tally"], read_sketches(folder / "out" / "sketches.ndjson")
    strokes = (stroke for sketch in sketches for stroke in sketch.strokes)
    stored = np.concatenate([np.column_stack([s.points, s.times]) for s in strokes]).tolist()
    median, p95, p99 = np.percentile(tally.delays, [50, 95, 99]) * 1000
    record(
        f"server_{name}_{games}" + f"_{partner}" * bool(partner),
        games=games,
        players=games * size,
        rounds_with_partner=n_rounds,
        seconds=run["seconds"],
        messages_a_second=len(tally.delays) / run["seconds"],
        delay_ms={"median": median, "p95": p95, "p99": p99, "max": max(tally.delays) * 1000},
        points=len(tally.sent),
        points_lost_in_relay=count_unmatched(tally.due, tally.relayed),
        points_lost_in_export=count_unmatched(tally.sent, stored),
        server_peak_mb=tally.peak_bytes / 1e6,
        server_share_of_a_core=run["cpu"] / run["seconds"],
        server_loaded_torch=has_torch,
        start_up_seconds=start_up,
        export_command=vars(exporting),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=100)
    parser.add_argument("--design", choices=DESIGNS, help="all three, if left out")
    parser.add_argument("--partner")
    parser.add_argument("--medium", default="drawing", help="of the game with the partner")
    arguments = parser.parse_args()
    for design in [arguments.design] if arguments.design else DESIGNS:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), design, arguments.games, arguments.partner, arguments.medium)
