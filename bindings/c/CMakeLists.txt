# Builds eggshade's C API with cargo, as the targets eggshade::static and eggshade::shared.
cmake_minimum_required(VERSION 3.20)

set(manifest "${CMAKE_CURRENT_SOURCE_DIR}/../../Cargo.toml")
file(STRINGS "${manifest}" version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(eggshade VERSION ${version} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
set(EGGSHADE_CARGO_PROFILE release CACHE STRING "Cargo's profile: release, or quick or dev to build sooner")
set(target_directory "$ENV{CARGO_TARGET_DIR}")
if(NOT target_directory)
  set(target_directory "${CMAKE_CURRENT_BINARY_DIR}/cargo")
endif()
set(EGGSHADE_CARGO_TARGET_DIR "${target_directory}" CACHE PATH "Where cargo builds")

string(REGEX REPLACE "^dev$" debug profile_directory "${EGGSHADE_CARGO_PROFILE}")
get_filename_component(EGGSHADE_LIBRARY_DIR "${EGGSHADE_CARGO_TARGET_DIR}/${profile_directory}" ABSOLUTE)
set(EGGSHADE_RUNTIME_DIR "${EGGSHADE_LIBRARY_DIR}")
set(EGGSHADE_INCLUDE_DIR "${CMAKE_CURRENT_SOURCE_DIR}/include")
include(cmake/eggshade-targets.cmake)

# Cargo knows best what is out of date, so it always runs.
add_custom_target(eggshade-cargo ALL
  COMMAND "${CARGO}" build --locked --manifest-path "${manifest}" --package eggshade-c
    --profile "${EGGSHADE_CARGO_PROFILE}" --target-dir "${EGGSHADE_LIBRARY_DIR}/.."
  BYPRODUCTS "${eggshade_static}" "${eggshade_shared}" ${eggshade_import}
  USES_TERMINAL VERBATIM)
add_dependencies(eggshade::static eggshade-cargo)
add_dependencies(eggshade::shared eggshade-cargo)

# A project that only links the library does not want it among its installed files.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(package_directory "${CMAKE_INSTALL_LIBDIR}/cmake/eggshade")
  configure_package_config_file(cmake/eggshade-config.cmake.in eggshade-config.cmake
    INSTALL_DESTINATION "${package_directory}"
    PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
  write_basic_package_version_file(eggshade-config-version.cmake COMPATIBILITY SameMinorVersion)

  # Relative paths stay right under `cmake --install --prefix`.
  file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  list(TRANSFORM eggshade_system_libraries PREPEND -l OUTPUT_VARIABLE system_flags)
  list(JOIN system_flags " " system_flags)
  configure_file(cmake/eggshade.pc.in eggshade.pc @ONLY)

  install(FILES include/eggshade.h TYPE INCLUDE)
  install(FILES "${eggshade_static}" ${eggshade_import} TYPE LIB)
  if(WIN32)
    install(PROGRAMS "${eggshade_shared}" TYPE BIN)
  else()
    install(PROGRAMS "${eggshade_shared}" TYPE LIB)
  endif()
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/eggshade.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
  install(FILES cmake/eggshade-targets.cmake "${CMAKE_CURRENT_BINARY_DIR}/eggshade-config.cmake"
    "${CMAKE_CURRENT_BINARY_DIR}/eggshade-config-version.cmake" DESTINATION "${package_directory}")
endif()
