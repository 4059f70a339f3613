"""The `Recognizer` protocol, and one module for each implementation."""
