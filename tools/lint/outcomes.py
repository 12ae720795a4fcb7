"""Prints "passed NAME" or "failed NAME" for each test that ran, from a JUnit report.

A report that is missing, or in which nothing ran, counts as one failure.
"""

import sys
from xml.etree import ElementTree


def outcomes(report: str) -> list[str]:
    try:
        cases = ElementTree.parse(report).findall(".//testcase")
    except (OSError, ElementTree.ParseError):
        cases = []
    lines = []
    for case in cases:
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            lines.append(f"failed {case.get('name')}")
        elif "skipped" not in marks:
            lines.append(f"passed {case.get('name')}")
    return lines or ["failed no test ran"]


if __name__ == "__main__":
    print("\n".join(outcomes(sys.argv[1])))
