# libzip's own configuration fails unless its programs are installed too. This defines ZIP::ZIP.
find_path(ZIP_INCLUDE_DIR zip.h)
find_library(ZIP_LIBRARY zip)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(ZIP REQUIRED_VARS ZIP_LIBRARY ZIP_INCLUDE_DIR)

if(ZIP_FOUND AND NOT TARGET ZIP::ZIP)
  add_library(ZIP::ZIP UNKNOWN IMPORTED)
  set_target_properties(ZIP::ZIP PROPERTIES
    IMPORTED_LOCATION ${ZIP_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${ZIP_INCLUDE_DIR})
endif()
