add_executable(ergon_bench speed.cpp)
target_link_libraries(ergon_bench PRIVATE ergon::io)
ergon_target(ergon_bench)

add_executable(ergon_bench_nuts nuts.cpp)
target_link_libraries(ergon_bench_nuts PRIVATE ergon::ergon)
ergon_target(ergon_bench_nuts)
add_dependencies(ergon_bench ergon_bench_nuts)

add_executable(ergon_bench_empty empty.cpp)
target_link_libraries(ergon_bench_empty PRIVATE ergon::io)
target_link_options(ergon_bench_empty PRIVATE LINKER:--no-as-needed)
ergon_target(ergon_bench_empty NO_TENSORS)
add_dependencies(ergon_bench ergon_bench_empty)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(only_avx2 MODULE only_avx2.cpp)
  # It must start before any other library asks about the processor.
  target_link_options(only_avx2 PRIVATE -Wl,-z,initfirst)
  ergon_target(only_avx2 NO_TENSORS)
  add_dependencies(ergon_bench only_avx2)
endif()
