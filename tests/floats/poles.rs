//! Zero is an ordinary value, and so are the infinities that it makes on the way to a finite result.

use crate::glsl;

const ROUNDINGS: f64 = 1e-5;

#[test]
fn a_ray_along_an_axis_still_meets_a_box() {
    glsl!(
        "vec3 inverse = 1.0 / u, low = (-1.0 - v) * inverse, high = (1.0 - v) * inverse, wide = (v + 1.0) / u;
         vec3 enter = min(low, high), leave = max(low, high);
         o = vec4(max(enter.x, max(enter.y, enter.z)), min(leave.x, min(leave.y, leave.z)), min(wide.x, 9.0),
                  min((v.x - 1.0) * inverse.x, 9.0) < 0.0);"
    )
    .gives(&[("u", &[0.0, 0.0, 1.0]), ("v", &[0.5, -0.5, -3.0])], &[2.0, 4.0, 9.0, 1.0]);
}

#[test]
fn a_clamp_still_catches_an_infinity() {
    glsl!(
        "o = vec4(min(mix(1.0 / a, b, 0.25), 9.0), clamp((b + 1.0) * -log(a), 0.0, 1.0), exp(-(b + 1.0) / a),
                  min(dot(u / a, v), 9.0));"
    )
    .gives(&[("a", &[0.0])], &[9.0, 1.0, 0.0, 9.0]);
    glsl!(
        "o = vec4(smoothstep(b, b, c), 1.0 / (1.0 / a + 1.0 / d), min((c - 1.0) * inversesqrt(a), 9.0),
                  min((1.0 / a) * (1.0 - e) + d * e, 9.0));"
    )
    .gives(&[("a", &[0.0]), ("b", &[1.0]), ("c", &[2.0]), ("e", &[0.5])], &[1.0, 0.0, 9.0, 9.0]);
}

#[test]
fn powers_of_zero_stay_zero() {
    glsl!("o = vec4(pow(a, b) * pow(a, c), pow(pow(a, 2.2), b), pow(sqrt(a), c), sqrt(a) * a + pow(a * 3.0, 5.0));")
        .gives(&[("a", &[0.0])], &[0.0; 4]);
}

#[test]
fn saturated_exponentials_do_not_overflow_together() {
    glsl!(
        "float sigmoid(float x) { return exp(x) / (1.0 + exp(x)); }",
        "o = vec4(sigmoid(a) / (1.0 + exp(b)) * exp(b), exp(a) / (exp(a) + exp(c)) * exp(b) / (exp(b) + exp(c)), exp(a - b) * exp(b - a),
                  log(1.0 + exp(a)) * d);"
    )
    .stays_within(&[("a", &[60.0]), ("b", &[55.0])], ROUNDINGS);
}

#[test]
fn depth_is_linearized_as_precisely_as_it_was_written() {
    glsl!("o = vec4(1.0 / (a * (1.0 - c) + b * c), d / mix(a, b, c), 1.0 / ((e - 0.999) * 3.0), b / (a - c * (a - b) + f));")
        .stays_within(&[("a", &[1e5]), ("b", &[0.01]), ("c", &[1.0]), ("e", &[0.999_01]), ("f", &[1e4])], ROUNDINGS);
}

#[test]
fn a_sharp_highlight_stays_finite() {
    glsl!(
        "float alpha = max(a * a, 1e-4), squared = alpha * alpha, slope = (1.0 - b * b) + b * b * squared;
         float lobe = squared / (3.14159 * slope * slope);
         float shadow = 0.5 / max(c * sqrt(d * d + squared) + d * sqrt(c * c + squared), 1e-7);
         o.xyz = lobe * shadow * u * c / (4.0 * c * d + 1e-7) / max(e * e, 1e-8); o.w = lobe;"
    )
    .stays_within(&[("a", &[0.0]), ("b", &[1.0]), ("c", &[0.0]), ("d", &[0.0]), ("e", &[0.0])], ROUNDINGS);
}

#[test]
fn a_guard_works_in_every_spelling() {
    glsl!(
        "float safe(float x) { return abs(x) < 1e-25 ? 1e-25 : x; }",
        "o = vec4(a / safe(b) * (a / safe(c)), a / clamp(b, 1e-25, 1.0) / clamp(c, 1e-25, 1.0),
                  normalize(u + 1e-9).x * a, a * log(1.0 - d + 1e-9) + a / (1e-9 + e * f - f * d));"
    )
    .gives(&[("a", &[0.0]), ("b", &[0.0]), ("c", &[0.0]), ("u", &[0.0; 3]), ("d", &[1.0]), ("e", &[0.5])], &[0.0; 4]);
}
