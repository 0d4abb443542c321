add_executable(example_library library.cpp)
target_link_libraries(example_library PRIVATE ergon::ergon)

add_executable(example_torchscript torchscript.cpp)
target_link_libraries(example_torchscript PRIVATE torch)

add_custom_target(ergon_examples DEPENDS example_library example_torchscript)
