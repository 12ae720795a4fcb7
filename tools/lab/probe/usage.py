"""What a daemon holds of the machine."""

import os
from pathlib import Path
from typing import NamedTuple

from lab.probe.handle import Lab


class Usage(NamedTuple):
    kilobytes: int  # resident or swapped out, less the pages of files, which the kernel manages
    mappings: int
    descriptors: int


def usage(lab: Lab, daemon: str) -> Usage:
    folder = Path(f"/proc/{lab.pid(daemon)}")
    fields = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return Usage(
        sum(int(fields[name].split()[0]) for name in ("RssAnon", "RssShmem", "VmSwap")),
        len((folder / "maps").read_text().splitlines()),
        len(os.listdir(folder / "fd")),
    )
