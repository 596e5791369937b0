//! A mesh far from the origin keeps its shape, in every form that the optimizer could choose for it.

use eggshade::internals::pipeline::FloatMode;

use crate::bench::Bench;

/// Scalar, vec4, and one whose preamble regroups products of uniforms.
const TARGETS: [&str; 3] = ["icl", "hsw", "adreno"];
const DISTANCES: [f64; 2] = [1e4, 1e5];
const MAX_PIXELS: f64 = 0.02;
/// Half the width of a 1080p picture.
const PIXELS_PER_UNIT: f64 = 960.0;
/// How far in front of the camera the mesh stands.
const DEPTH: f64 = 3.0;

/// `P`, `V` and `M` are attributes. These are the same as uniforms, and transposed for row vectors.
const SCENE: &str = "layout(binding = 0) uniform Scene {
    mat4 proj, view, model, projT, viewT, modelT, viewProj, bone; vec4 centre; mat3 view2d, model2d; };
layout(binding = 1) uniform Objects { mat4 models[4], bones[4]; };
#define p vec4(u, 1.0)
";

/// By columns.
type Matrix = [[f64; 4]; 4];

fn product(a: &Matrix, b: &Matrix) -> Matrix {
    b.map(|column| std::array::from_fn(|row| (0..4).map(|k| a[k][row] * column[k]).sum()))
}

fn transposed(matrix: &Matrix) -> Matrix {
    std::array::from_fn(|row| matrix.map(|column| column[row]))
}

fn moved([x, y, z]: [f64; 3]) -> Matrix {
    [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [x, y, z, 1.0]]
}

fn turned(angle: f64) -> Matrix {
    let (s, c) = angle.sin_cos();
    let about_y = [[c, 0.0, -s, 0.0], [0.0, 1.0, 0.0, 0.0], [s, 0.0, c, 0.0], [0.0, 0.0, 0.0, 1.0]];
    product(&about_y, &[[1.0, 0.0, 0.0, 0.0], [0.0, c, s, 0.0], [0.0, -s, c, 0.0], [0.0, 0.0, 0.0, 1.0]])
}

/// How many pixels the worst way of optimizing moves a vertex against the mesh's first, and that way.
fn distortion(bench: &Bench, distance: f64) -> (f64, String) {
    let place = [0.8 * distance, 0.3 * distance, -0.52 * distance];
    let model = product(&moved(place), &turned(0.7));
    let view = product(&moved([0.0, 0.0, -DEPTH]), &product(&turned(-0.4), &moved(place.map(|x| -x))));
    let proj = [[0.97, 0.0, 0.0, 0.0], [0.0, 1.73, 0.0, 0.0], [0.0, 0.0, -1.0, -1.0], [0.0, 0.0, -0.1, 0.0]];
    let bone = product(&moved([0.11, 0.23, -0.17]), &turned(0.2));
    let [proj_t, view_t, model_t] = [&proj, &view, &model].map(transposed);
    let view_proj = product(&proj, &view);
    let flat = |sign: f64| [0.8, 0.6, 0.0, -0.6, 0.8, 0.0, sign * place[0], sign * place[1], 1.0];
    let (mut view_2d, model_2d) = (flat(-1.0), flat(1.0));
    (view_2d[6], view_2d[7]) = (0.6 * place[1] - 0.8 * place[0], -0.6 * place[0] - 0.8 * place[1]);
    let centre = [place[0], place[1], place[2], 1.0];
    let matrices = [
        (&["P", "proj"][..], &proj),
        (&["V", "view"], &view),
        (&["M", "model", "models"], &model),
        (&["bone", "bones"], &bone),
        (&["projT"], &proj_t),
        (&["viewT"], &view_t),
        (&["modelT"], &model_t),
        (&["viewProj"], &view_proj),
    ];
    let at_vertex = |number: u32| {
        let vertex = [0.37, 0.61, 0.83].map(|step| (step * f64::from(number)).fract() - 0.5);
        let weights = [0.1 + 0.13 * f64::from(number), 0.9 - 0.13 * f64::from(number)];
        let named = matrices.iter().flat_map(|(names, matrix)| names.iter().map(|&name| (name, matrix.as_flattened())));
        let mut inputs: Vec<(&str, &[f64])> = named.collect();
        inputs.extend([("u", &vertex[..]), ("a", &[1.0]), ("b", &weights[..1]), ("c", &weights[1..]), ("v", &place)]);
        inputs.extend([("centre", &centre[..]), ("view2d", &view_2d), ("model2d", &model_2d), ("i", &[1.0])]);
        bench.results(&inputs)
    };
    let (first_before, first_after) = at_vertex(0);
    let mut worst = (0.0, String::new());
    for (before, after) in (1..6).map(at_vertex) {
        for ((how, after), (_, first_after)) in after.iter().zip(&first_after) {
            for lane in 0..4 {
                let bend = (after[lane] - first_after[lane]) - (before[lane] - first_before[lane]);
                let pixels = bend.abs() / DEPTH * PIXELS_PER_UNIT;
                if pixels.is_nan() || pixels > worst.0 {
                    worst = (pixels, (*how).to_owned());
                }
            }
        }
    }
    worst
}

