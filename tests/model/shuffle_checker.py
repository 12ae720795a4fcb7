"""A verifier of docs/shuffle.md. It shares no code with the C one, and checks equations singly."""

import hashlib
import math

from ristretto import IDENTITY, ORDER, Point, decode, derive

SIZE = 32
MAX_KEYS = 1024


class MalformedError(Exception):
    """The bytes break a rule of the encoding."""


def labelled_hash(label: str, *items: bytes | int) -> bytes:
    state = hashlib.blake2b(salt=b"tutti 1", person=label.encode())
    for item in items:
        data = item.to_bytes(8, "big") if isinstance(item, int) else item
        state.update(len(data).to_bytes(8, "big") + data)
    return state.digest()


def challenge(label: str, *items: bytes | int) -> int:
    return int.from_bytes(labelled_hash(label, *items), "little") % ORDER


def elements(data: bytes) -> list[bytes]:
    return [data[at : at + SIZE] for at in range(0, len(data), SIZE)]


def points(data: bytes) -> list[Point]:
    found = []
    for encoding in elements(data):
        point = decode(encoding)
        if point is None or point == IDENTITY:
            raise MalformedError(f"{encoding.hex()} is not a valid point")
        found.append(point)
    return found


def scalars(data: bytes) -> list[int]:
    found = [int.from_bytes(encoding, "little") for encoding in elements(data)]
    if max(found) >= ORDER:
        raise MalformedError("a scalar is not below the order")
    return found


def dot(factors: list[int], terms: list[Point]) -> Point:
    return sum((k * point for k, point in zip(factors, terms, strict=True)), IDENTITY)


def false_equations(context: bytes, before: bytes, after: bytes, proof: bytes) -> set[int]:
    """The numbers of the equations that do not hold."""
    n = len(before) // SIZE - 1
    sizes = len(context), len(before), len(after), len(proof)
    if not 1 <= n <= MAX_KEYS or sizes != tuple(SIZE * k for k in (1, n + 1, n + 1, 5 * n + 9)):
        raise MalformedError("the sizes do not fit")

    base, *keys = points(before)
    new_base, *new_keys = points(after)
    first, second = proof[: SIZE * n], proof[SIZE * n : SIZE * (3 * n + 5)]
    matrix, later = points(first), points(second)
    chain, announced, (t1, t2, t3, t4, t5) = later[:n], later[n : 2 * n], later[2 * n :]
    responses = scalars(proof[len(first) + len(second) :])
    a, v, (s1, s2, s3, s4) = responses[:n], responses[n : 2 * n], responses[2 * n :]

    g, h, *generators = (derive(labelled_hash("shuffle gen", i)) for i in range(n + 2))
    seed = labelled_hash("shuffle seed", context, n, before, after, first)
    u = [challenge("shuffle u", seed, i) for i in range(1, n + 1)]
    e = challenge("shuffle e", seed, second)

    previous = [h, *chain]
    holds = {
        1: s1 * g == t1 + e * (sum(matrix, IDENTITY) - sum(generators, IDENTITY)),
        2: s2 * g == t2 + e * (chain[-1] - math.prod(u) * h),
        3: s3 * g + dot(v, generators) == t3 + e * dot(u, matrix),
        4: s4 * base == t4 + e * new_base,
        5: dot(v, new_keys) - s4 * dot(u, keys) == t5,
        6: all(a[i] * g + v[i] * previous[i] == announced[i] + e * chain[i] for i in range(n)),
    }
    return {number for number, true in holds.items() if not true}


def verify(context: bytes, before: bytes, after: bytes, proof: bytes) -> bool:
    try:
        return not false_equations(context, before, after, proof)
    except MalformedError:
        return False
