"""All that logs to or reads from the MLflow store: runs, artifacts and the model registry."""
