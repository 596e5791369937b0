// Pulls particles towards a point.

struct Field {
    centre: vec3f,
    strength: f32,
    time_step: f32,
}

struct Particle {
    position: vec3f,
    mass: f32,
    velocity: vec3f,
}

@group(0) @binding(0) var<uniform> field: Field;
@group(0) @binding(1) var<storage, read_write> particles: array<Particle>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&particles) {
        return;
    }
    let particle = particles[id.x];
    let offset = field.centre - particle.position;
    let force = normalize(offset) * field.strength / (length(offset) * length(offset));
    let velocity = particle.velocity + force / particle.mass * field.time_step;
    particles[id.x].velocity = velocity;
    particles[id.x].position = particle.position + velocity * field.time_step;
}
