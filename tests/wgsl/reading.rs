//! WGSL becomes valid SPIR-V that keeps WGSL's promises.

use std::collections::{BTreeMap, BTreeSet};

use spirv::{BuiltIn, Decoration, Op, StorageClass};

use crate::{changes, common, count, machine, opt, spirv};

/// The storage classes of all pointers to types that have an explicit layout somewhere inside. spirv-val lets
/// `Private` and `Function` pass in older versions of SPIR-V.
fn classes_with_layout(words: &[u32]) -> BTreeSet<String> {
    let (mut laid_out, mut classes) = (BTreeSet::new(), BTreeSet::new());
    let is_layout = |kind| matches!(Decoration::from_u32(kind), Some(Decoration::Offset | Decoration::ArrayStride));
    for (op, operands) in machine::instructions(words) {
        match (op, operands) {
            (Op::Decorate, &[id, kind, ..]) | (Op::MemberDecorate, &[id, _, kind, ..]) if is_layout(kind) => {
                laid_out.insert(id);
            }
            (Op::TypeStruct | Op::TypeArray, [id, parts @ ..]) if parts.iter().any(|part| laid_out.contains(part)) => {
                laid_out.insert(*id);
            }
            (Op::TypePointer, [_, class, pointee]) if laid_out.contains(pointee) => {
                classes.insert(format!("{:?}", StorageClass::from_u32(*class).unwrap()));
            }
            _ => {}
        }
    }
    classes
}

#[test]
fn only_buffers_have_an_explicit_layout() {
    let source = "
        struct Inner { m: mat2x2f, v: array<vec4f, 2> }
        struct Outer { a: f32, inner: array<Inner, 2> }
        struct Block { inner: Inner }
        struct Open { head: Inner, tail: array<Outer> }
        @group(0) @binding(0) var<storage, read_write> open: Open;
        @group(0) @binding(1) var<uniform> fixed: Outer;
        @group(0) @binding(2) var<storage> many: binding_array<Block, 2>;
        var<workgroup> tile: array<Outer, 2>;
        var<workgroup> counts: array<atomic<u32>, 4>;
        var<private> own: Inner;
        fn pick(from_: Outer, i: u32) -> Inner { if i > 1 { return own; } return from_.inner[i]; }
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
            var local = fixed;
            var block = many[1];
            own = block.inner;
            local.inner[i] = open.head;
            tile[i] = local;
            workgroupBarrier();
            open.tail[atomicAdd(&counts[i], 1)] = tile[1 - i];
            open.head = pick(open.tail[i], i);
        }";
    let source = format!("enable wgpu_binding_array; {source}");
    let unoptimized = eggshade::Program::parse(source.as_bytes()).unwrap().words().unwrap().to_vec();
    common::validate(&unoptimized);
    for words in [unoptimized, spirv(&source, "")] {
        assert_eq!(Vec::from_iter(classes_with_layout(&words)), ["StorageBuffer", "Uniform"]);
        assert_eq!(words[1], 0x1_0000);
    }
}

fn copy_through_a_variable(length: usize) -> String {
    format!(
        "struct Pair {{ a: u32, b: array<u32, {length}> }}
        @group(0) @binding(0) var<storage, read_write> pairs: array<Pair, 2>;
        @compute @workgroup_size(1) fn main() {{ var p = pairs[0]; p.b[p.a] += 10; pairs[1] = p; }}"
    )
}

#[test]
fn a_value_is_whole_on_its_way_between_layouts() {
    let words = spirv(copy_through_a_variable(2), "");
    assert_eq!(changes(&words, &[1, 2, 3]), BTreeMap::from([(3, 1), (4, 2), (5, 13)]));
}

#[test]
fn a_huge_copy_is_one_instruction_of_a_later_version() {
    let words = spirv(copy_through_a_variable(100_000), "");
    assert!(words[1] == 0x1_0400 && words.len() < 1000, "{} words", words.len());
    assert_eq!(Vec::from_iter(classes_with_layout(&words)), ["StorageBuffer"]);
}

#[test]
fn a_shift_count_is_taken_modulo_the_width() {
    let source = "@group(0) @binding(0) var<storage, read_write> d: array<u32, 4>;
        @compute @workgroup_size(1) fn main() {
            let lanes = vec2(-8, 8) >> vec2(d[0], d[1]);
            d[2] = (1u << d[0]) + u32(lanes.x + lanes.y);
        }";
    assert_eq!(changes(&spirv(source, ""), &[33, 64]), [(2, 2 + 4)].into());
}

