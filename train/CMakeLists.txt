find_package(CLI11 REQUIRED)
find_package(indicators REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ergon_cli ${sources})
set_target_properties(ergon_cli PROPERTIES OUTPUT_NAME ergon)
target_link_libraries(ergon_cli PRIVATE ergon::io CLI11::CLI11 indicators::indicators)
target_compile_definitions(ergon_cli PRIVATE ERGON_VERSION="${PROJECT_VERSION}")
ergon_target(ergon_cli)
