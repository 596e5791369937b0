//! What shader authors do with floats, and rely on.

use crate::glsl;

/// The error of a few roundings in binary32.
const ROUNDINGS: f64 = 1e-5;

#[test]
fn a_magic_number_rounds() {
    glsl!(
        "float snap(float x, float magic) { return (x + magic) - magic; }",
        "o = vec4((a * b + 12582912.0) - 12582912.0, snap(a * b + c * d, e), snap(a * 3.0, exp2(23.0)),
                  ((u * b + 49152.0).x - 49152.0) * 256.0);"
    )
    .gives(
        &[("a", &[2.3]), ("b", &[2.0]), ("c", &[1.0]), ("d", &[1.0]), ("e", &[12582912.0]), ("u", &[0.01; 3])],
        &[5.0, 6.0, 7.0, 5.0],
    );
}

#[test]
fn two_sum_recovers_the_error() {
    glsl!(
        "vec2 two_sum(float x, float y) { float s = x + y, z = s - x; return vec2(s, (x - (s - z)) + (y - z)); }
         vec2 fast_two_sum(float x, float y) { float s = x + y; return vec2(s, y - (s - x)); }",
        "o = vec4(two_sum(a, b), fast_two_sum(c * d, e * f));"
    )
    .gives(&[("a", &[1e8]), ("b", &[1.5])], &[1e8, 1.5])
    .keeps_bits(&[("c", &[1000.1])]);
}

#[test]
fn split_products_recover_the_error() {
    glsl!(
        "vec2 split(float x) { float big = x * 4097.0, high = big - (big - x); return vec2(high, x - high); }",
        "vec2 x = split(a), y = split(b); float p = a * b, q = c * d;
         o = vec4(p, ((x.x * y.x - p) + x.x * y.y + x.y * y.x) + x.y * y.y, q, fma(c, d, -q));"
    )
    .keeps_bits(&[]);
}

#[test]
fn a_compensated_sum_keeps_its_small_terms() {
    glsl!(
        "float sum = a, lost = 0.0;
         for (int n = 0; n < i; n++) { float y = b * c - lost, t = sum + y; lost = (t - sum) - y; sum = t; }
         o.x = sum;"
    )
    .gives(&[("a", &[16777216.0]), ("b", &[0.5]), ("c", &[0.5]), ("i", &[16.0])], &[16777220.0]);
}

#[test]
fn an_angle_is_reduced_in_two_steps() {
    glsl!("o.x = a + b * -6.28125 + b * -0.0019353071795864769; o.y = fma(b, -1.9353072e-3, fma(b, -6.28125, c));")
        .stays_within(&[("a", &[62832.0]), ("b", &[10000.0]), ("c", &[62833.0])], ROUNDINGS);
}

#[test]
fn sine_hashes_keep_every_bit() {
    glsl!(
        "float hash(vec2 p) { return fract(sin(dot(p, vec2(12.9898, 78.233))) * 43758.5453); }",
        "float wave = sin(a * c + b * c) * 43758.5;
         o = vec4(hash(vec2(a, b) * c * 3.0 + vec2(d, e) * c), wave - floor(wave), mod(cos(d / 3.0 * e) * f * 9e3, 1.0),
                  float(int(sin(e * 5.0 * 7.1) * 1e7) & 255));"
    )
    .keeps_bits(&[]);
}

#[test]
fn hashes_without_a_sine_keep_every_bit() {
    glsl!(
        "float permute(float x) { return mod((x * 34.0 + 1.0) * x, 289.0); }",
        "vec3 p = fract(u * a * 0.1031); p += dot(p, p.yzx + 33.33);
         o = vec4(fract((p.x + p.y) * p.z), permute(permute(floor(b * 200.0)) + floor(c * 200.0)),
                  fract(52.9829189 * fract(dot(vec2(d, e) * 900.0, vec2(0.06711056, 0.00583715)))), 1.0);"
    )
    .keeps_bits(&[]);
}

