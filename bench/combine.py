"""The data plane's work on one core, against a bare loop of GMAC and XOR in the same run."""

import json
import subprocess
from typing import Any

from lab.system import program


def measure() -> dict[str, Any]:
    done = subprocess.run([program("bench-combine")], stdout=subprocess.PIPE, check=True)
    return dict(json.loads(done.stdout))
