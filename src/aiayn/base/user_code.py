"""A user's Python files: which neighbours they import, running them, and explaining their errors.

They run from the bytes that were hashed, and never from disk. So a result is always of the code
that its digest stands for, and two models with different files of one name can be open at once.
"""

import ast
import builtins
import hashlib
import linecache
import posixpath
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source
from types import ModuleType
from typing import Any, Self

from aiayn.base.errors import SettingError, UserError, hint
from aiayn.base.files import locate
from aiayn.base.settings import OwnName

_PACKAGE = "aiayn_user_code_"  # With a hash, it is the package that a folder's files are run in.


@dataclass(frozen=True)
class UserCode:
    """The files that a run names, and their neighbours, by their paths as params.yaml has them."""

    files: dict[str, bytes] = field(default_factory=dict)
    # A result is to be filed under these files' digest, so they may not bring in others.
    is_closed: bool = field(default=False, compare=False)

    def __hash__(self) -> int:
        return hash(frozenset(self.files.items()))

    @classmethod
    def read(cls, *files: str) -> Self:
        found: dict[str, bytes] = {}
        for file in files:
            locate(file)  # Only a neighbour may be absent, and then it is an installed package.
            found |= _with_neighbours(file, _read_if_present)
        return cls(found, is_closed=True)

    def part(self, file: str) -> Self:
        """This file, first, and all that it imports."""
        return type(self)(_with_neighbours(file, self.files.get))

    def module(self, file: str) -> ModuleType:
        """Each file is run once, so that the files of a run know each other's classes."""
        folder, name = posixpath.split(file)
        content = repr((folder, sorted(self.files.items()))).encode()
        package = _PACKAGE + hashlib.sha256(content).hexdigest()[:16]
        if package not in sys.modules:
            sys.meta_path.insert(0, _Importer(package, folder, self))
        return import_module(f"{package}.{_dotted(name)}")

    def function(self, key: str, own: OwnName) -> Callable[..., Any]:
        """What the setting `key` names. Its errors are explained."""
        with explained_errors(key, own):
            defined = vars(self.module(own.file))
        if not callable(defined.get(own.name)):
            names = [name for name, value in defined.items() if callable(value)]
            cure = hint(own.name, names) if names else "It has none at all."
            raise SettingError(
                key, f"names {own.name}, but {own.file} has no such function. {cure}"
            )
        return explained_errors(key, own)(defined[own.name])


NO_CODE = UserCode()


@contextmanager
def explained_errors(key: str, own: OwnName | None) -> Iterator[None]:
    """An error in the user's code that `key` names becomes one message, with its line.

    So does `sys.exit(0)`, which would pass for the success of whatever was running it.
    """
    try:
        yield
    except (Exception, SystemExit) as error:
        is_ours = isinstance(error, UserError) or type(error).__name__ == "OutOfMemoryError"
        if not own or is_ours:
            raise
        raise failure(key, own, error) from error


def failure(key: str, own: OwnName, error: BaseException) -> SettingError:
    where = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").startswith(_PACKAGE):
            file = frame.f_code.co_filename
            where = f" at line {line}" if file == own.file else f" at line {line} of {file}"
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        cause = f"it calls exit({error.code!r}). Remove that call, or raise an exception."
    return SettingError(key, f"is {own}, which fails{where}: {cause}")


def _read_if_present(file: str) -> bytes | None:
    try:
        return locate(file).read_bytes()
    except UserError:
        return None


def _with_neighbours(file: str, read: Callable[[str], bytes | None]) -> dict[str, bytes]:
    """The modules that a script would find in its own folder, and those that they import."""
    folder = posixpath.dirname(file)
    found: dict[str, bytes] = {}
    waiting = [file]
    while waiting:
        path = waiting.pop()
        content = None if path in found else read(path)
        if content is None:
            continue
        found[path] = content
        for parts in _imports(content, path.removeprefix(folder).lstrip("/")):
            for length in range(1, len(parts) + 1):
                stem = posixpath.join(folder, *parts[:length])
                waiting += [f"{stem}.py", f"{stem}/__init__.py"]
    return found


@cache
def _imports(source: bytes, relative_path: str) -> list[list[str]]:
    """The parts of each dotted name that may be a module, wherever in the file it is imported."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # Hashing or running the file says where.
        return []
    found = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found += [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = relative_path.split("/")[: -node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            found += [[*package, *module, alias.name] for alias in node.names]
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            names = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
            found += [[*relative_path.split("/")[:-1], str(name)] for name in names]
    return [parts for parts in found if parts[0] != "aiayn"]


def _dotted(relative_path: str) -> str:
    stem = relative_path.removesuffix(".py").removesuffix("/__init__")
    return stem.replace(".", "-").replace("/", ".")


class _Importer:
    """Finds and runs one folder's files as the modules of `package`."""

    def __init__(self, package: str, folder: str, code: UserCode) -> None:
        self._package = package
        self._code = code
        self._search_path = list(sys.path)
        start = posixpath.join(folder, "")
        within = (path for path in code.files if path.startswith(start))
        self._paths = {f"{package}.{_dotted(path.removeprefix(start))}": path for path in within}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        has_modules = any(other.startswith(f"{name}.") for other in self._paths)
        if name not in self._paths and not has_modules:
            return None
        is_package = has_modules or self._paths[name].endswith("/__init__.py")
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's usual kind."""

    def exec_module(self, module: ModuleType) -> None:
        path = self._paths.get(module.__name__)
        if not path:  # A folder without `__init__.py`.
            return
        source = self._code.files[path]
        module.__file__ = path
        linecache.cache[path] = len(source), None, decode_source(source).splitlines(True), path
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(compile(source, path, "exec"), vars(module))

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """The `import` statement in these files, for which a neighbour comes first."""
        top = f"{self._package}.{name.partition('.')[0]}"
        importer = globals or {}
        # lion.py may wrap an installed package `lion`.
        is_itself = importer.get("__name__") == top and "__path__" not in importer
        if level or is_itself or not self.find_spec(top):
            if self._code.is_closed and not level:
                self._require_installed(name.partition(".")[0])
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[top]

    def _require_installed(self, name: str) -> None:
        """Some libraries add folders of their own, which are installed too."""
        new = (folder for folder in sys.path if folder not in self._search_path)
        added = [folder for folder in new if not str(folder).startswith(sys.prefix)]
        spec = PathFinder.find_spec(name, added) if name != "aiayn" else None
        if spec and spec.origin:  # A bare folder of that name is no module.
            sys.path[:] = self._search_path
            raise ImportError(
                f"{name} is found only through a change to sys.path, so an edit to it would go "
                "unnoticed. Import it from this file's folder, as in `from vendor.repo import "
                f"{name}`, or install it."
            )
