"""Runs benchmarks, one at a time. Standard output gets their results and nothing else."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from typing import Any, NamedTuple

from bench import anonymity, blame, churn, combine
from lab import process
from lab.system import LabError


class Benchmark(NamedTuple):
    summary: str
    measure: Callable[[], dict[str, Any]]  # one with a baseline gives a `ratio`


BENCHMARKS = {
    "anonymity": Benchmark("whether the relay can pick the active client", anonymity.measure),
    "blame": Benchmark("from a jammed bit to exclusion, 10 to 1,000 members", blame.measure),
    "churn": Benchmark("gaps in a flow as 100 members come and go", churn.measure),
    "combine": Benchmark("100 clients' frames through the data plane, one core", combine.measure),
}


def flatten(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from flatten(f"{name}.{key}", inner)
    else:
        yield name, str(round(value, 3) if isinstance(value, float) else value)


def print_table(rows: list[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        print(f"{name:{width}}  {value}")


def measure(name: str) -> dict[str, Any]:
    print(f"==> {name}: {BENCHMARKS[name].summary}", file=sys.stderr)
    with redirect_stdout(sys.stderr):
        return BENCHMARKS[name].measure()


def main() -> str | None:
    parser = argparse.ArgumentParser(prog="./run bench", description="Runs benchmarks.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is all")
    parser.add_argument("--json", action="store_true", help="print one object, keyed by name")
    parser.add_argument("--list", action="store_true", help="name the benchmarks and run none")
    args = parser.parse_intermixed_args()
    for name in args.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark '{name}'; there are: {', '.join(BENCHMARKS)}")
    if args.list:
        print_table([(name, benchmark.summary) for name, benchmark in BENCHMARKS.items()])
        return None

    process.interrupt_like_ctrl_c()
    try:
        results = {name: measure(name) for name in dict.fromkeys(args.names or BENCHMARKS)}
    except (LabError, subprocess.CalledProcessError) as error:
        return f"bench: {error}"
    except KeyboardInterrupt:
        return "bench: interrupted"
    if args.json:
        print(json.dumps(results, indent=2))
    else:
        print_table([row for name, result in results.items() for row in flatten(name, result)])
    return None


if __name__ == "__main__":
    sys.exit(main())
