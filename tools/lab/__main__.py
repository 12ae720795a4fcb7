"""What `tutti lab` runs, by path, so that the package must first be made importable."""

import os
import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    from lab.cli import main

    sys.exit(main())
