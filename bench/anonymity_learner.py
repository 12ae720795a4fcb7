"""Fisher's discriminant on features and their magnitudes, which picks one client of a trial."""

import math
from collections.abc import Sequence
from operator import mul, sub
from typing import NamedTuple

Sample = list[list[float]]  # a trial: the features of each client

BASELINE_TRIALS = 50
CLIP = 3.0
RIDGE = 0.05
Z_95 = 1.6449  # one-sided


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    return float(sum(map(mul, a, b)))


def centre(sample: Sample) -> Sample:
    means = [sum(column) / len(sample) for column in zip(*sample, strict=True)]
    return [list(map(sub, row, means)) for row in sample]


def standardise(history: Sequence[float]) -> list[float]:
    """Against the same client's recent trials, since its place in the order of answers drifts."""
    mean, residuals = history[0], []
    for count, value in enumerate(history, 1):
        residuals.append(value - mean)
        mean += (value - mean) / min(count, BASELINE_TRIALS)
    spread = math.sqrt(dot(residuals, residuals) / len(residuals)) or 1
    return [max(-CLIP, min(CLIP, residual / spread)) for residual in residuals]


def normalise(samples: list[Sample]) -> list[Sample]:
    """Takes out what a trial's clients share, then each client's baseline. It needs no labels."""
    by_client = [
        zip(*map(standardise, zip(*history, strict=True)), strict=True)
        for history in zip(*map(centre, samples), strict=True)
    ]
    return [
        centre([[*row, *map(math.fabs, row)] for row in rows])
        for rows in zip(*by_client, strict=True)
    ]


def solve(matrix: list[list[float]], right: list[float]) -> list[float]:
    """Gauss and Jordan's elimination. A positive definite matrix needs no pivoting."""
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for i in range(len(rows)):
        pivot = [value / rows[i][i] for value in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


class Model(NamedTuple):
    weights: list[float]

    def pick(self, sample: Sample) -> int:
        return max(range(len(sample)), key=lambda client: dot(self.weights, sample[client]))


def active_columns(samples: list[Sample], actives: list[int]) -> list[tuple[float, ...]]:
    rows = (sample[active] for sample, active in zip(samples, actives, strict=True))
    return list(zip(*rows, strict=True))


def train(samples: list[Sample], actives: list[int]) -> Model:
    columns = list(zip(*(row for sample in samples for row in sample), strict=True))
    covariance = [[0.0] * len(columns) for _ in columns]
    for i, column in enumerate(columns):
        for j in range(i + 1):
            covariance[i][j] = covariance[j][i] = dot(column, columns[j]) / len(column)
        covariance[i][i] += RIDGE
    means = [sum(column) / len(column) for column in active_columns(samples, actives)]
    return Model(solve(covariance, means))


def scores(samples: list[Sample], actives: list[int]) -> list[float]:
    """By how many standard errors each column of the active client differs from the others'."""
    columns = active_columns(samples, actives)
    return [sum(column) / (math.sqrt(dot(column, column)) or 1) for column in columns]


def strongest(samples: list[Sample], actives: list[int]) -> tuple[int, float]:
    """The feature that says most by itself, as a hint to where a leak lies."""
    both = scores(samples, actives)
    return max(enumerate(both[: len(both) // 2]), key=lambda pair: abs(pair[1]))


def bounds(right: int, trials: int) -> tuple[float, float]:
    """Wilson's bounds on the accuracy. Each holds with 95% confidence."""
    middle = right + Z_95**2 / 2
    reach = Z_95 * math.sqrt(right * (trials - right) / trials + Z_95**2 / 4)
    return (middle - reach) / (trials + Z_95**2), (middle + reach) / (trials + Z_95**2)
