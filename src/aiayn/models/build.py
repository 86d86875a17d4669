"""From settings to a model: one of ours, or the class in a user's own file."""

import hashlib
import inspect
import linecache
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, update_wrapper
from importlib import import_module
from importlib.util import decode_source
from types import ModuleType
from typing import Any, cast

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from aiayn.base.errors import SettingError, hint
from aiayn.models.protocol import Seq2Seq
from aiayn.models.settings import BASELINES, ModelSettings
from aiayn.models.transformer import Transformer

_ENTRY_POINTS = ("forward", "logits", "start", "encode", "decode")  # all that the package calls


def build_model(settings: ModelSettings, vocab_size: int, code: bytes | None = None) -> Seq2Seq:
    """`code` is the content of a user's file, and is run. The model is plain: see `accelerate`."""
    if settings.architecture in BASELINES:
        # By a computed name, so that its code counts only for the runs that use it.
        module = import_module(f"aiayn.models.{settings.architecture}")
        return getattr(module, settings.architecture.title())(settings, vocab_size)
    if not settings.own_class:
        return Transformer(settings, vocab_size)
    file, name = settings.own_class
    with explained_errors(settings):
        defined = vars(_run(code or b"", file))
        classes = [key for key, value in defined.items() if _is_module_class(value)]
        if name not in classes:
            cure = hint(name, classes) if classes else "It has none at all."
            problem = f"names {name}, but {file} has no such subclass of nn.Module. {cure}"
            raise SettingError("architecture", problem)
        model = defined[name](settings, vocab_size)
    model.settings = settings
    for optional in ("logits", "start"):
        if not hasattr(model, optional):
            setattr(model, optional, partial(getattr(Seq2Seq, optional), model))
    for entry in _ENTRY_POINTS:
        method = getattr(model, entry, None)
        if inspect.ismethod(method):
            setattr(model, entry, update_wrapper(partial(_without_exit, settings, method), method))
    return cast(Seq2Seq, model)


def build_shell(settings: ModelSettings, vocab_size: int, code: bytes | None = None) -> Seq2Seq:
    """A model on the meta device, whose tensors have shapes and take no memory."""
    try:
        with torch.device("meta"), _Unfilled():
            return build_model(settings, vocab_size, code)
    except SettingError:
        if not settings.own_class:
            raise
    # A user's constructor may read a tensor's values, which only a real one has.
    with torch.random.fork_rng(devices=[]):
        return build_model(settings, vocab_size, code)


class _Unfilled(TorchFunctionMode):
    """Skips random starting values: on the meta device, torch imports its compiler for them."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(func, "__module__", None) == "torch.nn.init":
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


@contextmanager
def explained_errors(settings: ModelSettings) -> Iterator[None]:
    """An error in a user's own model becomes one message, with the line in that file."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if not settings.own_class or isinstance(error, SettingError):
            raise
        raise _failure(settings, error) from error


def _without_exit(
    settings: ModelSettings, method: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """`sys.exit(0)` in a user's model would pass for the success of whatever was running it."""
    try:
        return method(*args, **kwargs)
    except SystemExit as error:
        raise _failure(settings, error) from error


def _failure(settings: ModelSettings, error: BaseException) -> SettingError:
    file = settings.architecture.rpartition(":")[0]
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    where = f" at line {lines[-1]}" if lines else ""
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        cause = f"it calls exit({error.code!r}). Remove that call, or raise an exception."
    return SettingError("architecture", f"is {settings.architecture}, which fails{where}: {cause}")


def _run(code: bytes, file: str) -> ModuleType:
    """Once for each content. Nothing is read from `file`, and no bytecode is left beside it."""
    name = f"aiayn_own_model_{hashlib.sha256(code).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        try:
            linecache.cache[file] = len(code), None, decode_source(code).splitlines(True), file
            exec(compile(code, file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _is_module_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, nn.Module)
