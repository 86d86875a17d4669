"""A hint before plain `dvc repro` trains everything again for want of its cache."""

import os
import re
import time
from pathlib import Path

from aiayn.base import paths
from aiayn.base.progress import STATUS_FILE, warn

PAUSE_SECONDS = 10  # DVC deletes the first outputs as soon as this stage ends.


def warn_of_a_lost_cache() -> None:
    configs = (path.read_text() for path in Path(".dvc").glob("config*"))
    elsewhere = any(re.search(r"^\s*dir\s*=", config, re.MULTILINE) for config in configs)
    mended = STATUS_FILE in os.environ  # `aiayn repro` puts the outputs back by itself.
    lost = not Path(".dvc/cache/files").exists() and any(paths.MODELS.glob("*/*.safetensors"))
    if lost and not (elsewhere or mended):
        warn(
            "There are models in work/, but no .dvc/cache, so DVC will train them all again. "
            "To keep them, press Ctrl-C and run `aiayn repro`."
        )
        time.sleep(PAUSE_SECONDS)
