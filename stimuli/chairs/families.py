"""Four kinds of chair, in metres, with +Y up and facing +Z. Parts come in drawing order."""

from collections.abc import Callable

import numpy as np

from .solids import Solid, block, circle, disc, rod

_SIDES = (-1, 1)


def _dining(rng: np.random.Generator) -> list[Solid]:
    x, z, seat = rng.uniform(0.18, 0.25), rng.uniform(0.18, 0.23), rng.uniform(0.38, 0.48)
    height, lean = rng.uniform(0.40, 0.62), rng.uniform(0.02, 0.13)
    radius, splay, flare = rng.uniform(0.014, 0.023), rng.uniform(1, 1.25), rng.uniform(0.9, 1.15)

    def back(across: float, up: float) -> list[float]:
        return [across * x * (1 + (flare - 1) * up), seat + up * height, -z - up * lean]

    def leg(side: int, end: int, down: float) -> list[float]:
        spread = 1 + (splay - 1) * down
        return [side * x * spread, seat * (1 - down), end * z * spread]

    arch = rng.choice([0.0, 0.08, 0.16])
    parts = [
        block([0, seat - 0.02, 0], [2 * x + 0.06, rng.uniform(0.03, 0.055), 2 * z + 0.06]),
        *(rod([back(side, 0), back(side, 1)], radius) for side in _SIDES),
        rod([back(a, 1 + arch * (1 - a * a)) for a in np.linspace(-1.08, 1.08, 9)], 1.2 * radius),
        *(
            rod([leg(side, end, 0), leg(side, end, 1)], radius)
            for end in (1, -1)
            for side in _SIDES
        ),
    ]
    style = rng.integers(3)
    if style == 0:
        for a in np.linspace(-1, 1, rng.integers(4, 8))[1:-1]:
            parts.append(rod([back(a, 0), back(a, 1 + arch * (1 - a * a))], 0.7 * radius))
    elif style == 1:
        for up in np.linspace(0.1, 1, rng.integers(3, 6))[1:-1]:
            parts.append(rod([back(-1, up), back(1, up)], radius))
    else:
        low = rng.uniform(0.05, 0.35)
        parts += [rod([back(side, low), back(-side, 1)], 0.8 * radius) for side in _SIDES]
    if rng.random() < 0.5:
        down = rng.uniform(0.45, 0.7)
        parts += [rod([leg(side, 1, down), leg(side, -1, down)], 0.7 * radius) for side in _SIDES]
    return parts


def _armchair(rng: np.random.Generator) -> list[Solid]:
    width, depth = rng.uniform(0.48, 0.80), rng.uniform(0.56, 0.76)
    floor, seat = rng.uniform(0.05, 0.22), rng.uniform(0.17, 0.27)
    arm, rest = rng.uniform(0.08, 0.21), seat + rng.uniform(0.08, 0.28)
    back, rounding = rest + rng.uniform(0.10, 0.48), rng.uniform(0.025, 0.075)
    parts = [
        block(
            [0, floor, 0.08 - depth / 2],
            [width + 0.02, back, 0.18],
            rounding=rounding,
            lean=rng.uniform(2, 15),
            taper=rng.uniform(0.9, 1.3),
            soft=True,
        ),
        block([0, floor, 0.06], [width, seat, depth - 0.08], rounding=rounding, soft=True),
    ]
    for side in _SIDES:
        base = [side * (width + arm) / 2, floor, 0]
        parts.append(block(base, [arm, rest, depth], rounding=rounding, soft=True))
    for side, end in ((-1, 1), (1, 1), (1, -1), (-1, -1)):
        x, z = side * (width + arm - 0.02) / 2, end * (depth / 2 - 0.06)
        parts.append(rod([[x, floor + 0.02, z], [x * 1.05, 0, z * 1.1]], 0.024))
    return parts


def _office(rng: np.random.Generator) -> list[Solid]:
    width, depth, seat = rng.uniform(0.42, 0.56), rng.uniform(0.42, 0.52), rng.uniform(0.38, 0.52)
    gap, back, reach = rng.uniform(0.08, 0.22), rng.uniform(0.30, 0.62), rng.uniform(0.26, 0.36)
    rounding, rear = rng.uniform(0.02, 0.04), -depth / 2 - 0.02
    parts = [
        block(
            [0, seat + gap, rear],
            [width * rng.uniform(0.75, 1.0), back, 0.07],
            rounding=rounding,
            lean=rng.uniform(2, 16),
            taper=rng.uniform(0.7, 1.15),
            soft=True,
        ),
        block([0, seat, 0], [width, rng.uniform(0.06, 0.11), depth], rounding=rounding, soft=True),
        rod([[0, seat + 0.02, rear + 0.05], [0, seat + gap + 0.04, rear - 0.01]], 0.024),
        rod([[0, seat, 0], [0, 0.09, 0]], 0.028),
    ]
    for angle in np.radians(rng.uniform(0, 72) + np.arange(0, 360, 72)):
        x, z = reach * np.sin(angle), reach * np.cos(angle)
        parts.append(rod([[0, 0.12, 0], [x, 0.06, z]], 0.019))
        parts.append(rod([[x, 0.07, z], [x, 0, z]], 0.026, drawn=False))
    if rng.random() < 0.6:
        top, front = seat + rng.uniform(0.22, 0.30), depth * rng.uniform(0.15, 0.4)
        half = [(seat + 0.03, front - 0.03), (top - 0.03, front), (top, front - 0.03)]
        loop = half + [(y, -z - 0.04) for y, z in reversed(half)]
        parts += [rod([[side * width / 2, y, z] for y, z in loop], 0.018) for side in _SIDES]
    return parts


def _stool(rng: np.random.Generator) -> list[Solid]:
    radius, seat = rng.uniform(0.15, 0.22), rng.uniform(0.52, 0.82)
    spread, tube = radius * rng.uniform(1.0, 1.55), rng.uniform(0.012, 0.021)
    n_legs = rng.choice([3, 4, 4])
    # Turned so that no leg hides another in the default view.
    start = rng.uniform(48, 58) if n_legs == 4 else rng.uniform(32, 42)

    def level(down: float) -> np.ndarray:
        reach = 0.7 * radius + (spread - 0.7 * radius) * down
        return circle([0, seat * (1 - down), 0], reach, start, start + 360)

    step = 24 // int(n_legs)
    parts = [disc([0, seat, 0], radius, rng.uniform(0.04, 0.11), soft=True)]
    parts += [rod([level(0)[at], level(1)[at]], tube) for at in range(0, 24, step)]
    is_round, lowest = rng.random() < 0.5, rng.uniform(0.55, 0.8)
    for down in (lowest, lowest - 0.3)[: rng.integers(1, 3)]:
        if is_round:
            parts.append(rod(level(down), 0.8 * tube))
        else:
            parts += [rod(level(down)[[at, at + step]], 0.8 * tube) for at in range(0, 24, step)]
    if rng.random() < 0.4:
        rail = circle([0, seat + rng.uniform(0.14, 0.24), 0], radius, 110, 250)
        parts.append(rod(rail, 1.2 * tube))
        parts += [rod([[0.85 * x, seat, 0.85 * z], [x, y, z]], tube) for x, y, z in rail[2::10]]
    return parts


FAMILIES: dict[str, Callable[[np.random.Generator], list[Solid]]] = {
    "dining": _dining,
    "armchair": _armchair,
    "office": _office,
    "stool": _stool,
}
