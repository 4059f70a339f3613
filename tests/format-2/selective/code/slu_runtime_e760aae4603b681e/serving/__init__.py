"""The ways to call a stored model: from Python, the shell, a microphone, Home Assistant and MLflow."""
