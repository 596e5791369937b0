cmake_minimum_required(VERSION 3.20)
project(preshader C)

find_package(Vulkan REQUIRED)
find_program(GLSLANG glslangValidator REQUIRED)
find_program(EGGSHADE eggshade REQUIRED)

add_executable(compare main.c)
target_include_directories(compare PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(compare PRIVATE Vulkan::Vulkan $<$<BOOL:${UNIX}>:m>)

# Each stage has a preshader of its own, so each needs a binding of its own.
set(shaders disc.vert disc.frag)
set(places 0:1 0:2)
foreach(shader place IN ZIP_LISTS shaders places)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/${shader}")
  add_custom_command(
    OUTPUT ${shader}.plain.spv ${shader}.spv ${shader}.spv.preshader.h ${shader}.spv.preshader.json
    COMMAND "${GLSLANG}" -V "${source}" -o ${shader}.plain.spv
    COMMAND "${EGGSHADE}" opt ${shader}.plain.spv -o ${shader}.spv --preshader ${place}
    DEPENDS "${source}" scene.glsl "${EGGSHADE}"
    VERBATIM)
  target_sources(compare PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${shader}.spv.preshader.h")
endforeach()
