"""From settings to a model: one of ours, or the class in a user's own file."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import partial, update_wrapper
from importlib import import_module
from typing import Any, cast

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from aiayn.base.errors import SettingError, hint
from aiayn.base.settings import OwnName
from aiayn.base.user_code import NO_CODE, UserCode, explained_errors, failure
from aiayn.models.protocol import Seq2Seq, device_of
from aiayn.models.settings import BASELINES, ModelSettings
from aiayn.models.transformer import Transformer
from aiayn.models.variants import LearnedPositions

_ENTRY_POINTS = ("forward", "logits", "start", "encode", "decode")  # all that the package calls


def build_model(settings: ModelSettings, vocab_size: int, code: UserCode = NO_CODE) -> Seq2Seq:
    """`code` has the file of a user's model, which is run. The model is plain: see `accelerate`."""
    if settings.architecture in BASELINES:
        # By a computed name, so that its code counts only for the runs that use it.
        module = import_module(f"aiayn.models.{settings.architecture}")
        return getattr(module, settings.architecture.title())(settings, vocab_size)
    own = settings.own_class
    if not own:
        return Transformer(settings, vocab_size)
    file, name = own
    with explained_errors("architecture", own):
        defined = vars(code.module(file))
        classes = [key for key, value in defined.items() if _is_module_class(value)]
        if name not in classes:
            cure = hint(name, classes) if classes else "It has none at all."
            problem = f"names {name}, but {file} has no such subclass of nn.Module. {cure}"
            raise SettingError("architecture", problem)
        model = defined[name](deepcopy(settings), vocab_size)  # It may change its options.
    model.settings = deepcopy(settings)
    for optional in ("logits", "start"):
        if not hasattr(model, optional):
            setattr(model, optional, partial(getattr(Seq2Seq, optional), model))
    for entry in _ENTRY_POINTS:
        method = getattr(model, entry, None)
        if inspect.ismethod(method):
            setattr(model, entry, update_wrapper(partial(_without_exit, own, method), method))
    return cast(Seq2Seq, model)


def build_shell(settings: ModelSettings, vocab_size: int, code: UserCode = NO_CODE) -> Seq2Seq:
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


@torch.no_grad()
def scale_matrices(model: Seq2Seq, factor: float) -> None:
    """Learned positions keep the scale of the sinusoids, with which they are compared."""
    tables = {module.table for module in model.modules() if isinstance(module, LearnedPositions)}
    for parameter in model.parameters():
        if parameter.ndim > 1 and parameter.requires_grad and parameter not in tables:
            parameter.mul_(factor)


def rebuilt(model: Seq2Seq, vocab_size: int, code: UserCode) -> Seq2Seq:
    """A plain model with a copy of these weights. `deepcopy` fails on some that users write."""
    with torch.random.fork_rng(devices=[]):
        copy = build_model(model.settings, vocab_size, code)
    copy.load_state_dict(model.state_dict())
    return copy.to(device_of(model))


class _Unfilled(TorchFunctionMode):
    """Skips random starting values: on the meta device, torch imports its compiler for them."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(func, "__module__", None) == "torch.nn.init":
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


def _without_exit(own: OwnName, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`sys.exit(0)` in a user's model would pass for the success of whatever was running it."""
    try:
        return method(*args, **kwargs)
    except SystemExit as error:
        raise failure("architecture", own, error) from error


def _is_module_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, nn.Module)
