"""What the researcher's page shows."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from plumbing import spelled

from .database import open_snapshot, read_parts
from .lobby import Lobby
from .messages import Message
from .people import bulk_bonuses, payable, warn_of_code
from .plans import Trial
from .study import Study

_POINTS_IN_THUMBNAIL = 150
_TIMED = ("waiting", "playing")


def overview(lobby: Lobby) -> dict[str, Any]:
    study, bookings, now = lobby.study, lobby.schedule.bookings, lobby.journal.now()
    rooms = []
    for game in lobby.games.values():
        played = [one for one in game.all_rounds if one.outcomes]
        picks = [a.choice == one.trial.target for one in played for a in one.outcomes.values()]
        progress = f"{len(played)} of {len(game.all_rounds)} done, {sum(picks)} right"
        for current in game.current():
            room = {"number": game.number, "name": bookings[game.number].name, "caption": progress}
            key = f"{game.number} {min(current.seats)}"
            rooms.append(room | {"key": key} | _show(study, current.trial, current.message))
    return {
        "canvas": study.settings.canvas,
        "penWidth": study.settings.pen_width,
        "currency": study.settings.currency,
        "code": study.settings.completion_code or study.generated_code,
        "warning": spelled(warn_of_code(lobby.people, study.settings) or ""),
        "counts": {
            "waiting": sum(person.link is not None for person in lobby.waiting),
            "free": len(lobby.schedule.free),
            **lobby.schedule.count(),
        },
        "rooms": rooms,
        "people": [
            {
                "key": person.number,
                "id": person.platform_id,
                "status": person.status,
                "online": person.link is not None,
                "minutes": int(now - person.since) // 60 if person.status in _TIMED else None,
                "number": person.game,
                "name": bookings[person.game].name if person.game else None,
                "role": person.role,
                "bonus": payable(person.bonus),
            }
            for person in lobby.people
        ],
        "bonuses": bulk_bonuses(lobby.people),
    }


def past_trials(study: Study, db: Path, game: int, plan: str) -> list[dict[str, Any]]:
    """A game's answered trials. It reads the database, so it may run in any thread."""
    answers = defaultdict(list)
    with open_snapshot(db) as saved:
        for row in saved.execute("SELECT * FROM answers WHERE game = ?", [game]):
            verdict = {None: "Done", 0: "Wrong", 1: "Right"}[row["correct"]]
            answers[row["trial"], row["sender"]].append(f"{verdict} in {row['rt']:.1f} s")
        return [
            _show(study, trial, Message(read_parts(saved, game, *key)))
            | {"key": str(key), "caption": f"{trial.number}. {', '.join(answers[key])}"}
            for trial in study.plans[plan].trials
            if (key := (trial.number, trial.sender)) in answers
        ]


def _show(study: Study, trial: Trial, message: Message) -> dict[str, Any]:
    strokes = message.strokes()
    step = math.ceil(sum(map(len, strokes)) / _POINTS_IN_THUMBNAIL)
    is_text, stored = trial.rules.medium == "text", study.show_stored(trial)
    lines = [f"{line['by']}: {line['text']}" for line in message.lines()]
    return {
        "target": trial.target,
        "picture": None if trial.rules.shows_words else study.show_object(trial.target, trial),
        "strokes": [[*stroke[:-1:step], stroke[-1]] for stroke in strokes],
        "drawing": None if is_text else stored,
        "text": stored or "\n".join(lines) if is_text else None,
    }
