"""Where the outside data is. docs/internals/testing.md lists its parts."""

import os
from pathlib import Path

DATA = Path(os.environ.get("GRAFT_DATA", "../shared/data"))
