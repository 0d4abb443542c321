add_executable(ergon_bench langevin.cpp)
target_link_libraries(ergon_bench PRIVATE ergon::ergon)
ergon_target(ergon_bench)
