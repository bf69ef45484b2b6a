"""Fits the polynomials of the vector math and writes csrc/math/real/coefficients.h.

Each fit is a weighted least-squares fit on Chebyshev nodes, which is close to minimax. Its degree
is the lowest that meets the error goal after the coefficients have been rounded.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import mpmath as mp
from mpmath import mpf

mp.mp.prec = 300

Function = Callable[[mpf], mpf]
HEADER = Path(__file__).resolve().parents[1] / "csrc/math/real/coefficients.h"
NODES = 48
PIECES = 16


@dataclass(frozen=True)
class Format:
    name: str
    bits: int
    suffix: str
    negligible: float  # far below every word that counts, and its products are slow if subnormal

    def round(self, x: mpf) -> mpf:
        with mp.workprec(self.bits):
            return +x

    def split(self, x: mpf, words: int) -> list[mpf]:
        """x as a sum of `words` representable values."""
        high = self.round(x)
        return [high] + (self.split(x - high, words - 1) if words > 1 else [])

    def literal(self, x: mpf) -> str:
        if abs(x) < self.negligible:
            return "0"
        digits, exponent = float(x).hex().split("p")
        return f"{digits.rstrip('0').rstrip('.')}p{exponent}{self.suffix}"

    def array(self, values: Sequence[mpf]) -> str:
        return "{" + ", ".join(map(self.literal, values)) + "}"


FLOAT = Format("float", 24, "f", 2.0**-100)
DOUBLE = Format("double", 53, "", 2.0**-200)


@dataclass(frozen=True)
class Problem:
    """Approximate `target` on [low, high]; `weight` turns its error into the result's."""

    target: Function
    weight: Function
    low: mpf
    high: mpf
    two_word_terms: int = 0  # leading coefficients kept as a sum of two values

    def fit(self, number: Format, terms: int) -> tuple[list[mpf], mpf]:
        middle, radius = (self.high + self.low) / 2, (self.high - self.low) / 2
        nodes = [middle + radius * mp.cospi(mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
        weights = [self.weight(x) for x in nodes]
        rest = [w * self.target(x) for x, w in zip(nodes, weights, strict=True)]
        basis = [[w * x**k for x, w in zip(nodes, weights, strict=True)] for k in range(terms)]

        # Orthogonalising from the highest power down lets each coefficient be rounded in turn,
        # with the higher ones absorbing its rounding error.
        orthogonal: dict[int, list[mpf]] = {}
        for k in reversed(range(terms)):
            column = basis[k]
            for other in orthogonal.values():
                share = mp.fdot(column, other) / mp.fdot(other, other)
                column = [c - share * o for c, o in zip(column, other, strict=True)]
            orthogonal[k] = column
        words = []
        for k in range(terms):
            exact = mp.fdot(rest, orthogonal[k]) / mp.fdot(orthogonal[k], orthogonal[k])
            parts = number.split(exact, 2 if k < self.two_word_terms else 1)
            words += parts
            rest = [r - sum(parts) * b for r, b in zip(rest, basis[k], strict=True)]
        return words, max(map(abs, rest))

    def fewest_terms(self, number: Format, goal_bits: float, at_least: int = 2) -> int:
        for terms in range(at_least, 28):
            if self.fit(number, terms)[1] < mpf(2) ** -goal_bits:
                return terms
        raise ValueError(f"no {number.name} polynomial reaches {goal_bits} bits")


def of_square(target: Function, weight: Function, radius: mpf, two_word_terms: int = 0) -> Problem:
    """A polynomial in z = x * x, for |x| <= radius."""
    return Problem(
        lambda z: target(mp.sqrt(z)),
        lambda z: weight(mp.sqrt(z)),
        mpf(0),
        radius**2,
        two_word_terms,
    )


def odd_tail(f: Function, radius: mpf, two_word_terms: int = 0) -> Problem:
    """P in f(x) = x + x^3 P(x^2)."""
    return of_square(lambda x: (f(x) - x) / x**3, lambda x: x**3 / f(x), radius, two_word_terms)


def log_near_one(base: mpf, two_word_terms: int = 0) -> Problem:
    """P in log(1 + r) = r P(r), for the r that the rows of `log_rows` leave."""
    return Problem(
        lambda r: mp.log(1 + r, base) / r,
        lambda r: mp.log(base),
        mpf(-0.045),
        mpf(1) / 16,
        two_word_terms,
    )


EXP_RADIUS = mp.ln2 / 2 * 1.001
LOG_RADIUS = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1) * 1.001
TRIG_RADIUS = mp.pi / 4 * 1.02  # the quadrant of a large argument is rounded from a product

NORMAL_POLE, NORMAL_CENTRE, NORMAL_STEP = 3, 0.5, 3 / 16

POLYNOMIALS = {
    "kExp": Problem(
        lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.exp(r), -EXP_RADIUS, EXP_RADIUS
    ),
    "kExpm1": Problem(
        lambda r: (mp.expm1(r) - r - r**2 / 2) / r**3,
        lambda r: 2 * r**3 / mp.expm1(r),  # one octave up, the result may be half as large
        -EXP_RADIUS,
        EXP_RADIUS,
    ),
    "kSinh": odd_tail(mp.sinh, EXP_RADIUS),
    "kCosh": of_square(lambda r: (mp.cosh(r) - 1) / r**2, lambda r: 2 * r**2, EXP_RADIUS),
    "kAtanh": odd_tail(mp.atanh, LOG_RADIUS),
    "kSin": odd_tail(mp.sin, TRIG_RADIUS),
    "kCos": of_square(
        lambda r: (mp.cos(r) - 1 + r**2 / 2) / r**4, lambda r: r**4 / mp.cos(r), TRIG_RADIUS
    ),
    "kTan": odd_tail(mp.tan, mp.pi / 16 * 1.04),
    "kAsin": odd_tail(mp.asin, mpf(0.5)),
    "kAtan": odd_tail(mp.atan, mpf(0.3125)),
    "kExpOfEighth": Problem(
        lambda r: mp.expm1(r) / r, lambda r: r, -EXP_RADIUS / 8, EXP_RADIUS / 8
    ),
    "kExpOfSixteenth": Problem(
        lambda r: mp.expm1(r) / r, lambda r: r, -EXP_RADIUS / 16, EXP_RADIUS / 16
    ),
    "kLogNear1": log_near_one(mp.e, two_word_terms=1),
    "kLog2Near1": log_near_one(2, two_word_terms=1),
    "kLog10Near1": log_near_one(10, two_word_terms=1),
}

# With their own goals, in double lanes: float32's pow, and the extra bits of float64's.
POW_POLYNOMIALS = {
    "kShortLog2": (of_square(lambda s: 2 * mp.atanh(s) / mp.ln2 / s, lambda s: 1, LOG_RADIUS), 34),
    "kShortLog2Near1": (log_near_one(2), 34),
    "kShortExp2": (Problem(lambda r: (2**r - 1) / r, lambda r: r / 2**r, mpf(-0.5), mpf(0.5)), 27),
    "kLongAtanh": (odd_tail(mp.atanh, LOG_RADIUS, two_word_terms=2), 68),
}

CONSTANTS = {
    "kLn2": (mp.ln2, 2),
    "kLog2OfE": (1 / mp.ln2, 2),
    "kLog10OfE": (1 / mp.ln10, 2),
    "kLog10Of2": (mp.log10(2), 2),
    "kHalfPi": (mp.pi / 2, 3),
}


def piece_bounds(first: float, per_octave: int, pieces: int = PIECES) -> list[mpf]:
    """Where the leading bits of a float change, from `first` up."""
    return [
        mpf(first) * 2 ** (i // per_octave) * (1 + mpf(i % per_octave) / per_octave)
        for i in range(pieces + 1)
    ]


Piece = tuple[list[mpf], Problem]  # the leading entries of a table's row, and the fit for the rest


def exact_centre(f: Function, number: Format, low: mpf, high: mpf) -> mpf:
    """A point at which f needs no second word (Gal's accurate tables), near the middle."""

    def fault(x: mpf) -> mpf:
        ulps = abs(number.round(value := f(x)) / value - 1) * 2**number.bits
        return ulps + abs(x - (low + high) / 2) / (high - low) / 8

    steps = 2003  # a prime, so that the points use all their bits
    return min((number.round(low + (high - low) * i / steps) for i in range(steps)), key=fault)


def odd_function_pieces(
    f: Function, number: Format, first: float, per_octave: int, pieces: int = PIECES
) -> Iterator[Piece]:
    """Rows (centre, f(centre), P...) for f(a) = f(centre) + d P(d), d = a - centre.

    The first piece reaches down to 0, and there a itself takes the place of f(centre).
    """
    bounds = piece_bounds(first, per_octave, pieces)
    yield [mpf(0)] * 2, Problem(lambda a: f(a) / a - 1, lambda a: a / f(a), mpf(0), bounds[1])

    def piece(low: mpf, high: mpf) -> Piece:
        centre = exact_centre(f, number, low, high)
        return [centre, number.round(f(centre))], Problem(
            lambda d: (f(centre + d) - f(centre)) / d,
            lambda d: d / f(centre + d),
            low - centre,
            high - centre,
        )

    yield from map(piece, bounds[1:-1], bounds[2:])


def log_erfcx_pieces(shift: int, per_octave: int, pieces: int = PIECES) -> Iterator[Piece]:
    """Rows (centre, P...) for log(erfc(a)) + a^2 = P(a - centre), cut by a + shift."""

    def piece(low: mpf, high: mpf) -> Piece:
        centre = (low + high) / 2 - shift
        radius = (high - low) / 2 * 1.001
        return [centre], Problem(
            lambda d: mp.log(mp.erfc(centre + d)) + (centre + d) ** 2,
            lambda d: 1,
            -radius,
            radius,
            two_word_terms=2,
        )

    bounds = piece_bounds(shift, per_octave, pieces)
    return map(piece, bounds[:-1], bounds[1:])


def exp2_rows(number: Format, steps: int) -> Iterator[list[mpf]]:
    """(high, rest) for 2^(i/steps) = high (1 + rest)."""
    for power in (2 ** (mpf(i) / steps) for i in range(steps)):
        yield [number.round(power), number.round(power / number.round(power) - 1)]


def log_rows(number: Format, base: mpf) -> Iterator[list[mpf]]:
    """(1 / c, high, low) for log c = high + low, where c is near 1 + i/16, and 1 or 2 at the ends.

    Adding an exponent to `high`, or a multiple of the last row's, is exact.
    """
    grid = mpf(2) ** (number.bits - (9 if number is FLOAT else 12))
    for i in range(PIECES):
        inverse = mpf(1) if i == 0 else mp.nint(32 / (1 + (mpf(i) + 0.5) / PIECES)) / 32
        logarithm = -mp.log(inverse, base)
        high = mp.nint(logarithm * grid) / grid
        assert all(-0.045 <= (1 + mpf(j) / PIECES) * inverse - 1 <= 1 / 16 for j in (i, i + 1))
        yield [inverse, high, number.round(logarithm - high)]


def atan_rows(number: Format) -> Iterator[list[mpf]]:
    """(c, high, low) for atan c = high + low. The outer pieces reach to 0 and to infinity."""
    bounds = piece_bounds(0.25, 4)
    middles = [(low + high) / 2 for low, high in pairwise(bounds[1:-1])]
    return ([c, *number.split(mp.atan(c), 2)] for c in [mpf(0), *middles, mpf(7)])


def tan_rows(number: Format) -> list[list[mpf]]:
    """(p, q) for tan(i pi/8) = p / q, to twice the precision: Pell numbers approach sqrt 2 - 1."""
    small, large = 1, 2
    while 2 * large + small < 2**number.bits:
        small, large = large, 2 * large + small
    p, q = (mpf(value) / 2**number.bits for value in (small, large))
    first_half = [[mpf(0), mpf(1)], [p, q], [mpf(1), mpf(1)], [q, p]]
    return first_half + [[bottom, -top] for top, bottom in first_half]


def normal_tail(limit: float) -> Problem:
    """P in Phi(-a) = exp(-a^2 / 2) P(t - centre) / (a + pole), t = a / (a + pole), a <= limit."""

    def target(u: mpf) -> mpf:
        a = NORMAL_POLE / (1 - NORMAL_CENTRE - u) - NORMAL_POLE
        return mp.ncdf(-a) * mp.exp(a * a / 2) * (a + NORMAL_POLE)

    high = mpf(limit) / (limit + NORMAL_POLE) - NORMAL_CENTRE
    return Problem(target, lambda u: 1 / target(u), -mpf(NORMAL_CENTRE), high, two_word_terms=1)


def normal_pieces() -> Iterator[Piece]:
    """Rows (P...) for Phi(-a) = P(a - i NORMAL_STEP)."""

    def piece(centre: mpf) -> Piece:
        radius = mpf(NORMAL_STEP) / 2 * 1.001
        return [], Problem(
            lambda d: mp.ncdf(-centre - d), lambda d: 1 / mp.ncdf(-centre - d), -radius, radius
        )

    return (piece(mpf(i) * NORMAL_STEP) for i in range(2 * PIECES))


def gelu_lines(number: Format) -> list[str]:
    linear = 2 * mp.sqrt(2 / mp.pi)
    with mp.workprec(number.bits - 6):  # so that it is exactly subtracted from a sum below 64
        head = +linear
    words = {
        "kGeluLinear": [head, number.round(linear - head)],
        "kGeluCubic": number.split(linear * mpf("0.044715"), 2),
    }
    start = f"  static constexpr {number.name}"
    return [
        *(f"{start} {name}[] = {number.array(values)};" for name, values in words.items()),
        f"{start} kNormalPole = {NORMAL_POLE}, kNormalCentre = {NORMAL_CENTRE};",
        polynomial(
            "kNormalTail", number, normal_tail(14.6 if number is FLOAT else 38.7), number.bits + 0.5
        ),
    ]


def rows(name: str, number: Format, values: Iterable[list[mpf]]) -> str:
    listed = list(values)
    body = "".join(f"      {number.array(row)},\n" for row in listed)
    shape = f"[{len(listed)}][{len(listed[0])}]"
    return f"  static constexpr {number.name} {name}{shape} = {{\n{body}  }};"


def table(name: str, number: Format, pieces: Iterator[Piece], goal_bits: float) -> str:
    listed = list(pieces)
    terms = 2
    for _, problem in listed:
        terms = problem.fewest_terms(number, goal_bits, at_least=terms)
    return rows(name, number, (first + problem.fit(number, terms)[0] for first, problem in listed))


def polynomial(name: str, number: Format, problem: Problem, goal_bits: float) -> str:
    words, error = problem.fit(number, problem.fewest_terms(number, goal_bits))
    return (
        f"  // error 2^{float(mp.log(error, 2)):.1f}\n"
        f"  static constexpr {number.name} {name}[] = {number.array(words)};"
    )


def specialisation(number: Format) -> str:
    goal = number.bits + 3.5
    lines = [
        f"  static constexpr {number.name} {name}[] = {number.array(number.split(value, words))};"
        for name, (value, words) in CONSTANTS.items()
    ]
    lines += [polynomial(name, number, problem, goal) for name, problem in POLYNOMIALS.items()]
    if number is FLOAT:
        lines += [
            f"  static constexpr float kNormalStep = {NORMAL_STEP};",
            table("kNormalOfSteps", number, normal_pieces(), number.bits - 0.5),
            table("kShortErf", number, odd_function_pieces(mp.erf, number, 0.25, 2, 8), goal - 0.5),
            table("kLongErf", number, odd_function_pieces(mp.erf, number, 0.25, 8, 32), goal - 0.5),
            table(
                "kLongTanh", number, odd_function_pieces(mp.tanh, number, 0.0625, 4, 32), goal - 0.5
            ),
            table("kLongLogErfcx", number, log_erfcx_pieces(1, 8, 32), goal + 0.5),
            table("kShortLogErfcx", number, log_erfcx_pieces(1, 2, 8), goal + 0.5),
        ]
    if number is DOUBLE:
        lines += [polynomial(name, number, *spec) for name, spec in POW_POLYNOMIALS.items()]
    erf_first = 0.25 if number is FLOAT else 0.5
    lines += [
        f"  static constexpr {number.name} kErfFirstPiece = {erf_first};",
        rows("kExp2OfEighths", number, exp2_rows(number, 8)),
        rows("kExp2OfSixteenths", number, exp2_rows(number, 16)),
        rows("kLogOfSixteenths", number, log_rows(number, mp.e)),
        rows("kLog2OfSixteenths", number, log_rows(number, 2)),
        rows("kLog10OfSixteenths", number, log_rows(number, 10)),
        rows("kTanOfEighths", number, tan_rows(number)),
        rows("kAtanOfCentres", number, atan_rows(number)),
        table("kErf", number, odd_function_pieces(mp.erf, number, erf_first, 4), goal - 0.5),
        table("kTanh", number, odd_function_pieces(mp.tanh, number, 0.125, 2), goal - 0.5),
        table("kLogErfcx", number, log_erfcx_pieces(2, 4), goal + 0.5),
        *gelu_lines(number),
    ]
    return f"template <>\nstruct Fit<{number.name}> {{\n" + "\n".join(lines) + "\n};\n"


def main() -> None:
    HEADER.write_text(
        "// Written by tools/fit_coefficients.py, which defines each array. Lowest power first.\n"
        "// clang-format off\n#pragma once\n\nnamespace myops {\n\n"
        "template <class T>\nstruct Fit;\n\n"
        + "\n".join(map(specialisation, (FLOAT, DOUBLE)))
        + "\n}  // namespace myops\n"
    )


if __name__ == "__main__":
    main()
