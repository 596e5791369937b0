#version 450
#extension GL_GOOGLE_include_directive : require
#include "scene.glsl"

layout(location = 0) in vec3 normal;
layout(location = 0) out vec4 color;

void main() {
    float lit = max(dot(normalize(normal), normalize(toLight.xyz)), 0.0);
    float pulse = 0.8 + 0.2 * sin(time);
    vec3 linear = pow(tint.rgb, vec3(gamma)) * lit * pulse;
    color = vec4(pow(linear + 0.01, vec3(1.0 / gamma)), 1.0);
}
