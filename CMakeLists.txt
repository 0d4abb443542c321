cmake_minimum_required(VERSION 3.26)
project(ergon VERSION 0.1.0 LANGUAGES CXX)

option(ERGON_BUILD_CLI "Build ergon::io and the ergon program, which need Arrow" ${PROJECT_IS_TOP_LEVEL})
option(ERGON_BUILD_TESTS "Build the tests, examples and benchmarks" ${ERGON_BUILD_CLI})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(Torch REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)  # Without it, at::parallel_for is silently serial.
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(hwy 1.4 REQUIRED)
include(cmake/PlainLibrary.cmake)
ergon_find_library(LBFGS lbfgs lbfgs.h)

include(GNUInstallDirs)
set(ERGON_OWN_LIBRARIES ${CMAKE_INSTALL_LIBDIR}/ergon)
include(cmake/Targets.cmake)

file(GLOB kernel_sources CONFIGURE_DEPENDS src/kernels/*.cpp)
add_library(ergon_kernel OBJECT ${kernel_sources})
target_link_libraries(ergon_kernel PRIVATE hwy::hwy)
target_compile_options(ergon_kernel PRIVATE -fno-math-errno)  # Or a square root stays scalar.
ergon_target(ergon_kernel NO_TENSORS)

# Exact inference, convex fits and parsers work on plain arrays, in subfolders. Those of density, io and rows do not.
file(GLOB plain_sources CONFIGURE_DEPENDS src/*/*/*.cpp)
list(FILTER plain_sources EXCLUDE REGEX "/src/(density|export/onnx|io|rows)/[^/]*/?[^/]*$")
add_library(ergon_plain OBJECT ${plain_sources})
file(GLOB runtime CONFIGURE_DEPENDS src/export/runtime/*.h)
ergon_embed(ergon_plain ${runtime})
target_link_libraries(ergon_plain PRIVATE fmt::fmt hwy::hwy OpenMP::OpenMP_CXX LBFGS::LBFGS)
ergon_target(ergon_plain NO_TENSORS)

set(folders core export density density/* sampling optimise inference scoring archive training columns legacy rows rows/*
  image graphical sequence inverse)
list(TRANSFORM folders REPLACE .+ "src/\\0/*.cpp")
file(GLOB library_sources CONFIGURE_DEPENDS models/*.cpp ${folders} src/services/load.cpp)
add_library(ergon STATIC ${library_sources}
  $<TARGET_OBJECTS:ergon_kernel> $<TARGET_OBJECTS:ergon_plain>)
add_library(ergon::ergon ALIAS ergon)
target_include_directories(ergon PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(ergon PUBLIC cxx_std_20)
target_link_libraries(ergon PUBLIC torch PRIVATE fmt::fmt hwy::hwy_contrib hwy::hwy LBFGS::LBFGS OpenMP::OpenMP_CXX)
ergon_target(ergon)

if(ERGON_BUILD_CLI)
  find_package(Arrow REQUIRED)
  find_package(Parquet REQUIRED)
  find_package(inja REQUIRED)
  find_package(PNG REQUIRED)
  find_package(libjpeg-turbo 3 REQUIRED)
  find_package(TIFF 4.6 REQUIRED)
  ergon_find_library(EXIF exif libexif/exif-data.h)
  find_package(date REQUIRED)
  find_package(utf8proc REQUIRED)
  find_package(Iconv REQUIRED)
  find_package(EXPAT REQUIRED)
  ergon_find_library(ZIP zip zip.h)
  find_package(ONNX REQUIRED)
  # It stands apart, since LibTorch's headers have an ONNX of their own.
  file(GLOB onnx_sources CONFIGURE_DEPENDS src/export/onnx/*.cpp)
  add_library(ergon_onnx OBJECT ${onnx_sources})
  target_link_libraries(ergon_onnx PRIVATE fmt::fmt ONNX::onnx)
  ergon_target(ergon_onnx NO_TENSORS)
  file(GLOB io_sources CONFIGURE_DEPENDS src/io/*.cpp src/io/*/*.cpp src/evaluation/*.cpp
    src/report/*.cpp src/services/*.cpp)
  list(FILTER io_sources EXCLUDE REGEX services/load.cpp)  # It alone needs no Arrow.
  add_library(ergon_io STATIC ${io_sources} $<TARGET_OBJECTS:ergon_onnx>)
  add_library(ergon::io ALIAS ergon_io)
  target_link_libraries(ergon_io PUBLIC ergon::ergon
    PRIVATE Arrow::arrow_shared Parquet::parquet_shared PNG::PNG libjpeg-turbo::jpeg TIFF::TIFF EXIF::EXIF
    utf8proc::utf8proc Iconv::Iconv EXPAT::EXPAT ZIP::ZIP $<LINK_ONLY:ONNX::onnx> $<LINK_ONLY:protobuf::libprotobuf>
    $<BUILD_LOCAL_INTERFACE:date::date> $<BUILD_LOCAL_INTERFACE:pantor::inja>)
  set_target_properties(ergon_io PROPERTIES EXPORT_NAME io)
  file(GLOB page_parts CONFIGURE_DEPENDS src/report/*.html src/report/*.css src/report/*.js)
  ergon_embed(ergon_io ${page_parts})
  ergon_target(ergon_io)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
  option(ERGON_WITH_MPI "Let mpirun share training among ranks" ${MPI_FOUND})
  add_subdirectory(train)
endif()

option(ERGON_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
if(ERGON_INSTALL)
  include(cmake/Install.cmake)
endif()

if(ERGON_BUILD_TESTS)
  enable_testing()
  if(ERGON_BUILD_CLI)
    add_subdirectory(examples)
    add_subdirectory(tests)
    add_subdirectory(bench)
  else()
    add_subdirectory(tests/devices)
  endif()
endif()
