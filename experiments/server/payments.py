"""Bonuses, counted in thousandths of the currency's unit so that sums are exact."""

import math
from collections.abc import Iterable

from .people import Person
from .settings import Settings


def earn(settings: Settings, correct: bool, rt: float) -> int:
    """The speed bonus falls in a straight line, to nothing at the time limit."""
    time_left = max(0.0, 1 - rt / settings.time_limit)
    return round(1000 * correct * (settings.accuracy_bonus + settings.speed_bonus * time_left))


def payable(bonus: int) -> str:
    """A total as it is shown and paid: rounded up to the cent."""
    return f"{math.ceil(bonus / 10) / 100:.2f}"


def bulk_bonuses(people: Iterable[Person]) -> str:
    """Lines of `id,amount`, as Prolific's bulk payment takes them, for those who are done."""
    return "".join(
        f"{person.platform_id},{payable(person.bonus)}\n"
        for person in people
        if person.platform_id and person.bonus and person.status != "playing"
    )
