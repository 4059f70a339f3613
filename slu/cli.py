"""The `slu` program. A pipeline is imported only when it runs, so that `--help` is instant."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from slu.runtime.errors import DamagedModelError, UserError
from slu.serving.commands import COMMANDS, ModelSource, add_commands, run_command
from slu.serving.console import run_program
from slu.settings import ENTRY_POINTS, BuildSettings, CommonSettings
from slu.tracking.load_errors import report_load_errors

if TYPE_CHECKING:
    from slu.runtime.artifact.files import StoredModel

REPAIR_STORE_HELP = "Point a store at its own files again, after its directory was moved or copied."
CHECK_HELP = "Validate sentence files, show how their names are spoken, and parse a sentence. It needs no model."
TEST_HELP = "List each recording that a model answers wrongly or refuses, and fail if there are too many."


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("slu", description="Voice-command models that abstain instead of guessing.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, settings_type in ENTRY_POINTS.items():
        summary = settings_type.__doc__
        subparser = subparsers.add_parser(name.replace("_", "-"), help=summary, description=summary, allow_abbrev=False)
        _add_setting_flags(subparser, settings_type)
    _add_check_arguments(subparsers.add_parser("check", help=CHECK_HELP, description=CHECK_HELP))
    _add_test_arguments(subparsers.add_parser("test", help=TEST_HELP, description=TEST_HELP))
    add_commands(subparsers, has_model_argument=True)
    subparsers.add_parser("repair-store", help=REPAIR_STORE_HELP, description=REPAIR_STORE_HELP)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    joined_arguments = _join_negative_values(sys.argv[1:] if arguments is None else arguments)
    return run_program(lambda: _dispatch_command(build_parser().parse_args(joined_arguments)))


def _add_setting_flags(parser: argparse.ArgumentParser, settings_type: type[CommonSettings]) -> None:
    for name, field in settings_type.model_fields.items():
        default = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
        help_text = f"{field.description}" + ("" if default in (None, "") else f" (default: {default})")
        options: dict[str, Any] = {"nargs": "?", "const": "true"} if field.annotation in (bool, bool | None) else {}
        flags = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
        parser.add_argument(*flags, dest=name, metavar="", help=help_text.replace("%", "%%"), **options)


def _add_check_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", nargs="+", help="sentence files or directories, or home-assistant")
    parser.add_argument(
        "--text", metavar="SENTENCE", help="a sentence to parse; the exit status is 1 if it is no command"
    )
    for name in ("language", "lexicon"):
        parser.add_argument(f"--{name}", help=BuildSettings.model_fields[name].description)


def _add_test_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an MLflow model URI, or a model's directory")
    parser.add_argument("manifest", metavar="MANIFEST", type=Path, help="a CSV manifest, or a dataset's directory")
    parser.add_argument(
        "--min-answered",
        type=float,
        default=1.0,
        metavar="FRACTION",
        help="of commands, answered correctly (default: 1)",
    )
    parser.add_argument("--threshold", type=float, help="the lowest confidence to accept (default: the model's)")
    parser.add_argument(
        "--context", type=Path, metavar="FILE", help="JSON with the active intents, lists and thresholds"
    )


def _join_negative_values(arguments: Sequence[str]) -> list[str]:
    """Rewrite `--snrs -5,0` as `--snrs=-5,0`, since argparse would parse that value as a flag."""
    joined: list[str] = []
    for argument in arguments:
        if joined and joined[-1].startswith("--") and argument[:1] == "-" and argument[1:2].isdigit():
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _dispatch_command(arguments: argparse.Namespace) -> int:
    if arguments.command in COMMANDS:
        return _run_serving_command(arguments)
    if arguments.command == "check":
        return _run_check_command(arguments)
    if arguments.command == "test":
        return _run_test_command(arguments)
    if arguments.command == "repair-store":
        from slu.tracking.store import repair_store

        print(repair_store())
        return 0
    flag_values = vars(arguments)
    entry_point = flag_values.pop("command").replace("-", "_")
    return _run_entry_point(entry_point, _build_settings(entry_point, flag_values))


def _run_check_command(arguments: argparse.Namespace) -> int:
    from slu.pipelines.check import check_sentences

    data = arguments.data if len(arguments.data) > 1 else arguments.data[0]  # One argument may be comma-separated.
    settings = _build_settings("build", {"data": data, "language": arguments.language, "lexicon": arguments.lexicon})
    assert isinstance(settings, BuildSettings)
    return check_sentences(settings, arguments.text)


def _run_test_command(arguments: argparse.Namespace) -> int:
    from slu.pipelines.test import run_regression_test

    load_model = _create_model_source(arguments.model).load_model
    with report_load_errors(arguments.model, DamagedModelError):
        return run_regression_test(
            load_model, arguments.manifest, arguments.min_answered, arguments.threshold, arguments.context
        )


def _run_serving_command(arguments: argparse.Namespace) -> int:
    # Some damage shows only when the recognizer is created.
    with report_load_errors(", ".join(arguments.models), DamagedModelError):
        return run_command(arguments, list(map(_create_model_source, arguments.models)))


def _create_model_source(uri: str) -> ModelSource:
    if ":/" not in uri or Path(uri).is_dir():
        return ModelSource(partial(_read_local_model, uri))
    from slu.tracking.alias_watcher import AliasWatcher  # Importing MLflow takes longer than all the rest.

    watcher = AliasWatcher(uri)
    return ModelSource(watcher.load_model, watcher.start_polling)


def _read_local_model(directory: str) -> tuple[StoredModel, None]:
    from slu.runtime.artifact.files import StoredModel

    with report_load_errors(directory, UserError):
        return StoredModel.read(Path(directory)), None


def _build_settings(entry_point: str, flag_values: dict[str, Any]) -> CommonSettings:
    """An empty value, which MLproject passes by default, leaves a setting to its environment variable or default."""
    settings_type = ENTRY_POINTS[entry_point]
    try:
        settings = settings_type(**{name: value for name, value in flag_values.items() if value})
        if not (base_uri := getattr(settings, "base", None)):
            return settings
        from slu.tracking.base_model import read_inherited_settings
        from slu.tracking.store import open_store

        with open_store():
            defaults = read_inherited_settings(base_uri)
        return settings_type(**defaults | settings.model_dump(exclude_unset=True))
    except ValidationError as error:
        problems = [
            f"{problem['loc'][0]}={problem['input']}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        ]
        raise UserError("; ".join(problems)) from error


def _run_entry_point(entry_point: str, settings: CommonSettings) -> int:
    from slu.storage.cache import open_cache
    from slu.tracking.runs import start_run

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM then cleans up as Ctrl-C does.
    with start_run(entry_point, settings), open_cache(settings.cache_dir, settings.cache_gb):
        report = importlib.import_module(f"slu.pipelines.{entry_point}").run_pipeline(settings)
    print(f"\n{report}")
    return int(report.failed)
