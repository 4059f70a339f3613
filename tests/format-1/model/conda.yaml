channels:
- conda-forge
dependencies:
- python=3.11.7
- pip<=23.2.1
- pip:
  - mlflow==3.19.0
  - av==18.1.1
  - numpy==2.4.6
  - onnxruntime==1.32.0
  - pandas==3.1.2
name: mlflow-env
