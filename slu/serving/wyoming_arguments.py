"""The options of `slu wyoming`. This module imports nothing that `--help` would wait for."""

import argparse

TOKEN_VARIABLE = "SLU_HOME_ASSISTANT_TOKEN"


def add_wyoming_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--uri", default="tcp://127.0.0.1:10300", help="where to listen (default: %(default)s)")
    parser.add_argument("--zeroconf", action="store_true", help="announce the service on the local network")
    parser.add_argument("--end-early", action="store_true", help="answer when the sentence ends, before the audio does")
    parser.add_argument(
        "--home-assistant",
        metavar="URL",
        help=f"follow this home's names and sentence triggers, with the access token in {TOKEN_VARIABLE}",
    )
    parser.add_argument(
        "--fallback",
        choices=("transcript",),
        help="return speech outside the grammar as text, for a language-model agent (default: return no text)",
    )
