// The one block that the program fills. `Scene` in main.c has the same layout.
layout(set = 0, binding = 0) uniform Scene {
    mat4 proj, view, model;
    vec4 toLight, tint;
    float time, gamma;
};
