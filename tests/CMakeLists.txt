find_package(GTest REQUIRED)
find_package(Python COMPONENTS Interpreter)

# One program, since each pays for loading LibTorch; and one CTest test for each folder.
set(folders core kernels density sampling optimise inference scoring archive training columns models rows
  image graphical sequence inverse io report services train ranks devices)
list(TRANSFORM folders APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS support/*.cpp ${patterns})
add_executable(ergon_tests ${sources})
target_link_libraries(ergon_tests PRIVATE ergon::io hwy::hwy GTest::gmock Arrow::arrow_shared ZIP::ZIP)
set(program ${CMAKE_CURRENT_BINARY_DIR}/seeded/ergon)
file(GENERATE OUTPUT ${program} INPUT support/ergon.in USE_SOURCE_PERMISSIONS)
target_compile_definitions(ergon_tests PRIVATE ERGON_PROGRAM="${program}")
if(ERGON_WITH_MPI)
  set(mpirun ${PROJECT_SOURCE_DIR}/scripts/mpirun-local)
endif()
set_source_files_properties(ranks/mpi_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "ERGON_MPIRUN=\"${mpirun}\";ERGON_TWO_HOSTS=\"${CMAKE_CURRENT_SOURCE_DIR}/ranks/two-hosts\"")
add_dependencies(ergon_tests ergon_cli)
ergon_target(ergon_tests)

add_library(hold_to_avx2 MODULE support/avx2/hold.cpp)
target_link_libraries(hold_to_avx2 PRIVATE hwy::hwy)
ergon_target(hold_to_avx2 NO_TENSORS)

foreach(folder IN LISTS folders)
  add_test(NAME ${folder} COMMAND ergon_tests --gtest_brief=1 --folder=${folder})
endforeach()

# Open MPI leaks from modules that it unloads, which no suppression can name.
set_tests_properties(ranks PROPERTIES PROCESSORS 2
  ENVIRONMENT "MPIRUN=${MPIEXEC_EXECUTABLE};ASAN_OPTIONS=detect_leaks=0")

# The tests that need a browser or a GPU stand apart, so that CTest shows when they were skipped.
add_test(NAME browser COMMAND ergon_tests --gtest_filter=*Chromium)
add_test(NAME gpu COMMAND ergon_tests --gtest_filter=*/cuda)
set_tests_properties(browser gpu PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")

add_test(NAME demo
  COMMAND ${PROJECT_SOURCE_DIR}/examples/demo.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} demo)
set_tests_properties(demo PROPERTIES
  PASS_REGULAR_EXPRESSION "alone +-4\\.[6-9].*network +-4\\.[0-3].*density +-4\\.[01].*log_prob -(1\\.[89]|2\\.[0-5])")

add_test(NAME library_example COMMAND example_library sensor.pt)
set_tests_properties(library_example PROPERTIES
  PASS_REGULAR_EXPRESSION "ordinary reading: p = 0\\.[1-9].*strange reading:  p = 0\\.00")

add_test(NAME monitor_example COMMAND sh -c "echo 0 1 0.5 0.25 | $<TARGET_FILE:example_monitor>")
set_tests_properties(monitor_example PROPERTIES PASS_REGULAR_EXPRESSION "^line 2 is strange[^\n]*\n$")

add_test(NAME steer_example COMMAND example_steer)
set_tests_properties(steer_example PROPERTIES PASS_REGULAR_EXPRESSION "mean hits.*mode arrives")

add_test(NAME potential_example COMMAND example_potential)
set_tests_properties(potential_example PROPERTIES
  PASS_REGULAR_EXPRESSION "radius (2\\.9[5-9]|3\\.0[0-4])[0-9]*, width 0\\.(19|20)")

add_test(NAME operator_example COMMAND example_operator)
set_tests_properties(operator_example PROPERTIES
  PASS_REGULAR_EXPRESSION "sensor: 0\\.0[4-9].*prior: 0\\.0[0-2]")

add_executable(export_functions export/export_functions.cpp)
target_link_libraries(export_functions PRIVATE ergon::io)
ergon_target(export_functions)

set(ERGON_PYTHON_WITH_ONNXRUNTIME "" CACHE FILEPATH "A Python that has ONNX Runtime, to test exports in")
if(ERGON_PYTHON_WITH_ONNXRUNTIME)
  add_test(NAME onnx_example COMMAND ${ERGON_PYTHON_WITH_ONNXRUNTIME} -P
    ${PROJECT_SOURCE_DIR}/examples/onnx_runtime.py ${PROJECT_BINARY_DIR}/examples/sensors.onnx 1 1.5)
  set_tests_properties(onnx_example PROPERTIES
    PASS_REGULAR_EXPRESSION "anomaly ([3-9]|[1-9][0-9]+)\\.[0-9].*slope in y: -")
endif()

if(Python_FOUND)
  file(GLOB scripts CONFIGURE_DEPENDS python/test_*.py)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    add_test(NAME python_${name} COMMAND Python::Interpreter -B -m unittest -v ${name}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python)
    set_tests_properties(python_${name} PROPERTIES ENVIRONMENT
      "ERGON=${program};EXPORT_FUNCTIONS=$<TARGET_FILE:export_functions>;ONNXRUNTIME_PYTHON=${ERGON_PYTHON_WITH_ONNXRUNTIME}")
  endforeach()
endif()

set(ERGON_PYTHON_WITH_PACKAGE "" CACHE FILEPATH "A Python that has the ergon package, to test it in")
if(ERGON_PYTHON_WITH_PACKAGE AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  file(GLOB scripts CONFIGURE_DEPENDS estimators/test_*.py)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    add_test(NAME estimators_${name} COMMAND ${ERGON_PYTHON_WITH_PACKAGE} -B -m unittest -v ${name}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/estimators)
    set_tests_properties(estimators_${name} PROPERTIES ENVIRONMENT 
      "ERGON=${program};PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/python")
  endforeach()
endif()

if(ERGON_INSTALL AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  set(check ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${PROJECT_BINARY_DIR})
  add_test(NAME package_library COMMAND ${check} installed
    "-DCMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}" -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})
  if(ERGON_BUNDLE_LIBRARIES)
    add_test(NAME package_program COMMAND ${check} program)
  endif()
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  add_subdirectory(fuzz)
endif()
