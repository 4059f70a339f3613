"""The time of a warm start with `base`, after one device name is added to the example sentences.

python -m benchmarks.warm_start WORK_DIRECTORY
"""

import mlflow

from benchmarks.workspace import NO_SECOND_OPINION, PROJECT_DIRECTORY, create_parser, run_entry_point, use_store
from slu.tracking import registry

SENTENCES_FILE = PROJECT_DIRECTORY / "examples" / "household.yaml"


def main() -> None:
    work_directory = create_parser("work_directory").parse_args().work_directory
    use_store(work_directory)
    if not registry.get_version_by_alias("household", registry.STAGING):
        run_entry_point("train_film", {"data": SENTENCES_FILE, "name": "household", **NO_SECOND_OPINION})
    edited_file = work_directory / "household-edited.yaml"
    edited_file.write_text(SENTENCES_FILE.read_text().replace("coffee machine", "coffee machine, dehumidifier"))
    parameters = {"base": "models:/household/1", "data": edited_file, "name": "household-edited"}
    print(f"With a base: {run_entry_point('train_film', parameters)}")
    for name in ("household", "household-edited"):
        run = mlflow.MlflowClient().search_runs(["0"], f"tags.mlflow.runName = 'train_film: {name}'")[0]
        print(name, {key: round(run.data.metrics[key], 3) for key in ("accuracy", "coverage")})


if __name__ == "__main__":
    main()
