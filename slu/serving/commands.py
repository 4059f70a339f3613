"""The serving commands of `slu` and of a model's `device.py`. Each imports only the packages that it needs."""

import argparse
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..runtime.errors import UserError
from .console import run_program
from .log.arguments import add_log_arguments, open_recorder
from .web.arguments import add_web_arguments
from .wyoming_arguments import add_wyoming_arguments

if TYPE_CHECKING:
    from ..runtime.artifact.files import StoredModel
    from .handle import ModelHandle

COMMANDS = {
    "predict": "Recognize the command in each recording.",
    "listen": "Listen to a microphone or a stream, and print a JSON line as each command ends.",
    "wyoming": "Be a speech-to-text service for Home Assistant.",
    "serve": "Answer over HTTP and WebSocket, with a page to speak to the model and review its log.",
    "info": "Show what a model understands, how far it can be trusted, and where it came from.",
}


class _ListDevices(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        from .microphone import format_devices, list_microphones

        print(format_devices(list_microphones()))
        parser.exit()


def add_commands(subparsers: Any, has_model_argument: bool) -> None:
    """Add a parser for each of `COMMANDS` to the result of argparse's `add_subparsers`."""
    parsers = [subparsers.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()]
    predict, listen, wyoming, serve, _ = parsers
    for parser in parsers if has_model_argument else ():
        count, model_help = "+" if parser is wyoming else 1, "an MLflow model URI, or a model's directory"
        parser.add_argument("models", metavar="MODEL", nargs=count, help=model_help)
    for parser in (predict, listen, wyoming, serve):
        parser.add_argument("--threshold", type=float, help="the lowest confidence to accept (default: the model's)")
        parser.add_argument(
            "--context", type=Path, metavar="FILE", help="JSON with the active intents, lists and thresholds"
        )
        verb = "required" if parser is listen else "allowed"
        parser.add_argument("--wake-word", metavar="TEXT", help=f"words that are {verb} before a command")

    predict.add_argument("inputs", metavar="PATH", nargs="+", help="recordings or directories; - is standard input")
    predict.add_argument("--format", choices=("csv", "jsonl"), default="csv", help="CSV or JSON Lines (default: csv)")

    sources = "a recording of any length, or - for raw 16 kHz 16-bit mono on standard input (default: the microphone)"
    listen.add_argument("source", metavar="FILE", nargs="?", help=sources)
    listen.add_argument("--all", action="store_true", help="print abstentions too")
    listen.add_argument("--device", help="a microphone's number, or part of its name (default: the system's)")
    listen.add_argument("--list-devices", action=_ListDevices, nargs=0, help="list the microphones, and exit")

    add_wyoming_arguments(wyoming)
    add_web_arguments(serve)
    for parser in (listen, wyoming, serve):
        add_log_arguments(parser)


class ModelSource(NamedTuple):
    """`load_model` returns a model and its registered version. `start_watcher` keeps a handle at an alias's version."""

    load_model: "Callable[[], tuple[StoredModel, str | None]]"
    start_watcher: "Callable[[ModelHandle], None] | None" = None


def run_command(arguments: argparse.Namespace, sources: Sequence[ModelSource]) -> int:
    """Return the exit status. Only `wyoming` has more than one of `sources`."""
    from ..runtime.recognizers.protocol import WakeWord
    from .context_file import ContextFile
    from .handle import ModelHandle
    from .predictor import validate_threshold
    from .web.grammar_handle import GrammarHandle

    if arguments.command == "info":
        from .info import format_model_info

        print(format_model_info(sources[0].load_model()[0]))
        return 0
    validate_threshold(arguments.threshold)
    has_wake_word = arguments.wake_word is not None
    wake_word = WakeWord(arguments.wake_word, is_required=arguments.command == "listen") if has_wake_word else None
    handle_type = GrammarHandle if arguments.command == "serve" else ModelHandle
    handles = [handle_type(*source.load_model(), wake_word) for source in sources]
    context_file = ContextFile(arguments.context, handles) if arguments.context else None
    if arguments.command == "predict":
        from .predict import predict_files

        return int(not predict_files(handles[0].predictor, arguments.inputs, arguments.format, arguments.threshold))

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # An interrupt is the normal end of these commands.
    with suppress(KeyboardInterrupt), open_recorder(arguments) as recorder:
        for source, handle in zip(sources, handles, strict=True):
            handle.on_utterance = recorder.record_utterance if recorder else None
            if source.start_watcher:
                source.start_watcher(handle)
        if context_file:
            context_file.start_polling()
        if arguments.command == "listen":
            from .listen import listen_to_source

            listen_to_source(handles[0], arguments.source, arguments.device, arguments.all, arguments.threshold)
        elif isinstance(handles[0], GrammarHandle):
            from .web.server import run_server

            run_server(handles[0], recorder, arguments)
        else:
            from .wyoming import run_service

            run_service(handles, arguments)
    return 0


def run_on_device(model_directory: Path, arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` with the model in `model_directory`, and return the exit status."""
    parser = argparse.ArgumentParser(description="Use the voice-command model in this directory.")
    add_commands(parser.add_subparsers(dest="command", required=True, metavar="COMMAND"), has_model_argument=False)

    def main() -> int:
        try:
            from ..runtime.artifact.files import StoredModel

            return run_command(
                parser.parse_args(arguments), [ModelSource(lambda: (StoredModel.read(model_directory), None))]
            )
        except ModuleNotFoundError as error:
            requirements = model_directory / "requirements-device.txt"
            raise UserError(f"this needs the package {error.name}; run: pip install -r {requirements}") from error

    return run_program(main)
