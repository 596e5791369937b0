#version 450
#extension GL_GOOGLE_include_directive : require
#include "scene.glsl"

layout(location = 0) out vec3 normal;

// A shallow cone of 16 triangles, with no vertex buffer.
void main() {
    int triangle = gl_VertexIndex / 3, corner = gl_VertexIndex % 3;
    float angle = float(triangle + corner) * radians(22.5);
    vec3 point = corner == 0 ? vec3(0.0, 0.0, 0.5) : vec3(cos(angle), sin(angle), 0.0);
    normal = transpose(inverse(mat3(model))) * (point + vec3(0.0, 0.0, 0.5));
    gl_Position = proj * view * model * vec4(point, 1.0);
}
