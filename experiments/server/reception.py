"""Who is at the other end of a connection: consent, returning to a seat, and one seat an id."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from .hall import Hall
from .links import Link, RateLimit
from .messages import Hello, Message, Refused, Step
from .people import Person
from .screens import screen

CONSENTS_A_SECOND = 10
CONSENTS_IN_A_BURST = 2000

# Safe in a spreadsheet and in a list of `id,amount`.
_PLATFORM_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,127}")


@dataclass
class Visit:
    """One connection. Nothing about it is stored before consent."""

    link: Link
    hello: Hello | None = None
    person: Person | None = None


class Reception:
    """A seat belongs to the browser's token. An id alone, which others may know, opens none."""

    def __init__(self, hall: Hall) -> None:
        self._hall = hall
        self._by_token = {person.token_hash: person for person in hall.people}
        self._by_id = {p.platform_id.lower(): p for p in hall.people if p.platform_id}
        self._consents = RateLimit(CONSENTS_A_SECOND, CONSENTS_IN_A_BURST)

    def receive(self, visit: Visit, message: Message) -> None:
        if isinstance(message, Hello):
            self._greet(visit, message)
        elif visit.hello is None:
            raise Refused("say hello first")
        elif message.type == "consent":
            self._enrol(visit, visit.hello)
        elif visit.person is None:
            raise Refused("consent comes first")
        elif isinstance(message, Step):
            self._hall.enter(visit.person)
        else:
            self._hall.play(visit.person, message)

    def leave(self, visit: Visit) -> None:
        if visit.person and visit.person.link is visit.link:
            visit.person.link = None
            self._hall.note_presence(visit.person)

    def _greet(self, visit: Visit, hello: Hello) -> None:
        if visit.hello:
            raise Refused("you have said hello already")
        visit.hello = hello
        if person := self._by_token.get(_hash(hello.token)):
            self._attach(visit, person)
        elif obstacle := self._find_obstacle(hello):
            _turn_away(visit.link, obstacle)
        else:
            visit.link.send(screen("consent"))

    def _enrol(self, visit: Visit, hello: Hello) -> None:
        if visit.person:
            raise Refused("you have consented already")
        person = self._by_token.get(_hash(hello.token))
        if person is None:
            obstacle = self._find_obstacle(hello) or (None if self._consents.allows() else "busy")
            if obstacle:
                return _turn_away(visit.link, obstacle)
            person = self._register(hello)
        self._attach(visit, person)

    def _register(self, hello: Hello) -> Person:
        people, token_hash = self._hall.people, _hash(hello.token)
        person = self._by_id.get((hello.id or "").lower())
        if person:
            del self._by_token[person.token_hash]
            person.token_hash = token_hash
        else:
            number = people[-1].number + 1 if people else 1
            today = datetime.now(UTC).isoformat(timespec="seconds")
            person = Person(number, token_hash, hello.id, hello.prolific, today)
            people.append(person)
            if hello.id:
                self._by_id[hello.id.lower()] = person
        self._by_token[token_hash] = person
        person.change("reading", self._hall.journal)
        return person

    def _find_obstacle(self, hello: Hello) -> str | None:
        if hello.id is None and self._hall.study.settings.require_id:
            return "no-id"
        if hello.id is not None and not _PLATFORM_ID.fullmatch(hello.id):
            return "bad-id"
        holder = self._by_id.get((hello.id or "").lower())
        # Someone who left during the instructions has no seat, and may start on another device.
        if holder and (holder.status != "reading" or holder.link):
            return "id-used"
        return None if self._hall.schedule.free else "full"

    def _attach(self, visit: Visit, person: Person) -> None:
        if person.link:
            _turn_away(person.link, "moved")
        visit.person, person.link = person, visit.link
        self._hall.note_presence(person)


def _turn_away(link: Link, reason: str) -> None:
    link.send(screen("closed", reason=reason))
    link.close()


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
