"""The text, tables and plots of a run's report. Nothing here calls MLflow."""
