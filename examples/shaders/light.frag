#version 450
// One point light on a rough surface, with each term written as the papers give it.

layout(set = 0, binding = 1) uniform Light {
    vec3 position;
    float intensity;
    vec3 colour;
    float roughness;
} light;
layout(set = 0, binding = 2) uniform sampler2D albedo_map;

layout(location = 0) in vec3 view_position;
layout(location = 1) in vec3 view_normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 colour;

const float PI = 3.14159265;

float distribution(float n_dot_h, float roughness) {
    float alpha_squared = pow(roughness, 4.0);
    float spread = n_dot_h * n_dot_h * (alpha_squared - 1.0) + 1.0;
    return alpha_squared / (PI * spread * spread);
}

float masking(float cosine, float roughness) {
    float k = (roughness + 1.0) * (roughness + 1.0) / 8.0;
    return cosine / (cosine * (1.0 - k) + k);
}

void main() {
    vec3 albedo = texture(albedo_map, uv).rgb;
    vec3 to_light = light.position - view_position;
    vec3 n = normalize(view_normal);
    vec3 v = normalize(-view_position);
    vec3 l = normalize(to_light);
    vec3 h = normalize(v + l);
    float n_dot_l = max(dot(n, l), 0.0);
    float n_dot_v = max(dot(n, v), 0.0);

    vec3 fresnel = mix(vec3(0.04), vec3(1.0), pow(1.0 - clamp(dot(h, v), 0.0, 1.0), 5.0));
    vec3 specular = fresnel * distribution(max(dot(n, h), 0.0), light.roughness)
        * masking(n_dot_l, light.roughness) * masking(n_dot_v, light.roughness) / (4.0 * n_dot_l * n_dot_v + 1e-4);
    vec3 diffuse = (1.0 - fresnel) * albedo / PI;
    vec3 radiance = light.colour * light.intensity / (length(to_light) * length(to_light));
    colour = vec4((diffuse + specular) * radiance * n_dot_l, 1.0);
}
