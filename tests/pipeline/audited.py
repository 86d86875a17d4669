"""Runs a stage script, and prints the files that it read."""

import json
import runpy
import sys
from pathlib import Path

# What these read cannot change a result: MLflow's logging, the checks for edits, the guard on
# users' files, and the search for a run whose weights would be the same.
EXEMPT = (
    "/aiayn/tracking/",
    "/pipeline/outputs.py",
    "/pipeline/stage.py",
    "/base/digests.py",
    "/training/resuming.py",
    "/pipeline/twins.py",
)
read = set()


def audit(event, arguments):
    if event == "open" and isinstance(arguments[0], str | Path) and "r" in (arguments[1] or ""):
        frame = sys._getframe()
        while frame:
            if any(part in frame.f_code.co_filename for part in EXEMPT):
                return
            frame = frame.f_back
        read.add(str(Path(arguments[0]).absolute()))


sys.argv, sys.path[0] = sys.argv[1:], "stages"
sys.addaudithook(audit)
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    print(json.dumps(sorted(read)))
