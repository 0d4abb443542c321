# The Python package's extension. pip runs this, through ../pyproject.toml.
cmake_minimum_required(VERSION 3.26)
project(ergon_python LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(sys.base_prefix, end='')"
  OUTPUT_VARIABLE prefix)
list(APPEND CMAKE_PREFIX_PATH ${prefix})
find_package(nanobind REQUIRED)

# The binding uses private headers, so built libraries must be of this same source.
if(ergon_ROOT)
  find_package(ergon REQUIRED COMPONENTS io)
else()
  set(ERGON_BUILD_CLI ON)
  set(ERGON_BUILD_TESTS OFF)
  add_subdirectory(${root} ergon EXCLUDE_FROM_ALL)
endif()
foreach(package Torch Arrow fmt nlohmann_json)
  find_package(${package} REQUIRED)
endforeach()
find_package(OpenMP REQUIRED COMPONENTS CXX)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS binding/module.cpp)
target_include_directories(_core PRIVATE ${root}/src ${root})
target_compile_options(_core PRIVATE -Wall -Wextra)
target_link_libraries(_core PRIVATE
  ergon::io Arrow::arrow_shared fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)
# A wheel finds the libraries of the environment that it is installed in, or else that it was built in.
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/../../.." INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _core LIBRARY DESTINATION ergon COMPONENT python)
