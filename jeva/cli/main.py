"""The `jeva` command. A verb's module defines `run`, or `app` when it has verbs of its own."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
import warnings
from collections import Counter
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand

from jeva.errors import EchoedError, JevaError
from jeva.packages import missing_packages
from jeva.terminal import discard_output, printable

VERBS = [
    "quickstart",
    "init",
    "label",
    "train",
    "export",
    "predict",
    "eval",
    "calibrate",
    "data",
    "recipes",
    "serve",
    "doctor",
]
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Command(TyperCommand):
    """Refuses a flag that takes one value and is given several. Left alone, the parser keeps the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        ctx.meta["order"] = [flag.name for flag in given]  # for a flag that belongs to the one before it
        for flag, count in Counter(given).items():
            if count > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                raise JevaError(f"{flag.opts[0]} is given {count} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Train, export and evaluate Jeva-style decision models.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for verb in VERBS:
        module = import_module(f"jeva.cli.{verb}")
        if hasattr(module, "app"):
            for command in module.app.registered_commands:
                command.cls = _Command
            app.add_typer(module.app, name=verb)
        else:
            app.command(verb, cls=_Command)(module.run)
    return app


def _collect_less() -> None:
    """Searching the lasting objects of torch and transformers for cycles would be a third of a short run."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        _collect_less()
    _show_only_our_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack the letters of a user's text
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    # The deepspeed launcher puts this flag before the verb. It also sets LOCAL_RANK, which we read.
    arguments = [argument for argument in arguments if not argument.startswith("--local_rank=")]
    try:
        _run(arguments)
    except JevaError as error:
        if not isinstance(error, EchoedError):
            print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)


def _run(arguments: list[str]) -> None:
    try:
        try:
            build_app()(arguments, prog_name="jeva", obj=arguments)
        finally:
            _flush_output()
    except ModuleNotFoundError as error:  # the install for ONNX exports leaves most libraries out
        raise missing_packages("This", [(error.name or "a library").partition(".")[0]]) from None
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise JevaError(f"Cannot write {error.filename or 'the output'}: {error.strerror}.") from None


def _flush_output() -> None:
    """Now, because a failure at exit would come as a traceback."""
    try:
        sys.stdout.flush()
    except OSError as error:
        discard_output()
        if not isinstance(error, BrokenPipeError):
            raise


class _StandardError(logging.Handler):
    """Prints log records as plain lines."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        # Looked up on each call, because a progress bar swaps the stream while it is drawn.
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def _show_only_our_messages() -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # accelerate imports DeepSpeed wherever it is installed, which greets a CPU with a warning on stdout.
    logging.getLogger("DeepSpeed").addFilter(lambda record: record.levelno >= logging.ERROR)
    warnings.filterwarnings("ignore", category=FutureWarning, module="torch.distributed")  # DeepSpeed's calls
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logger = logging.getLogger("jeva")
    logger.handlers = [_StandardError()]
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
