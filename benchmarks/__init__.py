"""The scripts behind docs/benchmarks.md."""

import slu  # noqa: F401  It turns off telemetry, which must precede the scripts' imports of MLflow and onnxruntime.
