# Apart from torch.yml, since sbi needs an older PyTorch.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - sbi=0.25
  - arviz=0
  - pytorch=*=cpu_*
