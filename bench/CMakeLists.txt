add_executable(ergon_bench speed.cpp)
target_link_libraries(ergon_bench PRIVATE ergon::ergon hwy::hwy)
ergon_target(ergon_bench)
