channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch=2.14.*=cpu_*
  - zuko=1.6
  - scikit-learn=1.9
  - python-crfsuite=0.9
  - pillow=12
  - scikit-image
  - matplotlib-base=3.11
  - lightgbm=4
  - pyod=2
  - pyarrow
