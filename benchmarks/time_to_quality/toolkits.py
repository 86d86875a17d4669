"""For each toolkit, the files and the commands that train a trial and translate the dev set.

All paths are relative to the training's own folder, in which the commands run. The peers read
and write each subword token as its number, so that none can treat a character in its own way.
"""

import json
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from contest import SYSTEMS

from aiayn.base.errors import SettingError
from aiayn.base.files import write_json, write_text
from aiayn.corpus.lines import Pair
from aiayn.corpus.prepare import write_split
from aiayn.data.vocabulary import EOS
from aiayn.experiment.presets import preset_values
from aiayn.experiment.resolve import resolve
from aiayn.experiment.values import SECTIONS, keys_of
from time_to_quality.corpora import Text
from time_to_quality.trials import Training

Command = list[str]
Tokens = tuple[list[int], list[int]]  # of a source and its target

SOURCES = "dev.source"  # `translate` also gets it as its standard input,
OUTPUTS = "dev.output"  # and writes this file or else its standard output.
CHECKPOINTS = 25  # in a training whose last ones are averaged, as in our pipeline


@dataclass(frozen=True)
class Commands:
    train: list[Command]  # These are timed.
    translate: Command


def aiayn(training: Training, text: Text, folder: Path, python: str) -> Commands:
    """It gets plain text, and so pays for applying the subwords, which the peers do not."""
    trial = training.trial
    preset = preset_values("multi30k")
    params = {key: preset[key] for key in ("label", *SECTIONS)} | {"pairs": [trial.corpus.pair]}
    row = {"seed": training.seed, "precision": training.precision, "validate_every": trial.steps}
    for key, value in trial.settings.items():
        if key in keys_of("bpe"):
            params["bpe"][key] = value
        elif key != "train_pairs":
            row[key] = value
    params["ablations"] = {"trial": row}  # A row's recipe replaces the preset's rate and warm-up.
    try:
        resolve(params)
    except SettingError as error:  # A mistake in a setting is no result.
        raise SettingError(error.key.split(".")[-1], error.problem, str(training)) from None
    write_json(folder / "params.json", params)
    write_split(text.train, folder / "text", trial.corpus.pair, "train")
    write_split(text.validation, folder / "text", trial.corpus.pair, "dev")
    text.vocabulary.save(folder / "text")
    _write_lines(folder / SOURCES, [source for source, _ in text.dev])
    script = [sys.executable, str(SYSTEMS / "quality_aiayn.py")]
    return Commands([[*script, "train"]], [*script, "translate"])


def eole(training: Training, text: Text, folder: Path, python: str) -> Commands:
    _write_tokens(_training_tokens(training, text), text, folder)
    _write_lines(folder / "vocabulary", [f"{token}\t1" for token in _plain_tokens(text)])
    options = training.trial.options
    program = _peer(python, "eole.bin.main", options.pop("inner_dropout"))
    fixed = {
        "seed": training.seed,
        "src_vocab": "vocabulary",
        "src_vocab_size": len(text.vocabulary),
        "share_vocab": True,
        "data.corpus": {"path_src": "train.source", "path_tgt": "train.target"},
        "model.embeddings.word_vec_size": options["model.hidden_size"],
        "training.model_path": "model",
        "training.compute_dtype": training.precision,
        "training.train_steps": training.trial.steps,
        "training.save_checkpoint_steps": 0,  # The last step is always saved.
    }
    if training.precision == "fp32":
        fixed["training.use_amp"] = True  # It then casts nothing, and only picks torch's optimizer.
    config = _nested(options | fixed)
    predict = config.pop("predict") | {"model_path": "model", "src": SOURCES, "output": OUTPUTS}
    write_text(folder / "train.yaml", yaml.safe_dump(config))
    write_text(folder / "predict.yaml", yaml.safe_dump(predict))
    train = [*program, "train", "--config", "train.yaml"]
    return Commands([train], [*program, "predict", "--config", "predict.yaml"])