#[test]
fn an_index_out_of_bounds_stays_inside_its_array() {
    let source = "
        struct Data { index: u32, out: array<u32, 5>, after: u32 }
        @group(0) @binding(0) var<storage, read_write> d: Data;
        var<private> own: array<u32, 2>;
        @compute @workgroup_size(1) fn main() {
            let i = d.index;
            var local = array(1u, 2u, 3u);
            local[i] = 7;
            own[i32(i)] = 8;
            let lanes = vec3(4u, 5u, 6u);
            d.out[0] = local[2];
            d.out[1] = own[1];
            d.out[2] = lanes[i];
            d.out[i] = 9;
        }";
    // The machine panics on an index out of bounds.
    for index in [5, 1 << 31, u32::MAX] {
        assert_eq!(changes(&spirv(source, ""), &[index]), BTreeMap::from([(1, 7), (2, 8), (3, 6), (5, 9)]));
    }
    let unchecked = spirv(source, "--no-bounds-checks");
    assert_eq!(changes(&unchecked, &[1]), changes(&spirv(source, ""), &[1]));
    assert_eq!(count(&unchecked, Op::ExtInst), 0);
}

#[test]
fn runtime_arrays_and_texels_are_checked_against_their_real_size() {
    let source = "
        @group(0) @binding(0) var<storage, read_write> d: array<u32>;
        @group(0) @binding(1) var t: texture_2d<u32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) g: vec3u) {
            d[g.z] = textureLoad(t, g.xy, g.z).x;
        }";
    for (flags, queries) in [("", 1), ("--no-bounds-checks", 0)] {
        let words = spirv(source, flags);
        for op in [Op::ArrayLength, Op::ImageQuerySizeLod, Op::ImageQueryLevels] {
            assert_eq!(count(&words, op), queries, "{op:?} {flags}");
        }
    }
}

#[test]
fn a_binding_array_of_unknown_length_is_still_read() {
    spirv(
        "enable wgpu_binding_array; @group(0) @binding(0) var all_: binding_array<texture_2d<f32>>;
        @fragment fn main(@location(0) @interpolate(flat) i: u32) -> @location(0) vec4f {
            return textureLoad(all_[i], vec2(0), 0);
        }",
        "",
    );
}

pub const PASS_POSITION: &str = "@vertex fn main(@location(0) p: vec4f) -> @builtin(position) vec4f { return p; }";

#[test]
fn flags_choose_the_y_flip_and_the_point_size() {
    let point_size = [Decoration::BuiltIn as u32, BuiltIn::PointSize as u32];
    for (flags, flips, has_point_size) in [
        ("", 1, false),
        ("--no-flip-y", 0, false),
        ("--no-flip-y --flip-y", 1, false),
        ("--flip-y --no-flip-y --point-size", 0, true),
    ] {
        let words = spirv(PASS_POSITION, flags);
        assert_eq!(count(&words, Op::FNegate), flips, "{flags}");
        let found =
            machine::instructions(&words).any(|(op, operands)| op == Op::Decorate && operands[1..] == point_size);
        assert_eq!(found, has_point_size, "{flags}");
    }
}

pub const OVERRIDES: &str = "
    @id(7) override scale: u32 = 2;
    override offset: i32 = 1;
    override wide: bool = false;
    @group(0) @binding(0) var<storage, read_write> d: array<u32, 2>;
    @compute @workgroup_size(1) fn main() { d[1] = d[0] * scale + u32(offset) + select(0u, 100u, wide); }";

#[test]
fn an_override_is_set_by_its_name_or_its_id() {
    for (flags, expected) in [
        ("", 21),
        ("--specialize 7=3", 31),
        ("--specialize scale=0x10 --specialize offset=-4", 156),
        ("--specialize wide=true --specialize scale=5 --specialize 7=1", 111),
    ] {
        assert_eq!(changes(&spirv(OVERRIDES, flags), &[10])[&1], expected, "{flags}");
    }
    for (setting, cause) in [("scale=1.5", "an integer"), ("wide=2", "true or false"), ("8=1", "`8`"), ("7=-1", "fit")]
    {
        let message = opt(OVERRIDES, &format!("--specialize {setting}")).ends_with(1).stderr;
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn in_a_directory_one_shader_must_have_the_override() {
    let scratch = common::Scratch::new();
    scratch.write("shaders/z.wgsl", OVERRIDES);
    let refusal = scratch.eggshade("opt shaders -o out --specialize scale=3 --specialize scael=3").ends_with(1).stderr;
    assert!(refusal.contains("`scael`") && !scratch.path("out").exists(), "{refusal}");
    scratch.eggshade("opt shaders -o out --specialize scale=3").ok();
    assert_eq!(changes(&common::to_words(&scratch.read("out/z.spv")), &[10])[&1], 31);
}
