# The parsers use no LibTorch, so a second, instrumented copy of them is cheap.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
file(GLOB parsers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/core/text/*.cpp ${PROJECT_SOURCE_DIR}/src/*/notation/*.cpp)
add_library(ergon_fuzzed OBJECT ${parsers})
target_compile_options(ergon_fuzzed PUBLIC ${sanitizers} -fsanitize=fuzzer-no-link -O1 -g)
target_compile_definitions(ergon_fuzzed PUBLIC _GLIBCXX_ASSERTIONS)
target_link_options(ergon_fuzzed PUBLIC ${sanitizers} -fsanitize=fuzzer)
target_link_libraries(ergon_fuzzed PUBLIC ergon_common fmt::fmt)

foreach(parser bif cliques columns crfsuite model_string template)
  add_executable(fuzz_${parser} ${parser}.cpp)
  target_link_libraries(fuzz_${parser} PRIVATE ergon_fuzzed)
  add_test(NAME fuzz_${parser} COMMAND fuzz_${parser} -seed=1 -runs=3000
    -seed_inputs=${CMAKE_CURRENT_SOURCE_DIR}/seeds/${parser})
endforeach()
