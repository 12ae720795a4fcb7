"""Checks that each C file includes only what its folder may use.

It also keeps proto/ pure: bytes, time and randomness reach it as arguments, which is what lets the
simulator run the very code that the daemons do.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders that a folder may include from, beside itself. The first match counts.
SHARED = ("proto/", "common/")
MAY_INCLUDE = {
    "proto/base/": (),
    "proto/crypto/": ("proto/base/",),
    "proto/wire/": ("proto/base/", "proto/crypto/"),
    "proto/roles/": ("proto/",),
    "common/": ("proto/",),
    "control/": SHARED,
    "guard/": SHARED,
    "dataplane/": SHARED,
    "client-xdp/": SHARED,
    "tools/": SHARED,
}
UNRESTRICTED = ("tests/", "bench/")

# Libraries that only some folders may use, by how their headers' names start.
LIBRARY_USERS = {
    ("rte_",): ("dataplane/",),
    ("bpf/", "xdp/"): ("client-xdp/", "dataplane/"),
    ("intel-ipsec-mb", "decaf"): ("proto/crypto/",),
}

# Formatting a date, starting up once and per-thread scratch space need no clock and no new thread.
IMPURE_HEADER = re.compile(
    r"(sys/(socket|un|timerfd|epoll|eventfd|select)|threads|poll|netdb|event2/\w+|openssl/ssl)\.h"
)
IMPURE_CALL = re.compile(
    r"(?<![\w.>])(socket|sendto|recvfrom|clock_gettime|gettimeofday|timespec_get|time|clock"
    r"|u?sleep|nanosleep|fork|pthread_(?!once|key_create|[gs]etspecific)\w+)\("
)
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)


def line_faults(folder: str, line: str) -> Iterator[str]:
    pure = folder.startswith("proto/")
    if pure and (call := IMPURE_CALL.search(line)):
        yield f"proto/ uses no sockets, clocks or threads, so no {call[1]}()"
    if not (include := INCLUDE.match(line)):
        return
    header = include[2]
    if pure and IMPURE_HEADER.fullmatch(header):
        yield f"proto/ uses no sockets, clocks or threads, so no <{header}>"
    if include[1] == '"' or header.startswith((*MAY_INCLUDE, *UNRESTRICTED)):
        allowed = header.startswith((folder, *MAY_INCLUDE[folder])) and ".." not in header
    else:
        allowed = all(
            folder in users for names, users in LIBRARY_USERS.items() if header.startswith(names)
        )
    if not allowed:
        yield f"{folder} may not include {header}"


def file_faults(path: str) -> Iterator[str]:
    if path.startswith(UNRESTRICTED):
        return
    folder = next((name for name in MAY_INCLUDE if path.startswith(name)), None)
    if folder is None:
        yield f"{path}: its folder has no entry in MAY_INCLUDE"
        return
    code = COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), Path(path).read_text())
    for number, line in enumerate(code.splitlines(), 1):
        for fault in line_faults(folder, line):
            yield f"{path}:{number}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in file_faults(path)) or None)
