# Parsing LibTorch's headers takes ten seconds a file, so every target shares one precompiled copy.
# Sharing needs equal flags, and this one target carries them.
add_library(ergon_common INTERFACE)
target_include_directories(ergon_common INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
# -fPIC, because CMake would give programs -fPIE and so a header of their own.
target_compile_options(ergon_common INTERFACE -Wall -Wextra -Wpedantic -fPIC)

add_library(ergon_tensors INTERFACE)
target_link_libraries(ergon_tensors INTERFACE
  torch fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)
# The time goes into LibTorch and the kernel, so code that only calls them is optimised lightly.
target_compile_options(ergon_tensors INTERFACE $<$<CONFIG:Release>:-O1>)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(ergon_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(ergon_precompiled PRIVATE ergon_common ergon_tensors)
target_precompile_headers(ergon_precompiled PRIVATE
  <torch/nn/module.h> <torch/csrc/autograd/autograd.h> <torch/csrc/jit/api/module.h>
  <fmt/ranges.h> <nlohmann/json.hpp> <filesystem>)

# ergon_target(NAME [NO_TENSORS]) gives a target the project's flags and private headers.
function(ergon_target target)
  target_link_libraries(${target} PRIVATE $<BUILD_LOCAL_INTERFACE:ergon_common>)
  if(NOT "NO_TENSORS" IN_LIST ARGN)
    target_link_libraries(${target} PRIVATE $<BUILD_LOCAL_INTERFACE:ergon_tensors>)
    target_precompile_headers(${target} REUSE_FROM ergon_precompiled)
  endif()
endfunction()

# ergon_embed(NAME FILE...) lets a target include each text file as a string literal, FILE.inc.
function(ergon_embed target)
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    get_filename_component(name ${file} NAME)
    file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()