#[test]
fn a_hash_is_followed_through_branches_and_loops() {
    glsl!(
        "float seed = a * c + b * c;
         for (int n = 0; n < i; n++) { if (n == j) seed = seed * 1.7 * 1.3; else seed = seed * d + e * d; }
         o.x = fract(sin(seed) * 43758.5);"
    )
    .keeps_bits(&[("i", &[3.0]), ("j", &[1.0])]);
}

#[test]
fn a_quotient_on_a_step_stays_on_it() {
    glsl!("o = vec4(floor(a / 41.0), float(int(a / b)), mod(a, 41.0), float(i) / 41.0 >= 1.0 ? 1.0 : 0.0);")
        .gives(&[("a", &[41.0]), ("b", &[41.0]), ("i", &[41.0])], &[1.0, 1.0, 0.0, 1.0]);
}

#[test]
fn equal_values_stay_equal() {
    glsl!("o = vec4(a / b == 1.0, c * d - e * f == 0.0, (c - 0.1) * 3.0 == 0.0, (c - 0.1) * 7.0 > 0.0);").gives(
        &[("a", &[41.0]), ("b", &[41.0]), ("c", &[0.1]), ("d", &[0.7]), ("e", &[0.7]), ("f", &[0.1])],
        &[1.0, 1.0, 1.0, 0.0],
    );
}

#[test]
fn a_root_at_its_threshold_is_zero() {
    glsl!("o = vec4(sqrt((a - 0.1) * 3.0), sqrt((0.1 - a) * 3.0), pow((b - 0.04) / 0.96, 2.2), pow((0.04 - b) / 0.96, 2.2));")
        .gives(&[("a", &[0.1]), ("b", &[0.04])], &[0.0; 4]);
}

#[test]
fn an_added_guard_stays_outermost() {
    glsl!(
        "float divide(float x, float y, float eps) { return x / (y + eps * eps); }",
        "o = vec4(1.0 / (a * b + c * d + 1e-6), divide(e, dot(u, v), 1e-4), 1.0 / ((f + 1.0) * 2.0 + 1e-8),
                  1.0 / (a * d + c * b + setting));"
    )
    .stays_within(
        &[
            ("a", &[64.0]),
            ("b", &[64.0]),
            ("c", &[-64.0]),
            ("d", &[64.0]),
            ("f", &[-1.0]),
            ("u", &[8.0, 8.0, 0.0]),
            ("v", &[8.0, -8.0, 0.0]),
            ("setting", &[1e-6]),
        ],
        ROUNDINGS,
    );
}

#[test]
fn factors_do_not_cancel_through_a_guard() {
    glsl!("o = vec4(a / max(a, 1e-6), a / (a + 1e-6), (u / max(length(u), 1e-6)).x, a * inversesqrt(a + 1e-12));")
        .gives(&[("a", &[0.0]), ("u", &[0.0; 3])], &[0.0; 4]);
}

#[test]
fn tiny_guards_are_not_multiplied_together() {
    glsl!(
        "o.x = a / max(b, 1e-30) / max(c, 1e-30); o.y = (a / (b + 1e-25)) * (d / (c + 1e-25));
         vec3 n = u / max(length(u), 1e-30); o.z = dot(n, n); o.w = dot(n, v / max(length(v), 1e-30));"
    )
    .gives(
        &[("a", &[0.0]), ("b", &[0.0]), ("c", &[0.0]), ("d", &[0.0]), ("u", &[0.0; 3]), ("v", &[0.0; 3])],
        &[0.0; 4],
    );
}

#[test]
fn extreme_constants_stay_apart() {
    glsl!("o = vec4(a * 1e30 * 1e30, b * 1e-30 * 1e-30, (b * 1e-20) * (b * 1e-20), length(u * 1e-25) * 1e25);")
        .stays_within(&[("a", &[1e-30]), ("b", &[1e30]), ("u", &[1e25; 3])], ROUNDINGS);
}

#[test]
fn a_mix_reaches_a_far_smaller_end() {
    glsl!("o = vec4(mix(1e20, a, b), 1.0 / mix(c, 1e-9, b), 1e20 * (1.0 - b) + d * b, mix(1e20, e, b));")
        .stays_within(&[("b", &[1.0])], ROUNDINGS);
}

