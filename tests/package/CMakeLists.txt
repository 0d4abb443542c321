# A user's own project. It finds an installed Ergon, or fetches the one at ERGON_URL.
cmake_minimum_required(VERSION 3.26)
project(consumer LANGUAGES CXX)

if(ERGON_URL)
  include(FetchContent)
  FetchContent_Declare(ergon GIT_REPOSITORY ${ERGON_URL} GIT_TAG HEAD)
  FetchContent_MakeAvailable(ergon)
else()
  find_package(ergon 0.1 REQUIRED COMPONENTS io)
endif()

add_executable(consumer library.cpp)
target_link_libraries(consumer PRIVATE ergon::ergon)
