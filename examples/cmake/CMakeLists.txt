cmake_minimum_required(VERSION 3.20)
project(shaders NONE)

find_program(GLSLANG glslangValidator REQUIRED)
find_program(EGGSHADE eggshade REQUIRED)

foreach(shader mesh.vert light.frag)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/../shaders/${shader}")
  add_custom_command(
    OUTPUT ${shader}.spv
    BYPRODUCTS ${shader}.raw
    COMMAND "${GLSLANG}" -V "${source}" -o ${shader}.raw
    COMMAND "${EGGSHADE}" -O ${shader}.raw -o ${shader}.spv
    DEPENDS "${source}" "${EGGSHADE}"
    VERBATIM)
  list(APPEND modules ${shader}.spv)
endforeach()

add_custom_target(shaders ALL DEPENDS ${modules})
