"""Which of the design's plans are free, in play or finished."""

import itertools
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from .journal import Journal

GameStatus = Literal["playing", "finished", "abandoned"]


@dataclass
class Booking:
    """A row of the table `games`. `name` is the id of the pair or viewer in the export."""

    number: int
    name: str
    plan: str
    status: GameStatus = "playing"


class Schedule:
    """A plan is one pair's or one viewer's trials. An abandoned one is offered again, first."""

    def __init__(self, plans: Collection[str], bookings: list[Booking], journal: Journal) -> None:
        self._rank = {plan: rank for rank, plan in enumerate(plans)}
        self._journal = journal
        self.bookings = {booking.number: booking for booking in bookings}
        taken = {booking.plan for booking in bookings if booking.status != "abandoned"}
        self.free = [plan for plan in plans if plan not in taken]

    def count(self) -> Counter[GameStatus]:
        return Counter(booking.status for booking in self.bookings.values())

    def book(self) -> Booking:
        plan = self.free.pop(0)
        used = {booking.name for booking in self.bookings.values()}
        retries = (f"{plan}-{attempt}" for attempt in itertools.count(2))
        name = plan
        while name in used or (name != plan and name in self._rank):
            name = next(retries)
        booking = Booking(max(self.bookings, default=0) + 1, name, plan)
        self.bookings[booking.number] = booking
        statement = "INSERT INTO games VALUES (?, ?, ?, ?)"
        self._journal.write(statement, booking.number, name, plan, booking.status)
        return booking

    def close(self, number: int, status: GameStatus) -> None:
        booking = self.bookings[number]
        booking.status = status
        self._journal.write("UPDATE games SET status = ? WHERE number = ?", status, number)
        if status == "abandoned":
            self.free = sorted([*self.free, booking.plan], key=self._rank.__getitem__)
