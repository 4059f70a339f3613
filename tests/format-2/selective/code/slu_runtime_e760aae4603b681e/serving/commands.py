"""The commands that use a trained model, for `slu` and for a model's own `device.py`. Each imports only its needs."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..runtime.errors import UserError

if TYPE_CHECKING:
    from ..runtime.stored import StoredModel
    from .served import Served

COMMANDS = {
    "predict": "Recognise the command in each recording.",
    "listen": "Listen to a microphone or a stream, and print a JSON line as each command ends.",
    "wyoming": "Be a speech-to-text service for Home Assistant.",
    "info": "Show what a model understands, how far it can be trusted, and where it came from.",
}


class _ListDevices(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        from .microphone import microphones, numbered

        print(numbered(microphones()))
        parser.exit()


def add_commands(commands: Any, with_model: bool) -> None:
    """`commands` is what argparse's `add_subparsers` returns."""
    parsers = [commands.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()]
    predict, listen, wyoming, _ = parsers
    for parser in parsers if with_model else ():
        parser.add_argument("model", metavar="MODEL", help="an MLflow model URI, or a model's folder")
    for parser in (predict, listen, wyoming):
        parser.add_argument("--threshold", type=float, help="the least confidence to answer at (default: the model's)")

    predict.add_argument("inputs", metavar="FILE_OR_FOLDER", nargs="+", help="recordings; - is standard input")
    predict.add_argument("--format", choices=("csv", "jsonl"), default="csv", help="CSV or JSON Lines (default: csv)")

    sources = "a recording of any length, or - for raw 16 kHz 16-bit mono on standard input (default: the microphone)"
    listen.add_argument("source", metavar="FILE", nargs="?", help=sources)
    listen.add_argument("--all", action="store_true", help="print abstentions too")
    listen.add_argument("--device", help="a microphone's number, or part of its name (default: the system's)")
    listen.add_argument("--list-devices", action=_ListDevices, nargs=0, help="list the microphones, and exit")

    wyoming.add_argument("--uri", default="tcp://127.0.0.1:10300", help="where to listen (default: %(default)s)")
    wyoming.add_argument("--zeroconf", action="store_true", help="announce the service on the local network")
    wyoming.add_argument(
        "--end-early", action="store_true", help="answer when the sentence ends, before the audio does"
    )


def run(
    arguments: argparse.Namespace, load: "Callable[[], StoredModel]", follow: "Callable[[Served], None] | None" = None
) -> int:
    """The exit status. `follow` starts keeping a live command's model up to date."""
    from .predictor import require_threshold
    from .served import Served

    if arguments.command == "info":
        from .info import describe

        print(describe(load()))
        return 0
    served = Served(load())
    require_threshold(arguments.threshold)
    if arguments.command == "predict":
        from . import predict

        return int(not predict.run(served.predictor, arguments.inputs, arguments.format, arguments.threshold))

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):  # That is how these two are meant to end.
        if follow:
            follow(served)
        if arguments.command == "listen":
            from . import listen

            listen.run(served, arguments.source, arguments.device, arguments.all, arguments.threshold)
        else:
            from . import wyoming

            wyoming.run(served, arguments.uri, arguments.zeroconf, arguments.end_early, arguments.threshold)
    return 0


def as_program(work: Callable[[], int]) -> int:
    """Output is UTF-8, and what the user can put right gets a message in place of a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return work()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (UserError, OSError) as error:
        print(f"slu: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("slu: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT


def on_device(folder: Path, arguments: Sequence[str] | None = None) -> int:
    """Run a command with the model in `folder`."""
    parser = argparse.ArgumentParser(description="Use the voice-command model in this folder.")
    add_commands(parser.add_subparsers(dest="command", required=True, metavar="COMMAND"), with_model=False)

    def work() -> int:
        try:
            from ..runtime.stored import StoredModel

            return run(parser.parse_args(arguments), lambda: StoredModel.read(folder))
        except ModuleNotFoundError as error:
            requirements = folder / "requirements-device.txt"
            raise UserError(f"this needs the package {error.name}; run: pip install -r {requirements}") from error

    return as_program(work)
