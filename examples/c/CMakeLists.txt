cmake_minimum_required(VERSION 3.20)
project(optimize C)

# An installed eggshade if there is one, or else this checkout's, which cargo builds.
find_package(eggshade QUIET)
if(NOT eggshade_FOUND)
  add_subdirectory(../../bindings/c eggshade)
endif()

add_executable(optimize optimize.c)
target_link_libraries(optimize PRIVATE eggshade::static)
