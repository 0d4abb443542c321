find_package(CLI11 REQUIRED)
find_package(indicators REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)  # As headers alone, so that no package ships it.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ergon_cli ${sources})
set_target_properties(ergon_cli PROPERTIES OUTPUT_NAME ergon)
target_link_libraries(ergon_cli PRIVATE ergon::io CLI11::CLI11 indicators::indicators)
target_include_directories(ergon_cli SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_compile_definitions(ergon_cli PRIVATE ERGON_VERSION="${PROJECT_VERSION}")
ergon_target(ergon_cli)
if(CMAKE_LINKER_TYPE STREQUAL MOLD)
  # Otherwise it returns while it still holds the file, which then cannot be run.
  target_link_options(ergon_cli PRIVATE LINKER:--no-fork)
endif()
add_custom_command(TARGET ergon_cli POST_BUILD COMMAND ergon_cli completion bash > completion.bash)

if(ERGON_WITH_MPI)
  find_package(MPI REQUIRED COMPONENTS CXX)
  add_library(ergon_mpi MODULE mpi/module.cpp)
  # MPI's own target would put its folder first among those that libraries are loaded from.
  target_link_libraries(ergon_mpi PRIVATE ${MPI_CXX_LIBRARIES})
  target_include_directories(ergon_mpi SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
  target_compile_definitions(ergon_mpi PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
  ergon_target(ergon_mpi NO_TENSORS)
  # It has the same place beside the program in the build as when installed.
  set_target_properties(ergon_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${ERGON_OWN_LIBRARIES})
  add_dependencies(ergon_cli ergon_mpi)
  target_link_libraries(ergon_cli PRIVATE ${CMAKE_DL_LIBS})
  set_source_files_properties(launcher.cpp PROPERTIES
    COMPILE_DEFINITIONS "ERGON_MPI=\"$ORIGIN/../${ERGON_OWN_LIBRARIES}/libergon_mpi.so\"")
endif()
