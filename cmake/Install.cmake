include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ergon)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(TARGETS ergon EXPORT ergon INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT ergon NAMESPACE ergon:: FILE ergon-targets.cmake DESTINATION ${package_folder})
install(DIRECTORY include/ergon TYPE INCLUDE)
write_basic_package_version_file(ergon-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ergon-config.cmake cmake/PlainLibrary.cmake
  ${PROJECT_BINARY_DIR}/ergon-config-version.cmake DESTINATION ${package_folder})

if(NOT ERGON_BUILD_CLI)
  return()
endif()

install(TARGETS ergon_io EXPORT ergon_io)
install(EXPORT ergon_io NAMESPACE ergon:: FILE ergon-io-targets.cmake DESTINATION ${package_folder})

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(FILES ${PROJECT_BINARY_DIR}/train/completion.bash RENAME ergon
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

option(ERGON_BUNDLE_LIBRARIES "Install the program's shared libraries with it, in lib/ergon" OFF)
set(programs ergon_cli)
if(ERGON_WITH_MPI)
  list(APPEND programs ergon_mpi)
endif()
if(ERGON_BUNDLE_LIBRARIES)
  get_target_property(torch_file torch LOCATION)
  cmake_path(GET torch_file PARENT_PATH torch_folder)
  # One path serves the build too. CMake would pad another with an empty entry, and then misread it.
  set_target_properties(ergon_cli PROPERTIES
    INSTALL_RPATH "$ORIGIN/../${ERGON_OWN_LIBRARIES};${torch_folder}" BUILD_WITH_INSTALL_RPATH ON)
  if(ERGON_WITH_MPI)
    set_target_properties(ergon_mpi PROPERTIES
      INSTALL_RPATH "$ORIGIN;${torch_folder}" BUILD_WITH_INSTALL_RPATH ON)
  endif()
  install(CODE "if(POLICY CMP0207)\n  cmake_policy(SET CMP0207 NEW)\nendif()")
  install(TARGETS ${programs} RUNTIME_DEPENDENCY_SET libraries
    LIBRARY DESTINATION ${ERGON_OWN_LIBRARIES})
  install(RUNTIME_DEPENDENCY_SET libraries DESTINATION ${ERGON_OWN_LIBRARIES}
    POST_EXCLUDE_REGEXES "^/lib" "^/usr/lib")
  # MKL opens its kernels at run time, so no dependency names them.
  file(GLOB mkl ${torch_folder}/libmkl_*.so.*)
  list(FILTER mkl INCLUDE REGEX "libmkl_(def|mc3|avx|vml|intel_lp64|intel_thread)")
  install(FILES ${mkl} DESTINATION ${ERGON_OWN_LIBRARIES})
else()
  set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${programs} LIBRARY DESTINATION ${ERGON_OWN_LIBRARIES})
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME ergon-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
if(PROJECT_IS_TOP_LEVEL)
  include(CPack)
endif()
