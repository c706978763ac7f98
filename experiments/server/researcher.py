"""What the researcher's page shows."""

import math
from pathlib import Path
from typing import Any

import orjson

from .connections import Point
from .database import open_snapshot
from .lobby import Lobby
from .people import bulk_bonuses, payable

_POINTS_IN_THUMBNAIL = 400
_TIMED = ("waiting", "playing")


def overview(lobby: Lobby) -> dict[str, Any]:
    now, bookings, settings = lobby.journal.now(), lobby.schedule.bookings, lobby.study.settings
    return {
        "canvas": settings.canvas,
        "penWidth": settings.pen_width,
        "currency": settings.currency,
        "code": settings.completion_code or lobby.study.generated_code,
        "counts": {
            "waiting": len(lobby.waiting),
            "free": len(lobby.schedule.free),
            **{status: lobby.schedule.count()[status] for status in ("finished", "abandoned")},
            "playing": len(lobby.games),
        },
        "games": [
            {
                "number": game.number,
                "name": bookings[game.number].name,
                "answered": game.n_answered,
                "correct": game.n_correct,
                "rounds": len(game.trials),
                "target": game.round.trial.target,
                "picture": f"pictures/{lobby.study.aliases[game.round.trial.target]}",
                "strokes": _thin(game.round.drawing.strokes),
                "drawing": lobby.study.drawings.get(game.round.trial.sketch),
            }
            for game in lobby.games.values()
        ],
        "people": [
            {
                "number": person.number,
                "id": person.platform_id,
                "status": person.status,
                "online": person.link is not None,
                "minutes": int(now - person.since) // 60 if person.status in _TIMED else None,
                "game": person.game,
                "name": bookings[person.game].name if person.game else None,
                "role": person.role,
                "bonus": payable(person.bonus),
            }
            for person in lobby.people
        ],
        "bonuses": bulk_bonuses(lobby.people),
    }


def past_trials(lobby: Lobby, db: Path, game: int) -> list[dict[str, Any]]:
    """A game's answered trials. It reads the database, so it may run in any thread."""
    plan = {trial.number: trial for trial in lobby.study.plans[lobby.schedule.bookings[game].plan]}
    with open_snapshot(db) as saved:
        query = "SELECT * FROM trials NATURAL JOIN answers WHERE game = ? ORDER BY trial"
        return [
            {
                "trial": row["trial"],
                "target": plan[row["trial"]].target,
                "picture": f"pictures/{lobby.study.aliases[plan[row['trial']].target]}",
                "correct": row["correct"],
                "rt": row["rt"],
                "strokes": _thin(orjson.loads(row["message"])),
                "drawing": lobby.study.drawings.get(plan[row["trial"]].sketch),
            }
            for row in saved.execute(query, [game])
        ]


def _thin(strokes: list[list[Point]]) -> list[list[Point]]:
    step = math.ceil(sum(map(len, strokes)) / _POINTS_IN_THUMBNAIL)
    return [[*stroke[:-1:step], stroke[-1]] for stroke in strokes]
