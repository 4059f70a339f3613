"""Time and peak memory of every entry point through `mlflow run`, at default settings and in order.

python -m benchmarks.entry_points MANIFEST NOISE_DIRECTORY WORK_DIRECTORY
"""

from dataclasses import asdict

import pandas as pd

from benchmarks.workspace import create_parser, run_entry_point, use_store
from slu.settings import ENTRY_POINTS


def main() -> None:
    arguments = create_parser("manifest", "noise_directory", "work_directory").parse_args()
    use_store(arguments.work_directory)
    parameters = {"data": arguments.manifest, "noise": arguments.noise_directory}
    # A rejection by the promotion gate takes as long as a promotion.
    usage_by_entry_point = {
        name: asdict(run_entry_point(name, parameters, allow_failure=name == "promote")) for name in ENTRY_POINTS
    }
    print(pd.DataFrame(usage_by_entry_point).T.round().to_string())


if __name__ == "__main__":
    main()
