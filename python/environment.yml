# What the Python package needs beside ../environment.yml, and what its tests use.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pip
  - nanobind=2.12
  - scikit-build-core=1
  - scikit-learn=1.9
  - pyarrow=25.0
  - pandas=3
  - polars=1
  - dask-core
  - pillow=12
  - tifffile
  - scikit-image
  - openpyxl
