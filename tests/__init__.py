import slu  # noqa: F401  It turns off telemetry, which must precede the tests' imports of MLflow and onnxruntime.