#[test]
fn nan_tests_still_find_nan() {
    let zeros: crate::bench::Inputs<'_> = &[("a", &[0.0]), ("b", &[0.0]), ("c", &[0.0]), ("d", &[0.0])];
    glsl!(
        "float x = a / a, y = b / b, z = c / c, t = d / d;
         o = vec4(x != x, !(y < 0.0 || y > 0.0 || y == 0.0), (z <= 0.0 || 0.0 <= z) ? 0.0 : 1.0, t * 0.0 != 0.0);"
    )
    .gives(zeros, &[1.0; 4])
    .gives(&[], &[0.0; 4]);
    glsl!(
        "float x = e / a, y = e / b * b, z = e / c * 0.0;
         o = vec4(x - x != 0.0, !(abs(y) <= 3.402823e38), z == z * 2.0 ? 0.0 : 1.0, !(d / f > 0.0));"
    )
    .gives(&[zeros, &[("f", &[0.0])]].concat(), &[1.0; 4])
    .gives(&[], &[0.0; 4]);
}

#[test]
fn bit_casts_see_the_same_bits() {
    glsl!(
        "o = vec4(floatBitsToInt(a * c + b * c) & 4095, floatBitsToInt(d / 3.0 / 7.0) & 4095,
                  floatBitsToInt(-e * 0.0) >> 31, floatBitsToInt(f + 0.0) >> 31);"
    )
    .keeps_bits(&[("f", &[-0.0])]);
}

#[test]
fn rounding_on_purpose_stays() {
    glsl!("o = vec4(float(int(a)), float(float16_t(b)), floor(c * 4.0) / 4.0, float(float(double(d) / 3.0lf) * 3.0lf - d) * 1e7);")
        .gives(&[("a", &[2.75]), ("b", &[2049.0]), ("c", &[0.3])], &[2.0, 2048.0, 0.25])
        .stays_within(&[("d", &[1.0])], ROUNDINGS);
}

#[test]
fn half_floats_stay_in_range() {
    glsl!(
        "float16_t x = float16_t(a), y = float16_t(b), s = float16_t(c); f16vec3 n = f16vec3(u) * s;
         o = vec4((x * s) * (y * s), x / y / y * x, dot(n, n), x * 0.002hf * 0.002hf * y);"
    )
    .stays_within(&[("a", &[1000.0]), ("b", &[900.0]), ("c", &[0.01]), ("u", &[500.0; 3])], 4e-3);
}

/// A translation.
fn moved(x: f64, y: f64, z: f64) -> [f64; 16] {
    [1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, x, y, z, 1.0]
}

#[test]
fn a_camera_far_from_the_origin_keeps_its_precision() {
    let (near, camera) = ([100_001.0, 100_002.0, 100_003.0], [100_000.0; 3]);
    for body in [
        "o = P * vec4(u - v, 1.0);",
        "o.xyz = (u - v) * a + w * b + w.zxy * c;",
        "o.xyz = (u - 100000.0) * 0.3 + 0.001; o.w = (u.x - 100000.0) + 0.001;",
        "o = vec4(dot(u - v, w), distance(u, v), normalize(u - v).xy);",
    ] {
        glsl!(body).stays_within(&[("u", &near), ("v", &camera)], ROUNDINGS);
    }
}

#[test]
fn matrices_stay_grouped_as_the_author_grouped_them() {
    let (view, model) = (moved(-1e5, -1e5, -1e5), moved(1e5, 1e5, 1e5));
    for body in [
        "o = P * (V * M) * vec4(u, 1.0);",
        "mat4 near = V * M; o = P * near * vec4(u, 1.0);",
        "o = vec4(u, 1.0) * ((transpose(M) * transpose(V)) * P);",
    ] {
        glsl!(body).stays_within(&[("V", &view), ("M", &model)], ROUNDINGS);
    }
    glsl!("o = (M - V) * vec4(u, a) + 1.0;")
        .stays_within(&[("V", &moved(99_999.0, 99_999.0, 99_999.0)), ("M", &model)], ROUNDINGS);
}
