channels:
- conda-forge
dependencies:
- python=3.14.8
- pip<=26.2.1
- pip:
  - mlflow==3.19.0
  - av==18.1.1
  - pandas==3.1.2
  - numpy==2.6.0
  - onnxruntime==1.32.0
  - soxr==1.2.0
name: mlflow-env
