#version 450
layout(constant_id = 0) const int STEPS = 3;
layout(binding = 0) uniform sampler2D image;
layout(location = 0) in vec2 uv;
layout(location = 1) flat in int mode;
layout(location = 0) out vec4 colour;

float step_once(inout vec2 at, float by) {
    if (by < 0.0) return 0.0;
    at += dFdx(uv) * by;
    return length(at);
}

void main() {
    vec2 at = uv;
    float sum;
    for (int i = 0; i < STEPS; i++) {
        if (at.x > 1.0 && at.y > 1.0) continue;
        sum += step_once(at, float(i));
        if (sum > 4.0) break;
    }
    switch (mode) {
    case 0: discard;
    case 1: sum = clamp(-sum, 0.0, 1.0);
    case 2: at = at.yx; break;
    default: sum /= float(8 / mode);
    }
    colour = texture(image, at) * sum;
}
