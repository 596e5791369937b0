#version 450
layout(binding = 0) uniform Block { mat3x2 a; mat2x3 b; mat2 c[2]; };
layout(location = 0) in vec3 p;
layout(location = 0) invariant out vec3 fixed_normal;
layout(location = 1) out mediump vec2 low;
vec2 scratch;

void main() {
    precise float exact = p.x * p.y + p.z;
    scratch[gl_VertexIndex & 1] = exact;
    fixed_normal = normalize(cross(p, p.zxy));
    low = mix(scratch, p.xy, lessThan(p.xy, p.yz)) * inverse(transpose(c[gl_InstanceIndex]));
    gl_Position = vec4(a * b * p.xy, pow(abs(p.z), 2.0), 1.0);
}
