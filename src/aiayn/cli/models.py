"""The commands that use a trained model."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from aiayn.base.errors import UserError
from aiayn.base.progress import say
from aiayn.cli.arguments import (
    Arguments,
    Commands,
    add,
    add_encoding,
    as_options,
    positive,
    print_json,
    slow_imports,
)

if TYPE_CHECKING:
    from aiayn.corpus.encodings import Charset
    from aiayn.decoding.ensemble import Ensemble


def add_commands(commands: Commands) -> None:
    own = "default: the model's own"

    def with_model(command: Callable[[Arguments], None]) -> argparse.ArgumentParser:
        parser = add(commands, command)
        text = "a folder such as work/models/base-en-de, or a run's name for its latest checkpoint"
        parser.add_argument("model", type=Path, help=text)
        if command is not export:
            text = "run the model folder's architecture.py, if it has one"
            parser.add_argument("--trust-code", action="store_true", help=text)
        return parser

    parser = with_model(translate)
    parser.add_argument("more", nargs="*", default=[], metavar="FILE", help="default: stdin")
    parser.add_argument("--beam-size", type=int, help=own)
    parser.add_argument("--alpha", type=float, help=f"the length penalty ({own})")
    parser.add_argument(
        "--extra-length",
        type=int,
        help=f"subword tokens that an output may have beyond its expected length ({own})",
    )
    parser.add_argument(
        "--n-best", type=positive, metavar="N", help="print the N best with scores, as JSON Lines"
    )
    parser.add_argument(
        "--split-sentences",
        action=argparse.BooleanOptionalAction,
        help="translate each sentence of a line apart (default: if the model learnt single ones)",
    )
    parser.add_argument(
        "--int8", action="store_true", help="multiply in 8 bits on the CPU: faster, and less exact"
    )
    _add_text_options(parser)

    parser = with_model(likelihood)
    parser.add_argument("source", help="a file, or - for stdin")
    parser.add_argument("target", help="a file with as many lines")
    parser.add_argument("--json", action="store_true", help="print JSON Lines, with token counts")
    _add_text_options(parser)

    parser = with_model(attention)
    parser.add_argument("sentence")
    parser.add_argument("-o", "--output", type=Path, required=True, help=".html, .svg or .png")
    parser.add_argument("--translation", help=own)
    parser.add_argument("--layer", type=positive, help="in an image, only this one")
    parser.add_argument("--head", type=positive, help="in an image, only this one")

    parser = with_model(export)
    parser.add_argument("--format", required=True, choices=["ctranslate2", "transformers"])
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new or empty folder")
    parser.add_argument("--int8", action="store_true", help="for CTranslate2: 8-bit weights")


def _add_text_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ensemble",
        type=Path,
        action="append",
        default=[],
        metavar="MODEL",
        help="a further model with the same vocabulary; may be repeated",
    )
    add_encoding(parser)


def _load(arguments: Arguments, int8: bool = False) -> tuple["Ensemble", "Charset"]:
    with slow_imports():
        from aiayn.corpus.encodings import Charset
        from aiayn.decoding.ensemble import Ensemble
        from aiayn.models.devices import tune_process

    tune_process()
    folders = [arguments.model, *arguments.ensemble]
    ensemble = Ensemble.load(folders, trust_code=arguments.trust_code, int8=int8)
    with as_options():
        return ensemble, Charset(ensemble.languages, arguments.encoding)


def translate(arguments: Arguments) -> None:
    """Translate stdin or files to stdout, one line out for each line in."""
    from aiayn.corpus.lines import chunks, chunks_on_arrival, raw_lines
    from aiayn.corpus.streams import is_regular, named

    sources = [named(name) for name in arguments.more or ["-"]]
    ensemble, charset = _load(arguments, arguments.int8)

    from aiayn.decoding.translator import DocumentTranslator

    with as_options():
        translator = DocumentTranslator(
            ensemble,
            arguments.n_best or 1,
            arguments.beam_size,
            arguments.alpha,
            arguments.extra_length,
            arguments.split_sentences,
        )
        for source in sources:
            lines = raw_lines(source, charset.of_side(0))
            text = chunks(lines) if is_regular(source) else chunks_on_arrival(lines)
            for chunk in translator.stream(text, source):
                for found in chunk:
                    if arguments.n_best:
                        print_json({"translations": [asdict(translation) for translation in found]})
                    else:
                        print(found[0].text)
                sys.stdout.flush()


def likelihood(arguments: Arguments) -> None:
    """Print the natural log-probability of each target line, given its source line."""
    from aiayn.corpus.lines import read_pairs
    from aiayn.corpus.streams import named

    if arguments.source == arguments.target == "-":
        raise UserError("Only one of the source and the target can be stdin.")
    files = named(arguments.source), named(arguments.target)
    ensemble, charset = _load(arguments)

    from aiayn.decoding.ensemble import likelihoods

    for found in likelihoods(ensemble, read_pairs(*files, charset)):
        if arguments.json:
            print_json(asdict(found))
        else:
            print(f"{found.log_probability:.6f}")


def attention(arguments: Arguments) -> None:
    """Show the three uses of attention on one sentence, as a web page or an image."""
    output = arguments.output
    chosen = arguments.layer, arguments.head
    kind = output.suffix.lower().lstrip(".")
    if kind not in ("html", "svg", "png"):
        raise UserError(f"{output} must end in .html, .svg or .png.")
    if kind == "html" and any(chosen):
        raise UserError("--layer and --head are for images. On the page, the reader picks them.")

    from aiayn.base.files import write_bytes
    from aiayn.decoding.ensemble import Ensemble
    from aiayn.report.attention import attention_image, attention_maps, attention_page

    ensemble = Ensemble.load([arguments.model], trust_code=arguments.trust_code)
    maps = attention_maps(ensemble, arguments.sentence, arguments.translation)
    with as_options():
        content = attention_page(maps) if kind == "html" else attention_image(maps, kind, *chosen)
    write_bytes(output, content)
    say(f"{output} shows: {maps.translation}")


def export(arguments: Arguments) -> None:
    """Write a model for CTranslate2 or for transformers."""
    if arguments.int8 and arguments.format != "ctranslate2":
        raise UserError("--int8 is for --format ctranslate2.")

    from aiayn.export.folder import export_model

    export_model(arguments.model, arguments.format, arguments.output, arguments.int8)
    say(f"{arguments.output} is written. Its beam search is not the paper's, so output can differ.")
