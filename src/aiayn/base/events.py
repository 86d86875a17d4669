"""What a stage tells `aiayn repro` while it runs.

Events are JSON Lines in a folder that a variable names, so they also arrive from another machine.
Each process has a file of its own: on a network file system, appends to one file can get mixed.
"""

import json
import os
import platform
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

EVENTS_FOLDER = "AIAYN_EVENTS"


@dataclass(frozen=True)
class Message:
    level: Literal["notice", "warning", "error"]
    text: str

    def __str__(self) -> str:
        return self.text if self.level == "notice" else f"{self.level}: {self.text}"


@dataclass(frozen=True)
class Status:
    text: str
    share: float  # of the work that is done, or 0 if that is unknown
    resumed: float  # the share that was done before this process started


Event = Message | Status
_TYPES: dict[str, type[Event]] = {"Message": Message, "Status": Status}


def emit(event: Event) -> None:
    """Outside `aiayn repro` nobody listens, and this does nothing."""
    folder = os.environ.get(EVENTS_FOLDER)
    if not folder:
        return
    path = Path(folder, f"{platform.node()}-{os.getpid()}.jsonl")
    line = json.dumps({"type": type(event).__name__, **asdict(event)})
    # A full disk must not hide the error that is being told.
    with suppress(OSError), path.open("a", encoding="ascii") as file:
        file.write(f"{line}\n")


class EventReader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._offsets: dict[Path, int] = {}

    def new_events(self) -> list[Event]:
        """Those since the last call. A line that is still being written waits for the next."""
        events = []
        for path in sorted(self.folder.glob("*.jsonl")):
            for line in self._new_lines(path):
                with suppress(ValueError):  # A full disk cut it short.
                    fields = json.loads(line)
                    events.append(_TYPES[fields.pop("type")](**fields))
        return events

    def _new_lines(self, path: Path) -> list[bytes]:
        offset = self._offsets.get(path, 0)
        with path.open("rb") as file:
            file.seek(offset)
            content = file.read()
        whole = content[: content.rfind(b"\n") + 1]
        self._offsets[path] = offset + len(whole)
        return whole.splitlines()
