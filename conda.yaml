# MLflow builds a new environment only when this file changes, so it holds the lock file's CRC-32: c5919fb3
name: slu
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - -c requirements/lock.txt
      - -r requirements/base.in
