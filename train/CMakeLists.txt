find_package(CLI11 REQUIRED)
find_package(indicators REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ergon_cli ${sources})
set_target_properties(ergon_cli PROPERTIES OUTPUT_NAME ergon)
target_link_libraries(ergon_cli PRIVATE ergon::io CLI11::CLI11 indicators::indicators)
target_compile_definitions(ergon_cli PRIVATE ERGON_VERSION="${PROJECT_VERSION}")
ergon_target(ergon_cli)
add_custom_command(TARGET ergon_cli POST_BUILD COMMAND ergon_cli completion bash > completion.bash)

if(ERGON_WITH_MPI)
  # MPI's flags stay with this one file, since the others share a precompiled header.
  find_package(MPI REQUIRED COMPONENTS CXX)
  target_link_libraries(ergon_cli PRIVATE ${MPI_CXX_LIBRARIES})
  set_source_files_properties(launcher.cpp PROPERTIES
    COMPILE_DEFINITIONS "ERGON_MPI;${MPI_CXX_COMPILE_DEFINITIONS}" INCLUDE_DIRECTORIES "${MPI_CXX_INCLUDE_DIRS}")
endif()