#[track_caller]
fn assert_keeps_shape(bodies: &[&str]) {
    for body in bodies {
        let Some(bench) = Bench::for_targets(&TARGETS, FloatMode::Default, SCENE, body) else { return };
        for distance in DISTANCES {
            let (pixels, how) = distortion(&bench, distance);
            assert!(pixels < MAX_PIXELS, "{body} bends by {pixels} px at {distance} ({how})");
        }
    }
}

#[test]
fn a_chain_does_not_bend_a_mesh() {
    assert_keeps_shape(&[
        "o = proj * view * model * p;",
        "o = P * V * M * vec4(u, a);",
        "o = proj * (view * model * p);",
        "o = viewProj * model * bone * p;",
        "o = viewProj * model * (bone * p);",
        "o = p * (modelT * viewT * projT);",
        "o = transpose(modelT * viewT) * p;",
        "mat4 m = bone; m = model * m; m = view * m; m = proj * m; o = m * p;",
        "o.xyz = view2d * model2d * vec3(u.xy, 1.0);",
    ]);
}

#[test]
fn a_chain_with_a_matrix_of_the_vertex_does_not_bend_a_mesh() {
    assert_keeps_shape(&[
        "o = proj * view * models[i] * p;",
        "o = viewProj * model * (bones[i] * b + bones[i + 1] * c) * p;",
        "o = viewProj * model * mat4(bone[0], bone[1], bone[2], vec4(u.zxy, 1.0)) * p;",
    ]);
}

#[test]
fn a_chain_that_is_spelled_out_does_not_bend_a_mesh() {
    assert_keeps_shape(&[
        "mat4 m = view * model; o = m[0] * u.x + m[1] * u.y + m[2] * u.z + m[3];",
        "mat4 m = view * models[i]; o = m[0] * u.x + m[1] * u.y + m[2] * u.z + m[3] * a;",
        "o.xyz = mat4x3(view * models[i]) * p;",
    ]);
}

#[test]
fn a_precise_form_that_was_written_by_hand_stays_precise() {
    assert_keeps_shape(&[
        "o = view * model[3] + view * (mat3x4(model) * u);",
        "o = view * (mat3x4(models[i]) * u) + view * models[i][3] * a;",
        "o = view * vec4(v, 1.0) + view * vec4(u, 0.0);",
        "o = view * vec4(u, 0.0) + bone[3] + view * centre;",
        "o.x = dot(viewT[0], vec4(v, a)) + dot(viewT[0], vec4(u, 0.0));",
        "o = view[0] * v.x + view[1] * v.y + view[2] * v.z + view[3] + view[0] * u.x + view[1] * u.y + view[2] * u.z;",
        "o = vec4(u, 0.0) + view * vec4(v, a);",
    ]);
}

#[test]
fn the_fast_form_does_bend_it() {
    let body = "o = proj * view * model * p;";
    let Some(bench) = Bench::for_targets(&TARGETS[..1], FloatMode::Fast, SCENE, body) else { return };
    assert!(distortion(&bench, 1e5).0 > 1.0);
}
