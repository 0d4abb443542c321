# Apart from torch.yml, since NGBoost needs an older Python than PyTorch does.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - ngboost=0.5
  - lightgbm=4
  - scikit-learn=1
  - pandas
