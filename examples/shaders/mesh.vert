#version 450
// A lit mesh. GLSL groups products from the left, so as written each vertex multiplies whole matrices.

layout(set = 0, binding = 0) uniform Scene {
    mat4 projection;
    mat4 view;
    mat4 light_projection;
    mat4 light_view;
} scene;
layout(push_constant) uniform Object { mat4 model; } object;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec3 view_normal;
layout(location = 1) out vec4 shadow_position;

void main() {
    vec4 point = vec4(position, 1.0);
    view_normal = mat3(scene.view) * mat3(object.model) * normal;
    shadow_position = scene.light_projection * scene.light_view * object.model * point;
    gl_Position = scene.projection * scene.view * object.model * point;
}