def sockeye(training: Training, text: Text, folder: Path, python: str) -> Commands:
    _write_tokens(_training_tokens(training, text), text, folder)
    symbols = ["<pad>", "<unk>", "<s>", "</s>", *_plain_tokens(text)]
    numbers = {symbol: number for number, symbol in enumerate(symbols)}
    write_text(folder / "vocabulary", json.dumps(numbers))
    options = _nested(training.trial.options)
    steps, averaged = training.trial.steps, options.pop("last_checkpoints")
    translate = {"models": "model", "use-cpu": True} | options.pop("translate")
    data = {
        "source": "train.source",
        "target": "train.target",
        "source-vocab": "vocabulary",
        "target-vocab": "vocabulary",
    }
    shared = {"shared-vocab": True, "seed": training.seed}
    shared["max-seq-len"] = training.trial.settings["max_length"]
    shared |= {key: options.pop(key) for key in list(options) if key.startswith("bucket-")}
    interval = max(steps // CHECKPOINTS, 1) if averaged > 1 else steps
    options |= shared | {
        "validation-source": "validation.source",
        "validation-target": "validation.target",
        "output": "model",
        "use-cpu": True,
        "max-updates": steps,
        "checkpoint-interval": interval,
    }
    trainer = _peer(python, "sockeye.train")
    if options.pop("dist") and training.threads > 1:
        # A process for each core, each with its share of the batch. That needs prepared data.
        prepare = _flags(data | shared | {"output": "prepared"})
        options["batch-size"] //= training.threads
        options |= {"dist": True, "prepared-data": "prepared"}
        launcher = [python, "-m", "torch.distributed.run", "--standalone", "--no-python"]
        launcher += ["--local-addr=127.0.0.1", f"--nproc-per-node={training.threads}"]
        train = [
            [*_peer(python, "sockeye.prepare_data"), *prepare],
            [*launcher, "env", "OMP_NUM_THREADS=1", *trainer, *_flags(options)],
        ]
    else:
        train = [[*trainer, *_flags(data | options)]]
    if averaged > 1:
        last = len(range(0, steps, interval))
        files = [f"model/params.{number:05d}" for number in range(last, 0, -1)[:averaged]]
        train.append([*_peer(python, "sockeye.average"), *files, "--output", "model/params.best"])
    return Commands(train, [*_peer(python, "sockeye.translate"), *_flags(translate)])


def joeynmt(training: Training, text: Text, folder: Path, python: str) -> Commands:
    options = training.trial.options
    program = _peer(python, "joeynmt", options.pop("inner_dropout"))
    steps = training.trial.steps
    tokens = _training_tokens(training, text)
    batches = _batches_by_length(tokens, options["training.batch_size"], training.seed)
    _write_tokens([pair for batch in batches for pair in batch], text, folder)
    _write_lines(folder / "vocabulary", _plain_tokens(text))
    share = options.pop("last_rate_share")
    if options["training.scheduling"] == "warmupexponentialdecay":
        options["training.decrease_factor"] = share  # See systems/quality_peer.py.
    elif share:
        # Its exponential decay counts epochs, and takes its first step before the first one.
        factor = share ** (len(batches) / max(steps, len(batches)))
        options["training.decrease_factor"] = factor
        options["training.learning_rate"] /= factor
    options["model.*.embeddings.embedding_dim"] = options["model.*.hidden_size"]
    both = {key: options.pop(key) for key in list(options) if "*" in key}
    for stack in ("encoder", "decoder"):
        options = {key.replace("*", stack): value for key, value in both.items()} | options
    fixed = {
        "name": "trial",
        "model_dir": "model",
        "use_cuda": False,
        "random_seed": training.seed,
        "data.train": "train",
        "data.dev": "validation",
        "data.src": {"lang": "source", "level": "word", "voc_file": "vocabulary"},
        "data.trg": {"lang": "target", "level": "word", "voc_file": "vocabulary"},
        "training.updates": steps,
        "training.epochs": steps,
        "training.batch_type": "token",
        "training.shuffle": False,
        "training.validation_freq": 10**9,
        "testing.load_model": "model/latest.ckpt",
    }
    write_text(folder / "config.yaml", yaml.safe_dump(_nested(options | fixed)))
    train = [*program, "train", "config.yaml", "--skip-test"]
    return Commands([train], [*program, "translate", "config.yaml"])


TOOLKITS: dict[str, Callable[[Training, Text, Path, str], Commands]] = {
    toolkit.__name__: toolkit for toolkit in (aiayn, eole, sockeye, joeynmt)
}


def _batches_by_length(pairs: list[Tokens], batch_tokens: int, seed: int) -> list[list[Tokens]]:
    """JoeyNMT has no bucketing, so it reads a file whose order makes batches of like lengths."""
    batches: list[list[Tokens]] = []
    batch: list[Tokens] = []
    for pair in sorted(pairs, key=lambda pair: max(map(len, pair))):
        batch.append(pair)
        if len(batch) * (max(map(len, pair)) + 1) >= batch_tokens:  # where it ends a batch
            batches.append(batch)
            batch = []
    random.Random(seed).shuffle(batches)
    return [*batches, batch] if batch else batches


def _peer(python: str, module: str, inner_dropout: bool = True) -> Command:
    switch = [] if inner_dropout else ["--no-inner-dropout"]
    return [python, str(SYSTEMS / "quality_peer.py"), *switch, module]


def _encode(pairs: list[Pair], text: Text) -> list[Tokens]:
    sources, targets = (text.vocabulary.encode(side) for side in zip(*pairs, strict=True))
    return list(zip(sources, targets, strict=True))


def _training_tokens(training: Training, text: Text) -> list[Tokens]:
    longest = training.trial.settings["max_length"]
    return [pair for pair in _encode(text.train, text) if max(map(len, pair)) <= longest]


def _plain_tokens(text: Text) -> list[str]:
    """Each peer adds markers of its own."""
    return [str(token) for token in range(EOS + 1, len(text.vocabulary))]


def _write_tokens(train: list[Tokens], text: Text, folder: Path) -> None:
    splits = {"validation": _encode(text.validation, text), "dev": _encode(text.dev, text)}
    for split, pairs in (splits | {"train": train}).items():
        for place, side in enumerate(("source", "target")):
            lines = [" ".join(map(str, pair[place])) for pair in pairs]
            _write_lines(folder / f"{split}.{side}", lines)


def _write_lines(path: Path, lines: list[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))


def _nested(options: dict[str, Any]) -> dict[str, Any]:
    """From {"a.b": 1} to {"a": {"b": 1}}."""
    tree: dict[str, Any] = {}
    for key, value in options.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    return tree


def _flags(options: dict[str, Any]) -> Command:
    flags = []
    for name, value in options.items():
        if value is not False:
            flags += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    return flags
