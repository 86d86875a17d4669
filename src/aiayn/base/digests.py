"""Making DVC notice the edits that matter: to a stage's code, and to the files of params.yaml.

A digest is a hash of code that comments, docstrings and formatting leave alone. `configure` writes
them for each stage script, and the stages depend on those files and not on the source. They are
also part of the key under which a training resumes.
"""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from aiayn.base import paths
from aiayn.base.errors import UserError
from aiayn.base.files import file_sha256, locate, read_json, visible, write_json, write_text
from aiayn.base.origin import PACKAGE

# These cannot change a result. They are left out, with whatever only they import.
INERT = (
    "tracking/",
    "base/digests.py",
    "base/errors.py",
    "base/events.py",
    "base/origin.py",
    "base/progress.py",
    "base/resources.py",
    "experiment/code.py",
    "results/dev_sample.py",  # It counts only for the runs whose patience follows it.
    "runner/",
)
_DATA_SUFFIXES = (".yaml", ".csv", ".html", ".bib")

Digests = dict[str, str]  # by the file's path in the project

_WATCH_NOTE = "# Links to the files that params.yaml names, so that DVC notices when they change.\n"


class _Module(NamedTuple):
    digest: str
    imports: list[str]  # dotted names within the package, of modules or of what they define
    data: list[str]  # names that it may open beside itself


_OWN_SOURCE = Path(__file__).read_bytes()
_used: dict[str, _Module] = {}  # by the hash of a file's bytes, and of this module's


def code_digests(script: Path, package: Path = PACKAGE, more: Sequence[str] = ()) -> Digests:
    """Of a script, all modules of the package that it may import, and their data files.

    `more` has the modules that it imports by a computed name.
    """

    def named(files: Iterable[Path]) -> list[tuple[str, Path]]:
        return [(f"src/aiayn/{file.relative_to(package).as_posix()}", file) for file in files]

    found: Digests = {}
    waiting = [(f"stages/{script.name}", script)]
    waiting += named(file for dotted in more for file in _modules_along(dotted, package))
    followed: set[str] = set()
    while waiting:
        name, path = waiting.pop()
        if name in found or name.removeprefix("src/aiayn/").startswith(INERT):
            continue
        module = _read(path.read_bytes(), path)
        found[name] = module.digest
        fresh = set(module.imports) - followed
        followed |= fresh
        files = [file for dotted in fresh for file in _modules_along(dotted, package)]
        files += [file for data in module.data for file in _data_files(path.parent, data)]
        waiting += named(files)
    return dict(sorted(found.items()))


def _modules_along(dotted: str, package: Path) -> Iterator[Path]:
    """Importing a.b.c runs the `__init__` of a and of b as well."""
    path = package
    for part in dotted.split(".")[1:]:
        path /= part
        yield from filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py")))


def _data_files(folder: Path, name: str) -> list[Path]:
    path = folder / name
    files = visible(path.iterdir()) if path.is_dir() else [path]
    return [file for file in files if file.suffix in _DATA_SUFFIXES and file.is_file()]


def source_digest(content: bytes, path: Path) -> str:
    """Of one file, without what it imports."""
    return _read(content, path).digest


def make_configure_stale() -> None:
    """DVC runs a stage again if one of its outputs has changed."""
    paths.SEEN.unlink(missing_ok=True)


def _read(content: bytes, path: Path) -> _Module:
    key = hashlib.sha256(_OWN_SOURCE + content).hexdigest()
    if key not in _earlier():
        try:
            _earlier()[key] = _parse(content) if path.suffix == ".py" else _of_data(content, path)
        except SyntaxError as error:
            problem = f"line {error.lineno or 1} is not valid Python: {error.msg}"
            raise UserError(f"{path}, {problem}.") from None
    _used[key] = _Module(*_earlier()[key])
    return _used[key]


@cache
def _earlier() -> dict[str, Any]:
    with suppress(UserError):
        return read_json(paths.PARSED)
    return {}


def save_parsed() -> None:
    """Spare later processes the parsing, which would cost every stage a quarter of a second."""
    write_json(paths.PARSED, _used)


def _of_data(content: bytes, path: Path) -> _Module:
    meaning = yaml.safe_load(content) if path.suffix == ".yaml" else content.splitlines()
    return _Module(_hash(meaning), [], [])


def _parse(source: bytes) -> _Module:
    tree = ast.parse(source)
    imports, strings = [], []
    finds_itself = False
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                imports += [alias.name for alias in names]
            case ast.ImportFrom(str(module), names):
                imports += [f"{module}.{alias.name}" for alias in names]
            case ast.Constant(str(text)) if text.replace(".", "_", 1).isidentifier():
                strings.append(text)
            case ast.Name("__file__"):
                finds_itself = True
    ours = [name for name in imports if name.startswith("aiayn.")]
    return _Module(_hash(_meaning(tree)), ours, strings if finds_itself else [])


def _meaning(node: object) -> object:
    """The syntax tree as plain lists. `ast.dump` would differ between versions of Python."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, list):
        return [_meaning(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.JoinedStr):  # Some versions put empty strings between its parts.
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    match node:
        case ast.AnnAssign(value=ast.Call(func=ast.Name("setting"), args=[default, *_])):
            fields["value"] = default  # The rest is its comment; see base/settings.py.
    # Later versions add fields, which code that runs under all of them leaves empty.
    meanings = {name: _meaning(value) for name, value in fields.items()}
    return [type(node).__name__, {k: v for k, v in meanings.items() if v not in (None, [])}]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:32]


def require_unchanged(hashes: dict[str, str]) -> None:
    for name, sha256 in hashes.items():
        if file_sha256(locate(name)) != sha256:
            make_configure_stale()
            raise UserError(f"{name} has changed since `configure` ran. Run `dvc repro` again.")


def watch(names: Iterable[str]) -> None:
    """A stage's `deps` cannot come from a list. But DVC follows links when it hashes an output,
    so an edit to any of these files makes `configure` stale, which passes their hashes on.
    """
    write_text(paths.WATCHED / ".gitignore", f"{_WATCH_NOTE}/*\n!/.gitignore\n!/held-out/\n")
    for link in paths.WATCHED.glob("[0-9]*"):
        link.unlink()
    for number, name in enumerate(sorted(set(names))):
        path = locate(name)
        link = paths.WATCHED / f"{number}-{path.name[-50:]}"
        link.symlink_to(path if path.is_absolute() else ".." / path)
