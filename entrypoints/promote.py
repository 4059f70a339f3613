"""The `promote` entry point of MLproject."""

import sys

from slu.cli import main

sys.exit(main(["promote", *sys.argv[1:]]))
