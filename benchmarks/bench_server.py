"""Relay delay and memory of `sketchcomm serve`, with scripted pairs all drawing at once.

Each sketcher draws without a pause, at the rate at which a page sends, while a researcher's page
polls. Delay runs from the sketcher's send to the viewer's receipt, on one clock, over loopback.
"""

import argparse
import asyncio
import gc
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson
import psutil
from PIL import Image
from websockets.asyncio.client import ClientConnection, connect

from experiments import design_game
from sketches import read_sketches

from .measuring import measure_command, record

SEND_SECONDS = 0.03
POINTS_IN_MESSAGE = 4
MESSAGES_IN_STROKE = 25
STROKES_IN_TRIAL = 6
PATIENCE_SECONDS = 90


@dataclass
class Tally:
    delays: list[float] = field(default_factory=list)
    sent: list[list[float]] = field(default_factory=list)
    relayed: list[list[float]] = field(default_factory=list)
    peak_bytes: int = 0


@dataclass
class Player:
    socket: ClientConnection

    async def say(self, kind: str, **fields: Any) -> None:
        await self.socket.send(orjson.dumps({"type": kind, **fields}), text=True)

    async def expect(self, **fields: Any) -> dict[str, Any]:
        while True:
            message = orjson.loads(await self.socket.recv(decode=False))
            if message["type"] == "refused":
                raise RuntimeError(message["reason"])
            if fields.items() <= message.items():
                return message


async def seat_pair(url: str) -> list[Player]:
    """The sketcher and the viewer."""
    address = url.replace("http", "ws") + "socket"
    players = [Player(await connect(address, proxy=None)) for _ in range(2)]
    for player in players:
        await player.say("hello", token=secrets.token_hex(16))
        await player.say("consent")
        await player.say("enter")
    roles = [(await player.expect(phase="loading"))["role"] for player in players]
    return players if roles[0] == "sketcher" else players[::-1]


async def draw(sketcher: Player, trial: int, times: deque[float], tally: Tally) -> None:
    n_messages = STROKES_IN_TRIAL * MESSAGES_IN_STROKE
    places = np.random.default_rng(len(tally.sent)).uniform(
        0, 300, (n_messages, POINTS_IN_MESSAGE, 2)
    )
    start = time.perf_counter()
    for number, batch in enumerate(places.round(1).tolist()):
        await asyncio.sleep(start + number * SEND_SECONDS - time.perf_counter())
        stroke, step = divmod(number, MESSAGES_IN_STROKE)
        points = [[x, y, 30.0 * number] for x, y in batch]
        tally.sent += points
        times.append(time.perf_counter())
        place = {"trial": trial, "stroke": stroke, "offset": step * POINTS_IN_MESSAGE}
        await sketcher.say("ink", **place, points=points, end=step == MESSAGES_IN_STROKE - 1)


async def watch(viewer: Player, times: deque[float], tally: Tally) -> None:
    for _ in range(STROKES_IN_TRIAL * MESSAGES_IN_STROKE):
        message = await viewer.expect(type="ink")
        tally.delays.append(time.perf_counter() - times.popleft())
        tally.relayed += message["points"]


async def play(players: list[Player], trials: int, head_start: float, tally: Tally) -> None:
    sketcher, viewer = players
    await asyncio.sleep(head_start)
    for trial in range(1, trials + 1):
        for player in players:
            await player.say("ready", trial=trial)
        await sketcher.expect(phase="open")
        times: deque[float] = deque()
        await asyncio.gather(draw(sketcher, trial, times, tally), watch(viewer, times, tally))
        await viewer.say("answer", trial=trial, position=0)
        for player in players:
            await player.expect(**({"screen": "end"} if trial == trials else {"phase": "loading"}))
    for player in players:
        await player.socket.close()


async def oversee(researcher_url: str, server: psutil.Process, tally: Tally) -> None:
    url, secret = researcher_url.split("#")
    headers = {"Authorization": f"Bearer {secret}"}
    async with httpx.AsyncClient(headers=headers, trust_env=False) as client:
        while True:
            (await client.get(f"{url}/overview")).raise_for_status()
            tally.peak_bytes = max(tally.peak_bytes, server.memory_info().rss)
            await asyncio.sleep(1)


async def load(researcher_url: str, server: psutil.Process, pairs: int, trials: int) -> dict:
    tally, url = Tally(), researcher_url.split("researcher#")[0]
    async with asyncio.timeout(PATIENCE_SECONDS + 10 * trials), asyncio.TaskGroup() as tasks:
        seated = [await seat_pair(url) for _ in range(pairs)]
        overseeing = tasks.create_task(oversee(researcher_url, server, tally))
        start, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
        await asyncio.gather(*(play(p, trials, n / pairs, tally) for n, p in enumerate(seated)))
        seconds = time.perf_counter() - start
        overseeing.cancel()
    return {"tally": tally, "seconds": seconds, "cpu": sum(server.cpu_times()[:2]) - cpu}


def write_study(folder: Path, pairs: int, trials: int) -> None:
    objects = [f"object{number}" for number in range(16)]
    (folder / "images").mkdir()
    for number, name in enumerate(objects):
        Image.new("L", (224, 224), 10 * number).save(folder / "images" / f"{name}.png")
    design = design_game([objects[:8], objects[8:]], pairs).trials
    design[design["trial"] <= trials].to_csv(folder / "design.csv", index=False)


def count_unmatched(sent: list[list[float]], received: list[list[float]]) -> int:
    """Points that went missing, changed or came twice."""
    counts = Counter(map(tuple, sent))
    counts.subtract(map(tuple, received))
    return sum(map(abs, counts.values()))


def measure(folder: Path, pairs: int, trials: int) -> None:
    write_study(folder, pairs, trials)
    db = folder / "study.db"
    command = [sys.executable, "-m", "sketchcomm", "serve", folder / "design.csv", "--db", db]
    command += ["--stimuli", folder, "--port", "0", "--feedback-time", "0"]
    start = time.perf_counter()
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stderr if line.startswith("Researcher"))
            start_up = time.perf_counter() - start
            link = (folder / "study.db.secret").read_text().strip()
            # The load generator's own collections would count as the server's delay.
            gc.disable()
            run = asyncio.run(load(link, server, pairs, trials))
            has_torch = any("libtorch" in mapped.path for mapped in server.memory_maps())
        finally:
            server.kill()
    exporting = measure_command("export", db, "--out", folder / "out")
    tally, sketches = run["tally"], read_sketches(folder / "out" / "sketches.ndjson")
    strokes = (stroke for sketch in sketches for stroke in sketch.strokes)
    stored = np.concatenate([np.column_stack([s.points, s.times]) for s in strokes]).tolist()
    median, p95, p99 = np.percentile(tally.delays, [50, 95, 99]) * 1000
    record(
        "server",
        pairs=pairs,
        seconds=run["seconds"],
        messages_a_second=len(tally.delays) / run["seconds"],
        delay_ms={"median": median, "p95": p95, "p99": p99, "max": max(tally.delays) * 1000},
        points=len(tally.sent),
        points_lost_in_relay=count_unmatched(tally.sent, tally.relayed),
        points_lost_in_export=count_unmatched(tally.sent, stored),
        server_peak_mb=tally.peak_bytes / 1e6,
        server_share_of_a_core=run["cpu"] / run["seconds"],
        server_loaded_torch=has_torch,
        start_up_seconds=start_up,
        export_command=vars(exporting),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--trials", type=int, default=4, help="of 4.5 s each, 40 at most")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), arguments.pairs, arguments.trials)
