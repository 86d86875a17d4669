"""`python -m MODULE ...` for a peer, in a process that is tuned as `tune_process` tunes ours.

quality_peer.py [--no-inner-dropout] MODULE ...
"""

import gc
import runpy
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch


def after_init(kind: Any, change: Callable[[Any], None]) -> None:
    init = kind.__init__

    def changed(self: Any, *arguments: Any, **options: Any) -> None:
        init(self, *arguments, **options)
        change(self)

    kind.__init__ = changed


def drop_inner_dropout(module: str) -> None:
    """Torch's dropout is slow on a CPU. The paper has none here, and no setting says so."""
    if module.startswith("eole"):
        from eole.modules.transformer_mlp import MLP

        after_init(MLP, lambda mlp: setattr(mlp.dropout_1, "p", 0.0))
    else:
        from joeynmt.transformer_layers import MultiHeadedAttention, PositionwiseFeedForward

        after_init(PositionwiseFeedForward, lambda layer: setattr(layer.pwff_layer[2], "p", 0.0))
        after_init(MultiHeadedAttention, lambda attention: setattr(attention.dropout, "p", 0.0))


def keep_query_key_norm() -> None:
    """Eole trains with these norms in cross-attention, but leaves them out once it has a cache."""
    from eole.modules.multi_headed_attn import ContextMHA

    from_cache = ContextMHA._prepare_inputs_w_cache

    def normalised(self: Any, *inputs: Any) -> tuple[Any, Any, Any]:
        key, value, query = from_cache(self, *inputs)
        if hasattr(self, "k_norm"):
            key = self.k_norm(key)
        if hasattr(self, "q_norm"):
            query = self.q_norm(query)
        return key, value, query

    ContextMHA._prepare_inputs_w_cache = normalised


def mend_warm_up() -> None:
    """JoeyNMT's one schedule with a warm-up and a full decay gets neither its optimizer nor its
    settings. Here it falls from `learning_rate` to `decrease_factor` times that at the last step.
    """
    from joeynmt import builders

    build, schedule = builders.build_scheduler, builders.WarmupExponentialDecayScheduler

    def mended(cfg: Any, optimizer: Any, **options: Any) -> Any:
        builders.WarmupExponentialDecayScheduler = partial(schedule, optimizer)
        if cfg["scheduling"] == "warmupexponentialdecay":
            cfg["learning_rate_peak"] = cfg["learning_rate"]
            cfg["learning_rate_decay"] = cfg["decrease_factor"]
            cfg["learning_rate_decay_length"] = cfg["max_updates"] - cfg["learning_rate_warmup"]
        return build(cfg, optimizer, **options)

    builders.build_scheduler = mended


if __name__ == "__main__":  # A data loader's workers import this file too.
    gc.freeze()
    torch.set_flush_denormal(True)
    del sys.argv[0]
    if sys.argv[0] == "--no-inner-dropout":
        del sys.argv[0]
        drop_inner_dropout(sys.argv[0])
    if sys.argv[:2] == ["eole.bin.main", "predict"]:
        keep_query_key_norm()
    if sys.argv[:2] == ["joeynmt", "train"]:
        mend_warm_up()
    runpy.run_module(sys.argv[0], run_name="__main__")
