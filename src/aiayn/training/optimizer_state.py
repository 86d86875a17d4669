"""All that a user's optimizer remembers, of which its `state_dict` often holds only a part.

People keep counters and buffers in attributes, and wrap one optimizer in another. Torch's loading
also casts tensors to their parameter's type, and replaces the groups that a wrapper refers to.
So the attributes are saved beside the `state_dict`, and put back in place after it is loaded.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from torch.optim import Optimizer

Saved = tuple[str, Any]  # a kind, and its content; `checkpoints.write_state` can write it
_OPAQUE = "opaque"  # the kind of a function, say, which stays as the constructor made it


def attributes_of(optimizer: Optimizer, parameters: Sequence[Tensor]) -> Saved:
    numbers = {id(parameter): number for number, parameter in enumerate(parameters)}
    seen: set[int] = set()

    def saved(value: Any) -> Saved:
        if id(value) in numbers:
            return "parameter", numbers[id(value)]
        if isinstance(value, Tensor):
            return "cpu tensor" if value.is_cpu else "device tensor", value
        if isinstance(value, Optimizer) and id(value) not in seen:
            seen.add(id(value))
            return "optimizer", saved(vars(value))
        if isinstance(value, dict):
            return "dict", [(saved(key), saved(item)) for key, item in value.items()]
        if type(value) in (list, tuple):
            return type(value).__name__, [saved(item) for item in value]
        if value is None or type(value) in (bool, int, float, str):
            return "plain", value
        return _OPAQUE, None

    return saved(optimizer)


def load_with_attributes(
    optimizer: Optimizer, state: dict[str, Any], attributes: Saved, parameters: Sequence[Tensor]
) -> None:
    groups = [(one, one.param_groups) for one in _optimizers_in(optimizer)]
    optimizer.load_state_dict(state)
    for one, own in groups:
        if "param_groups" in vars(one):
            one.param_groups = own
    _restored(optimizer, attributes, parameters)


def _optimizers_in(optimizer: Optimizer) -> list[Optimizer]:
    """Itself, and those that it wraps."""
    found = [optimizer]
    for one in found:
        for value in vars(one).values():
            items = value.values() if isinstance(value, dict) else value
            inner = items if isinstance(value, dict | list | tuple) else [value]
            found += [item for item in inner if isinstance(item, Optimizer) and item not in found]
    return found


def _restored(present: Any, saved: Saved, parameters: Sequence[Tensor]) -> Any:
    """In place wherever it can be, as other objects may refer to `present`."""
    kind, content = saved
    match kind:
        case "plain":
            return content
        case "parameter":
            return parameters[content]
        case "cpu tensor" | "device tensor":
            fits = isinstance(present, Tensor) and present.shape == content.shape
            if fits and present.dtype == content.dtype:
                present.detach().copy_(content)
                return present
            return content if kind == "cpu tensor" else content.to(parameters[0].device)
        case "optimizer" if isinstance(present, Optimizer):
            _restored(vars(present), content, parameters)
        case "dict":
            present = present if isinstance(present, dict) else {}
            for saved_key, item in content:
                if _OPAQUE not in (saved_key[0], item[0]):
                    key = _restored(None, saved_key, parameters)
                    present[key] = _restored(present.get(key), item, parameters)
        case "list" | "tuple":
            fits = isinstance(present, list | tuple) and len(present) == len(content)
            olds = present if fits else [None] * len(content)
            items = [
                _restored(old, new, parameters) for old, new in zip(olds, content, strict=True)
            ]
            if kind == "tuple":
                return tuple(items)
            present = present if isinstance(present, list) else []
            present[:] = items
    return present
