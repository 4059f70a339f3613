"""The interfaces to a stored model: Python, the shell, a microphone, Wyoming and MLflow's pyfunc."""
