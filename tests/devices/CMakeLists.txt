# The device tests alone, for a build without the program and so without Arrow.
find_package(GTest REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp ../support/*.cpp)
add_executable(ergon_device_tests ${sources} ${PROJECT_SOURCE_DIR}/src/io/toy.cpp)
target_link_libraries(ergon_device_tests PRIVATE ergon::ergon GTest::gmock)
ergon_target(ergon_device_tests)
# Autograd serves one kind of device in a process.
add_test(NAME gpu COMMAND ergon_device_tests --gtest_filter=*/cuda)
add_test(NAME simulated COMMAND ergon_device_tests --gtest_filter=-*/cuda)
