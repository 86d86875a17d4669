"""Appended to a project's stages/checkout.py, it lists in reads/ what each stage reads."""

import os
import sys
from pathlib import Path

# What these read cannot change a result: MLflow's logging, the checks for edits, the guard on
# users' files, and the search for a training whose weights would be the same.
EXEMPT_FILES = (
    "/aiayn/tracking/",
    "/runner/outputs.py",
    "/runner/stage.py",
    "/base/digests.py",
    "/training/resuming.py",
)
EXEMPT_FUNCTIONS = ("share_training",)
WORK = str(Path("work").absolute())

Path("reads").mkdir(exist_ok=True)
listing = os.open(f"reads/{os.environ['DVC_STAGE']}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def audit(event, arguments):
    if event != "open" or not isinstance(arguments[0], str | Path):
        return
    path = str(Path(arguments[0]).absolute())
    if not path.startswith(WORK) or "r" not in (arguments[1] or ""):
        return
    frame = sys._getframe()
    while frame:
        code = frame.f_code
        if code.co_name in EXEMPT_FUNCTIONS or any(f in code.co_filename for f in EXEMPT_FILES):
            return
        frame = frame.f_back
    os.write(listing, f"{path}\n".encode())


sys.addaudithook(audit)
