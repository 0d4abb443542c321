name: ergon
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Libraries
  - libtorch=2.14.*=cpu_*
  - fmt=12.1
  - nlohmann_json=3.12
  - cli11=2.7
  - indicators=2.3
  - libhwy=1.4
  - liblbfgs=1.10
  - libarrow=25.0
  - libparquet=25.0
  - inja=3.5
  - libpng=1.6
  - libjpeg-turbo=3
  - libtiff=4.7
  - libexif=0.6
  - howardhinnant_date=3.0
  - libutf8proc=2.11
  - libiconv=1.18
  - libzip=1
  - expat=2
  - libonnx=1.22
  - tomlplusplus=3.3
  - llvm-openmp=23.1
  - openmpi=5.0
  # Build. Clang reuses a precompiled LibTorch header far better than GCC does.
  - cxx-compiler=2.0
  - clangxx=22.1
  - cmake=4.4
  - ninja=1.13
  - mold=2.40
  # Tests and checks. Python only loads a model in PyTorch; the product has none.
  - gtest=1.18
  - python=3.13
  - pytorch=2.14.*=cpu_*
  - clang-tools=22.1
  - compiler-rt=22.1
  - ruff=0.16
  - mypy=1.20
