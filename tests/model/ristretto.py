"""ristretto255 from the formulas of RFC 9496, for checking only: it is slow and variable-time."""

from __future__ import annotations

from dataclasses import dataclass

P = 2**255 - 19
ORDER = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P
SQRT_M1 = pow(2, (P - 1) // 4, P)


def _negative(x: int) -> bool:
    return x % P % 2 == 1


def _abs(x: int) -> int:
    return (-x if _negative(x) else x) % P


def _sqrt_ratio(u: int, v: int) -> tuple[bool, int]:
    """Whether u/v is a square, and the non-negative root of u/v, or else of SQRT_M1 * u/v."""
    root = u * v**3 * pow(u * v**7, (P - 5) // 8, P) % P
    check = v * root * root % P
    if check in (-u % P, -u * SQRT_M1 % P):
        root *= SQRT_M1
    return check in (u % P, -u % P), _abs(root)


SQRT_AD_MINUS_ONE = P - _sqrt_ratio(-D - 1, 1)[1]  # the RFC takes the negative root
INVSQRT_A_MINUS_D = _sqrt_ratio(1, -1 - D)[1]


@dataclass(frozen=True, eq=False)
class Point:
    """An element, as any one of its Edwards points in extended coordinates."""

    x: int
    y: int
    z: int
    t: int

    def __add__(self, other: Point) -> Point:
        a = (self.y - self.x) * (other.y - other.x) % P
        b = (self.y + self.x) * (other.y + other.x) % P
        c = 2 * D * self.t * other.t % P
        d = 2 * self.z * other.z % P
        e, f, g, h = b - a, d - c, d + c, b + a
        return Point(e * f % P, g * h % P, f * g % P, e * h % P)

    def __sub__(self, other: Point) -> Point:
        return self + Point(-other.x, other.y, other.z, -other.t)

    def __rmul__(self, scalar: int) -> Point:
        total = IDENTITY
        for bit in f"{scalar % ORDER:b}":
            total += total
            if bit == "1":
                total += self
        return total

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Point) and self.encode() == other.encode()

    def __hash__(self) -> int:
        return hash(self.encode())

    def encode(self) -> bytes:
        x, y = self.x, self.y
        u1, u2 = (self.z + y) * (self.z - y) % P, x * y % P
        _, inverse_root = _sqrt_ratio(1, u1 * u2 * u2)
        den1, den2 = inverse_root * u1, inverse_root * u2
        z_inverse = den1 * den2 * self.t
        denominator = den2
        if _negative(self.t * z_inverse):
            x, y, denominator = y * SQRT_M1, x * SQRT_M1, den1 * INVSQRT_A_MINUS_D
        if _negative(x * z_inverse):
            y = -y
        return _abs(denominator * (self.z - y)).to_bytes(32, "little")


IDENTITY = Point(0, 1, 1, 0)


def decode(encoding: bytes) -> Point | None:
    s = int.from_bytes(encoding, "little")
    if s >= P or _negative(s):
        return None
    u1, u2 = (1 - s * s) % P, (1 + s * s) % P
    v = (-D * u1 * u1 - u2 * u2) % P
    square, inverse_root = _sqrt_ratio(1, v * u2 * u2)
    x = _abs(2 * s * inverse_root * u2)
    y = u1 * inverse_root**2 * u2 * v % P
    if not square or _negative(x * y) or y == 0:
        return None
    return Point(x, y, 1, x * y % P)


def _elligator(half: bytes) -> Point:
    t = int.from_bytes(half, "little") % 2**255
    r = SQRT_M1 * t * t % P
    v = (-1 - r * D) * (r + D) % P
    square, s = _sqrt_ratio((r + 1) * (1 - D * D), v)
    c = -1
    if not square:
        s, c = -_abs(s * t), r
    n = c * (r - 1) * (D - 1) ** 2 - v
    w0, w1, w2, w3 = 2 * s * v, n * SQRT_AD_MINUS_ONE, 1 - s * s, 1 + s * s
    return Point(w0 * w3 % P, w2 * w1 % P, w1 * w3 % P, w0 * w2 % P)


def derive(wide: bytes) -> Point:
    """The element for 64 uniform bytes."""
    return _elligator(wide[:32]) + _elligator(wide[32:])
