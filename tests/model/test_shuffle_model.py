"""The Python checker and the C verifier give the same verdict on good and on damaged proofs."""

import os
import subprocess
from pathlib import Path

import pytest
import ristretto
import shuffle_checker
from shuffle_checker import SIZE, elements

ROOT = Path(__file__).resolve().parents[2]
DRIVER = ROOT / os.environ.get("TUTTI_BUILD", "build") / "tests/model/shuffle_driver"
REFUSED = 3

N = 2
FIRST_SCALAR = 1 + 2 * (N + 1) + 3 * N + 5
END = FIRST_SCALAR + 2 * N + 4


def drive(verb, n, data):
    return subprocess.run(
        [DRIVER, verb, str(n)], input=data, stdout=subprocess.PIPE, timeout=300, check=False
    )


def some_point(index):
    return ristretto.derive(shuffle_checker.labelled_hash("test", index))


def prove(keys):
    """A step as one row of elements: the context, both lists, the proof."""
    statement = bytes(range(SIZE)) + b"".join(key.encode() for key in keys)
    result = drive("prove", len(keys) - 1, statement)
    assert result.returncode == 0
    return elements(result.stdout)


def parts(n, row):
    cuts = row[:1], row[1 : n + 2], row[n + 2 : 2 * n + 3], row[2 * n + 3 :]
    return [b"".join(cut) for cut in cuts]


def verdict(n, row):
    status = drive("verify", n, b"".join(row)).returncode
    assert status in (0, REFUSED)
    assert shuffle_checker.verify(*parts(n, row)) == (status == 0)
    return status == 0


def replaced(row, index, value):
    if isinstance(value, int):
        value = value.to_bytes(SIZE, "little")
    return [*row[:index], value, *row[index + 1 :]]


def number(element):
    return int.from_bytes(element, "little")


@pytest.fixture(scope="module", name="step")
def fixture_step():
    row = prove([some_point(i) for i in range(N + 1)])
    assert len(row) == END
    return row


def test_the_arithmetic_gives_the_values_of_rfc_9496():
    base = ristretto.decode(
        bytes.fromhex("e2f2ae0a6abc4e71a884a961c500515f58e30b6aa582dd8db6a65945e08d2d76")
    )
    five = "e882b131016b52c1d3337080187cf768423efccbb517bb495ab812c4160ff44e"
    assert (5 * base).encode().hex() == five
    assert (ristretto.ORDER - 1) * base + base == ristretto.IDENTITY
    wide = bytes.fromhex(
        "5d1be09e3d0c82fc538112490e35701979d99e06ca3e2b5b54bffe8b4dc772c1"
        "4d98b696a1bbfb5ca32c436cc61c16563790306c79eaca7705668b47dffe5bb6"
    )
    derived = "3066f82a1a747d45120d1740f14358531a8f04bbffe6a819f86dfe50f44a0a46"
    assert ristretto.derive(wide).encode().hex() == derived


@pytest.mark.parametrize("n", [1, 2, 3, 7, 60])
def test_both_accept_an_honest_step(n):
    assert verdict(n, prove([some_point(i) for i in range(n + 1)]))


def test_a_chain_of_steps_keeps_every_owner():
    secrets = [11, 22, 33]
    keys = [some_point(0)] + [x * some_point(0) for x in secrets]
    for _ in range(3):
        row = prove(keys)
        assert verdict(len(secrets), row)
        keys = shuffle_checker.points(parts(len(secrets), row)[2])
    assert set(keys[1:]) == {x * keys[0] for x in secrets}


@pytest.mark.parametrize("index", range(FIRST_SCALAR))
def test_both_refuse_another_context_or_point(step, index):
    assert not verdict(N, replaced(step, index, some_point(99).encode()))


@pytest.mark.parametrize("index", range(1, FIRST_SCALAR))
def test_both_refuse_the_identity_and_second_encodings(step, index):
    s = number(step[index])
    for encoding in (0, s + 2**255, s + ristretto.P, ristretto.P - s):
        row = replaced(step, index, encoding)
        assert not verdict(N, row)
        with pytest.raises(shuffle_checker.MalformedError):
            shuffle_checker.false_equations(*parts(N, row))


@pytest.mark.parametrize(
    ("offset", "equations"),
    list(enumerate([{6}] * N + [{3, 5, 6}] * N + [{1}, {2}, {3}, {4, 5}])),
)
def test_a_changed_response_breaks_the_equations_that_share_it(step, offset, equations):
    index = FIRST_SCALAR + offset
    row = replaced(step, index, (number(step[index]) + 1) % ristretto.ORDER)
    assert not verdict(N, row)
    assert shuffle_checker.false_equations(*parts(N, row)) == equations
    assert not verdict(N, replaced(step, index, number(step[index]) + ristretto.ORDER))


def test_both_refuse_a_key_repeated_or_moved(step):
    first, second = N + 3, N + 4
    repeated = replaced(step, first, step[second])
    assert not verdict(N, repeated)
    assert not verdict(N, replaced(repeated, second, step[first]))
