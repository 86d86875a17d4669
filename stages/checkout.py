"""Imported first by every stage, so that it runs this checkout's code.

`dvc exp run --temp` and `--queue` work in a copy, where an editable install would still lead back
to the original. In a folder from `aiayn init`, src/aiayn is a link to the installed package.
"""

import atexit
import gc
import importlib.util
import sys
from pathlib import Path

sys.path.insert(0, str(Path(sys.argv[0]).absolute().parents[1] / "src"))

# Torch and MLflow make millions of lasting objects; searching them for garbage costs seconds.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

if not all(map(importlib.util.find_spec, ("torch", "sentencepiece"))):
    print(
        f"error: {sys.executable} lacks the project's libraries. Activate the venv that has "
        "them: in a checkout, `make install; source .venv/bin/activate`.",
        file=sys.stderr,
    )
    sys.exit(2)
