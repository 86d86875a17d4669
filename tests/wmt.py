"""WMT14's archives at a small size: their real layout, around real newstest and bitext."""

import gzip
import hashlib
import io
import re
import tarfile
import zipfile
from itertools import islice

import yaml

from project import ROOT

TRAINING_LINES = 100
CATALOGUE = "src/aiayn/corpus/datasets/wmt14.yaml"
_STEMS = {
    "training-parallel-europarl-v7.tgz": [
        "training/europarl-v7.de-en",
        "training/europarl-v7.fr-en",
    ],
    "training-parallel-commoncrawl.tgz": ["commoncrawl.de-en", "commoncrawl.fr-en"],
    "training-parallel-nc-v9.tgz": [
        f"training/news-commentary-v9.{code}-en" for code in ("de", "fr")
    ],
    "training-parallel-un.tgz": ["un/undoc.2000.fr-en"],
    "training-giga-fren.tar": ["giga-fren.release2.fixed"],
}


def members_by_archive(data):
    """Also the training text that went in, as lines by language for each pair."""
    archives, text = {}, {code: {"en": [], code: []} for code in ("de", "fr")}
    for name, stems in _STEMS.items():
        members = archives[name] = {"../x": b"outside"}
        for stem in stems:
            code = "de" if "de-en" in stem else "fr"
            for language, so_far in text[code].items():
                with (data / f"bitext/newstest2009.{language}").open("rb") as file:
                    lines = list(islice(file, len(so_far), len(so_far) + TRAINING_LINES))
                if language == "en":
                    lines[5] = lines[5].replace(b" ", b"\r", 1)  # As News Commentary has.
                    lines[9] = b"\n"
                so_far += lines
                if "giga" in stem:
                    members[f"{stem}.{language}.gz"] = gzip.compress(b"".join(lines))
                else:
                    members[f"{stem}.{language}"] = b"".join(lines)
    for name, folder, pattern in (
        ("dev", "newstest", "*2013*"),
        ("test-full", "newstest/sgm", "*"),
    ):
        files = (data / folder).glob(pattern)
        archives[f"{name}.tgz"] = {f"{name}/{path.name}": path.read_bytes() for path in files}
    return archives, text


def packed(name, members):
    buffer = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in members.items():
                archive.writestr(member, content)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for member, content in members.items():
            (entry := tarfile.TarInfo(member)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), 1) if name.endswith(".tgz") else buffer.getvalue()


def publish(archives, site):
    """Serve the archives. Return the real catalogue, with every address turned to `site`."""
    text = re.sub("https?://", f"{site.url}/", (ROOT / CATALOGUE).read_text())
    catalogue = yaml.safe_load(text)
    for part in catalogue["parts"]:
        if part["split"] == "train":
            part["lines"] = TRAINING_LINES
    for name, entry in catalogue["files"].items():
        copies = [(entry, entry["addresses"][-1])]  # The first address answers 404.
        if repacked := entry.get("repacked"):
            copies.append((repacked, repacked["url"]))
        for record, url in copies:
            content = site.files[url.removeprefix(site.url)] = packed(url, archives[name])
            record.update(size=len(content), sha256=hashlib.sha256(content).hexdigest())
    return yaml.safe_dump(catalogue)
