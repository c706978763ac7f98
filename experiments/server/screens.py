"""What each participant's browser is told. Object names, conditions and ids never appear here."""

from typing import Any

from .game import Game
from .people import Person, payable
from .study import Study

PROLIFIC_COMPLETION_URL = "https://app.prolific.com/submissions/complete?cc={code}"


def screen(name: str, **fields: Any) -> dict[str, Any]:
    return {"type": "state", "screen": name, **fields}


def trial_screen(game: Game, person: Person, study: Study, now: float) -> dict[str, Any]:
    current, trial = game.round, game.round.trial
    is_sketcher = person.role == "sketcher"
    objects = trial.sketcher_context if is_sketcher else trial.context
    is_hidden = game.settings.hide_until_submit and current.phase == "open" and not is_sketcher
    state = screen(
        "trial",
        role=person.role,
        trial=trial.number,
        round=game.n_answered + (current.phase != "feedback"),
        rounds=len(game.trials),
        phase=current.phase,
        pictures=[f"pictures/{study.aliases[name]}" for name in objects],
        strokes=[] if is_hidden else current.drawing.strokes,
        elapsed=None if current.began is None else current.rt or now - current.began,
        canAnswer=not is_sketcher and game.can_answer,
        partnerOnline=all(player.link for player in game.seats.values()),
        idleIn=game.idle_time_left(person),
        correct=game.n_correct,
        bonus=payable(person.bonus),
    )
    if study.is_recognition and current.phase != "loading":
        state["drawing"] = study.drawings[trial.sketch]
    if is_sketcher or current.choice is not None:
        state["target"] = objects.index(trial.target)
    if current.choice is not None:
        state |= {"choice": objects.index(current.choice), "earned": (current.bonus or 0) / 1000}
    return state


def end_screen(person: Person, study: Study) -> dict[str, Any]:
    settings = study.settings
    code = settings.completion_code or study.generated_code
    if person.status != "finished":
        code = settings.early_code or code
    url = settings.completion_url or (PROLIFIC_COMPLETION_URL if person.from_prolific else None)
    is_credited = person.status != "dropped"
    return screen(
        "end",
        status=person.status,
        person=person.number,
        bonus=payable(person.bonus),
        code=code if is_credited else None,
        url=url.replace("{code}", code) if url and is_credited else None,
    )
