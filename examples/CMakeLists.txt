foreach(name library operator potential)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE ergon::ergon)
endforeach()

add_executable(example_torchscript torchscript.cpp)
target_link_libraries(example_torchscript PRIVATE torch)

add_custom_command(OUTPUT sensors.hpp sensors.onnx DEPENDS ergon_cli
  COMMAND ergon_cli toy moons -n 4000 -o sensors.csv --quiet
  COMMAND ergon_cli train sensors.csv -o sensors.pt --quiet
  COMMAND ergon_cli export sensors.pt -o sensors.hpp --namespace sensors
  COMMAND ergon_cli export sensors.pt -o sensors.onnx)

add_executable(example_steer_drives steer_drives.cpp)
add_custom_command(OUTPUT policy.hpp DEPENDS ergon_cli example_steer_drives
  COMMAND example_steer_drives drives.csv
  COMMAND ergon_cli train drives.csv --target dx,dy -o policy.pt --quiet
  COMMAND ergon_cli export policy.pt -o policy.hpp --namespace policy)

add_executable(example_monitor monitor.cpp sensors.hpp)
add_executable(example_steer steer.cpp policy.hpp)
foreach(target example_monitor example_steer)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  set_target_properties(${target} PROPERTIES CXX_STANDARD 17)
endforeach()
