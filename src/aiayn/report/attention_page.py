"""Attention maps as one web page that needs no other file."""

import json
from pathlib import Path

from aiayn.report.attention_maps import AttentionMaps

TEMPLATE = Path(__file__).with_name("attention.html")


def attention_page(maps: AttentionMaps) -> bytes:
    uses = [
        vars(use) | {"weights": (use.weights * 1000).round().astype(int).tolist()}
        for use in maps.uses
    ]
    data = json.dumps(vars(maps) | {"uses": uses}, separators=(",", ":"))
    # With no "<" in it, no sentence can end the script element.
    return TEMPLATE.read_text("utf-8").replace("{{data}}", data.replace("<", r"\u003c")).encode()
