set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

# ergon_fuzz(NAME SOURCES TARGET...) makes a second, instrumented copy of some parsers, and a program
# and a brief test for each target.
function(ergon_fuzz library sources)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${sources})
  add_library(${library} OBJECT ${sources})
  target_compile_options(${library} PUBLIC ${sanitizers} -fsanitize=fuzzer-no-link -O1 -gline-tables-only)
  target_compile_definitions(${library} PUBLIC _GLIBCXX_ASSERTIONS)
  target_link_options(${library} PUBLIC ${sanitizers} -fsanitize=fuzzer)
  target_link_libraries(${library} PUBLIC ergon_common fmt::fmt)
  foreach(parser IN LISTS ARGN)
    add_executable(fuzz_${parser} ${parser}.cpp)
    target_link_libraries(fuzz_${parser} PRIVATE ${library})
    file(GLOB seeds CONFIGURE_DEPENDS seeds/${parser} seeds/${parser}.*)
    list(JOIN seeds , seeds)
    add_test(NAME fuzz_${parser} COMMAND fuzz_${parser} -seed=1 -runs=3000 -seed_inputs=${seeds})
  endforeach()
endfunction()

ergon_fuzz(ergon_fuzzed "src/core/text/*.cpp;src/*/notation/*.cpp;train/config_file.cpp"
  bif bounds cliques columns crfsuite model_string template toml)
target_include_directories(ergon_fuzzed SYSTEM PRIVATE ${TOML_INCLUDE_DIR})

# These need Arrow and LibTorch. The instrumented copies take the place of the library's own.
ergon_fuzz(ergon_fuzzed_io
  "src/io/text/*.cpp;src/io/cells/amounts.cpp;src/io/cells/date*.cpp;src/io/cells/number_reader.cpp;src/io/workbook.cpp;src/io/zipped_xml.cpp;src/io/cells/cells.cpp;src/io/arrow_source.cpp;src/io/images/jpeg.cpp;src/io/images/tiff.cpp"
  amount date picture table workbook)
target_link_libraries(ergon_fuzzed_io PUBLIC ergon::io Arrow::arrow_shared ergon_tensors date::date ZIP::ZIP)
