# A conda package, for rattler-build: `make conda`.
package:
  name: ergon
  version: 0.1.0

source:
  path: ..

build:
  script:
    - cmake -S . -B conda-build -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DERGON_BUILD_TESTS=OFF
        -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_PREFIX_PATH=$PREFIX -DCMAKE_INSTALL_PREFIX=$PREFIX -DCMAKE_INSTALL_LIBDIR=lib
    - cmake --build conda-build --parallel $CPU_COUNT --target install
    - CXX=clang++ $PYTHON -m pip install --no-build-isolation --no-deps --no-index . -Ccmake.define.ergon_ROOT=$PREFIX

requirements:
  build:
    - cxx-compiler 2.0.*
    - clangxx 22.1.*
    - cmake 4.4.*
    - ninja 1.13.*
  host:
    - libtorch 2.14.* cpu_*
    - fmt 12.1.*
    - nlohmann_json 3.12.*
    - cli11 2.7.*
    - indicators 2.3.*
    - libhwy 1.4.*
    - liblbfgs 1.10.*
    - libarrow 25.0.*
    - libparquet 25.0.*
    - inja 3.5.*
    - libpng 1.6.*
    - libjpeg-turbo 3.*
    - libtiff 4.7.*
    - libexif 0.6.*
    - howardhinnant_date 3.0.*
    - libutf8proc 2.11.*
    - libiconv 1.18.*
    - libzip 1.*
    - expat 2.*
    - libonnx 1.22.*
    - tomlplusplus 3.3.*
    - llvm-openmp 23.1.*
    - openmpi 5.0.*
    - python 3.13.*
    - pip
    - nanobind 2.12.*
    - scikit-build-core 1.*
  run:
    - libgcc
    - libstdcxx
    - python
    - numpy
    - pyarrow 25.0.*
    - scikit-learn >=1.6
    - liblbfgs 1.10.*
    - libexif 0.6.*

tests:
  - script:
      - ergon toy moons -n 2000 -o moons.csv
      - ergon train moons.csv -o moons.pt
      - ergon export moons.pt -o moons.hpp
      - ergon export moons.pt -o moons.onnx
      - python -c "import ergon; print(ergon.load('moons.pt').sample(2))"

about:
  summary: Trains energy-based models, and exports them to C, C++, ONNX and TorchScript
