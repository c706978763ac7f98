"""What each participant's browser is told. Pictures' names, seats and conditions stay here."""

from typing import Any

from experiments.designs.survey import Question

from .game import Game
from .people import Person, payable
from .plans import Trial
from .study import Study

PROLIFIC_COMPLETION_URL = "https://app.prolific.com/submissions/complete?cc={code}"


def screen(name: str, **fields: Any) -> dict[str, Any]:
    return {"type": "state", "screen": name, **fields}


def outline(study: Study) -> dict[str, Any]:
    """What instructions and practice can say before anyone has a plan.

    A rule that differs between trials or games is None, so that no condition is given away.
    """
    plans = study.plans.values()
    trials = [trial for plan in plans for trial in plan.trials]
    drawn = [trial for trial in trials if trial.rules.medium == "drawing"]
    typed = [trial for trial in trials if trial.rules.medium == "text"]
    own = [(seat, [t for t in p.trials if seat in t.views]) for p in plans for seat in p.people]

    def shared(rule: str, among: list[Trial] = trials) -> Any:
        values = {getattr(trial.rules, rule) for trial in among}
        return values.pop() if len(values) == 1 else None

    return {
        "media": sorted({trial.rules.medium for trial in trials}),
        "sends": any(trial.sender for trial in trials),
        "roles": sorted(
            {"sender" if t.sender == seat else "receiver" for seat, mine in own for t in mine},
            reverse=True,
        ),
        "receives": any(trial.receivers for trial in trials),
        "players": max(len(plan.seats) for plan in plans),
        "people": max(len(plan.people) for plan in plans),
        "hasProgram": any(plan.program for plan in plans),
        "hasAlwaysProgram": all(plan.program for plan in plans),
        "audience": max(len(trial.receivers) for trial in trials),
        "rolesChange": any(len({t.sender == seat for t in mine}) > 1 for seat, mine in own),
        "partnersChange": any(len({frozenset(t.views) for t in mine}) > 1 for _, mine in own),
        "rounds": sorted({len(mine) for _, mine in own}),
        "hasSurvey": any(plan.survey for plan in plans),
        "showsWords": shared("shows_words"),
        "feedback": shared("feedback"),
        "timeLimit": shared("time_limit"),
        "replies": shared("replies", typed),
        "undo": shared("undo", drawn),
        "needsSubmit": shared("needs_submit", drawn or trials),
    }


def trial_screen(game: Game, person: Person, study: Study, now: float) -> dict[str, Any]:
    """Players are known to each other by number. Only the sender is told the target early."""
    seat, number = person.role or "", game.plan.seats.index
    current, rounds = game.queues[seat][0], game.rounds[seat]
    trial, rules, objects = current.trial, current.trial.rules, current.trial.views[seat]
    is_sender, played = seat == trial.sender, [one for one in rounds if one.phase != "cancelled"]
    before = rounds[max(0, rounds.index(current) - 1)]
    others = sorted(set(trial.views if current.is_over else current.seats) - {seat})
    parts = [] if current.hides_from(seat) else current.message.parts
    state = screen(
        "trial",
        now=now,
        saved=person.last_move,
        trial=trial.number,
        round=played.index(current) + 1,
        rounds=len(played),
        phase=current.phase,
        awaits=current.awaits(seat),
        idleIn=game.idle_time_left(seat),
        me=number(seat),
        program=number(game.plan.program) if game.plan.program else None,
        sender=number(trial.sender) if trial.sender else None,
        others=[number(other) for other in others],
        absent=[number(other) for other in game.find_absent(current)],
        isNewPartner=not set(others) <= set(before.trial.views),
        hasPartnerLeft=before.phase == "cancelled",
        isAhead=any(
            game.queues[other][0] not in rounds for other in others if other in game.queues
        ),
        medium=rules.medium,
        showsWords=rules.shows_words,
        timeLimit=rules.time_limit,
        replies=rules.replies,
        undo=rules.undo,
        needsSubmit=rules.needs_submit,
        objects=[study.show_object(name, trial) for name in objects],
        parts=[part | {"by": number(part["by"])} if "by" in part else part for part in parts],
        began=current.began,
        canAnswer=current.can_answer(seat),
        # A running total would tell what feedback is meant to keep back.
        bonus=payable(person.bonus) if all(one.trial.rules.feedback for one in rounds) else None,
    )
    has_result = current.phase == "feedback" and rules.feedback and bool(trial.receivers)
    if current.phase != "loading":
        state["stored"] = study.show_stored(trial)
        if is_sender or has_result:
            state["target"] = objects.index(trial.target)
    state["choices"] = [
        objects.index(outcome.choice)
        for by, outcome in current.outcomes.items()
        if outcome.choice and (by == seat or (is_sender and has_result))
    ]
    if has_result:
        state["earned"] = game.count_earned(current, seat)
    return state


def survey_screen(person: Person, questions: list[Question]) -> dict[str, Any]:
    shown = {"question", "kind", "low", "high", "required"}
    asked = [one.model_dump(include=shown) | {"options": one.options} for one in questions]
    return screen("survey", status=person.status, questions=asked)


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
