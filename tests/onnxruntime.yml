# ONNX Runtime, which the tests run exported files in. It does not install beside LibTorch.
name: onnxruntime
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - onnxruntime=1.24=*cpu*
