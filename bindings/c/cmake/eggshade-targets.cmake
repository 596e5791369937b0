# Declares eggshade::static and eggshade::shared, in a build or in an installation.
# Needs EGGSHADE_INCLUDE_DIR, EGGSHADE_LIBRARY_DIR, and EGGSHADE_RUNTIME_DIR for Windows' DLL.

set(eggshade_static "${EGGSHADE_LIBRARY_DIR}/${CMAKE_STATIC_LIBRARY_PREFIX}eggshade${CMAKE_STATIC_LIBRARY_SUFFIX}")
# The system libraries are those of Rust's standard library.
if(WIN32)
  set(eggshade_shared "${EGGSHADE_RUNTIME_DIR}/eggshade.dll")
  set(eggshade_import "${EGGSHADE_LIBRARY_DIR}/${CMAKE_STATIC_LIBRARY_PREFIX}eggshade.dll${CMAKE_STATIC_LIBRARY_SUFFIX}")
  set(eggshade_system_libraries bcrypt dbghelp ntdll userenv ws2_32)
else()
  set(eggshade_shared "${EGGSHADE_LIBRARY_DIR}/libeggshade${CMAKE_SHARED_LIBRARY_SUFFIX}")
  set(eggshade_import "")
  set(eggshade_system_libraries m pthread ${CMAKE_DL_LIBS})
endif()

if(NOT TARGET eggshade::static)
  add_library(eggshade::static STATIC IMPORTED GLOBAL)
  add_library(eggshade::shared SHARED IMPORTED GLOBAL)
  set_target_properties(eggshade::static eggshade::shared PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${EGGSHADE_INCLUDE_DIR}")
  set_target_properties(eggshade::static PROPERTIES
    IMPORTED_LOCATION "${eggshade_static}" INTERFACE_LINK_LIBRARIES "${eggshade_system_libraries}")
  set_target_properties(eggshade::shared PROPERTIES
    IMPORTED_LOCATION "${eggshade_shared}" IMPORTED_IMPLIB "${eggshade_import}")
endif()
