//! Other stages, versions and sizes: the output is valid, keeps their instructions, and still translates.

use std::process::Command;

use eggshade::internals::ir::InstKind;
use eggshade::internals::pipeline::Options;
use spirv::Op as Spv;

use crate::{common, count, count_kind, function, or_skip, rewrite};

/// A function whose product the optimizer regroups.
const HELPER: &str = "vec4 bent(vec4 v) { if (v.x > 0.0) return outerProduct(v, cos(v)) * mat4(v, v.yzwx, v.zwxy, v.wxyz) * v; return sin(v); }";

/// Compiles, rewrites and optimizes a shader, and gives the input.
#[track_caller]
fn check(stage: &str, environment: &str, head: &str, main: &str, kept: &[Spv]) -> Option<Vec<u32>> {
    let source = format!("#version 460\n{head}\n{HELPER}\nvoid main() {{ {main} }}");
    let input = common::glsl_with(stage, &source, &["--target-env", environment])?;
    let (optimized, _) = eggshade::optimize(&input, &Options::default()).unwrap();
    assert_ne!(optimized, input, "nothing was optimized");
    common::validate(&optimized);
    for output in [rewrite(&input), optimized] {
        assert_eq!(output[1], input[1], "the version");
        for &op in kept.iter().chain(&[Spv::Capability, Spv::ExecutionMode]) {
            assert_eq!(count(&output, op), count(&input, op), "{op:?}");
        }
        assert!(kept.iter().all(|&op| count(&output, op) > 0));
        for language in [&["--vulkan-semantics"][..], &["--msl", "--msl-version", "30000"]] {
            let translates = |words: &[u32]| {
                common::run(Command::new("spirv-cross").args(language).arg("-"), &common::to_bytes(words))
            };
            if common::have("spirv-cross") && translates(&input).status == Some(0) {
                translates(&output).ok();
            }
        }
    }
    assert_eq!(count(&rewrite(&input), Spv::FunctionCall), 0);
    Some(input)
}

#[test]
fn geometry_keeps_the_stores_of_each_vertex() {
    let head = "layout(points) in; layout(line_strip, max_vertices = 2) out;";
    let main = "gl_Position = bent(gl_in[0].gl_Position); EmitVertex(); gl_Position = vec4(1.0); EmitVertex(); EndPrimitive();";
    let input = or_skip!(check("geom", "vulkan1.0", head, main, &[Spv::EmitVertex, Spv::EndPrimitive]));
    assert_eq!(count_kind(&function(&input), InstKind::StoreOutput), 2);
}

#[test]
fn tessellation_control_reads_what_other_invocations_wrote() {
    let head = "layout(vertices = 3) out; layout(location = 0) patch out vec4 shared_value;";
    let main = "shared_value = bent(gl_in[0].gl_Position); barrier(); gl_TessLevelInner[0] = shared_value.x;";
    let input = or_skip!(check("tesc", "vulkan1.0", head, main, &[Spv::ControlBarrier]));
    assert_eq!(count_kind(&function(&input), InstKind::Load), 1);
}

#[test]
fn tessellation_evaluation() {
    let main = "gl_Position = bent(gl_in[0].gl_Position) * gl_TessCoord.x + gl_in[1].gl_Position * gl_TessCoord.y;";
    check("tese", "vulkan1.0", "layout(triangles) in;", main, &[]);
}

#[test]
fn task_and_mesh() {
    let head =
        "#extension GL_EXT_mesh_shader : require\ntaskPayloadSharedEXT vec4 payload; layout(local_size_x = 3) in;";
    let task = "payload = bent(vec4(gl_WorkGroupID.x)); EmitMeshTasksEXT(gl_WorkGroupID.y * 2u, 1, 1);";
    check("task", "vulkan1.3", head, task, &[Spv::EmitMeshTasksEXT]);
    let mesh = "SetMeshOutputsEXT(3, 1); gl_MeshVerticesEXT[gl_LocalInvocationIndex].gl_Position = bent(payload);
        gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);";
    let head = format!("{head} layout(triangles, max_vertices = 3, max_primitives = 1) out;");
    check("mesh", "vulkan1.3", &head, mesh, &[Spv::SetMeshOutputsEXT]);
}

#[test]
fn ray_tracing_reads_the_payload_again_after_a_trace() {
    let head = "#extension GL_EXT_ray_tracing : require
        layout(binding = 0) uniform accelerationStructureEXT scene; layout(binding = 1, rgba8) uniform image2D image;
        layout(location = 0) rayPayloadEXT vec4 payload;";
    let main = "vec4 before = payload; traceRayEXT(scene, 0, 255, 0, 0, 0, vec3(0), 0.0, vec3(1), 9.0, 0);
        imageStore(image, ivec2(gl_LaunchIDEXT.xy), bent(payload + before));";
    let input = or_skip!(check("rgen", "vulkan1.2", head, main, &[Spv::TraceRayKHR, Spv::ImageWrite]));
    assert_eq!(count_kind(&function(&input), InstKind::Load), 2);
    let head = "#extension GL_EXT_ray_tracing : require\nlayout(location = 0) rayPayloadInEXT vec4 payload;";
    let main = "if (bent(payload).x > gl_HitTEXT) ignoreIntersectionEXT; terminateRayEXT;";
    check("rahit", "vulkan1.2", head, main, &[Spv::IgnoreIntersectionKHR, Spv::TerminateRayKHR]);
}

#[test]
fn an_intersection_shader_reads_the_distance_again_after_a_report() {
    let head = "#extension GL_EXT_ray_tracing : require\nhitAttributeEXT vec4 hit;";
    let main = "hit = bent(vec4(gl_WorldRayOriginEXT, 1.0));
        reportIntersectionEXT(gl_RayTmaxEXT * 0.5, 0); reportIntersectionEXT(gl_RayTmaxEXT * 0.5, 1);";
    let input = or_skip!(check("rint", "vulkan1.2", head, main, &[Spv::ReportIntersectionKHR]));
    assert_eq!(count_kind(&function(&input), InstKind::LoadInput), 3);
}

#[test]
fn ray_queries_and_subgroups() {
    let head = "#extension GL_EXT_ray_query : require\n#extension GL_KHR_shader_subgroup_arithmetic : require
        layout(binding = 0) uniform accelerationStructureEXT scene; layout(binding = 1) buffer B { vec4 v; uint hits; };";
    let main = "rayQueryEXT query; rayQueryInitializeEXT(query, scene, 0, 255, bent(v).xyz, 0.0, vec3(1), 9.0);
        while (rayQueryProceedEXT(query)) atomicAdd(hits, 1u); v.x = subgroupAdd(rayQueryGetIntersectionTEXT(query, true));";
    check("comp", "vulkan1.2", head, main, &[Spv::RayQueryProceedKHR, Spv::AtomicIAdd, Spv::GroupNonUniformFAdd]);
}

#[test]
fn a_switch_on_a_specialized_argument() {
    let head = "layout(constant_id = 0) const uint flags = 0u; layout(location = 0) out vec4 color;
        float f(uint mode) { switch (mode) { case 1u: return gl_FragCoord.x; default: return 0.0; } }";
    check("frag", "vulkan1.0", head, "color = bent(vec4(f(flags & 3u)));", &[Spv::Switch]);
}

#[test]
fn every_version() {
    let head = "layout(location = 0) in vec4 a; layout(location = 0) out vec4 color; vec4 global;
        struct S { vec4 v; float f[2]; }; layout(binding = 0) uniform U { S s; }; layout(binding = 1) uniform sampler2D image;";
    let main = "S copy = s; global = bent(copy.v); vec4 other = textureOffset(image, a.xy, ivec2(1, -1)), whole;
        if (a.x > copy.f[1]) global = other; if (a.y < 0.0) discard; color = global + modf(a, whole) + dFdx(whole);";
    for minor in 0..=6 {
        check("frag", &format!("spirv1.{minor}"), head, main, &[Spv::ImageSampleImplicitLod, Spv::DPdx]);
    }
}

#[test]
fn every_size_and_buffer_addresses() {
    let head = "#extension GL_EXT_shader_explicit_arithmetic_types : require\n#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next; i8vec2 b; u16vec2 s; int64_t l; f16vec2 h; double d; vec4 v; };
        layout(push_constant) uniform P { Node node; };";
    let main = "Node n = node.next; n.b = n.b * int8_t(-3) >> n.b.yx; n.s = n.s / uint16_t(7) + u16vec2(n.b);
        n.l = (n.l << n.s.x) - 0x123456789l; n.h = n.h * 0.5hf - f16vec2(n.d); n.d = n.d * 0.1lf + double(n.l);
        n.v = bent(n.v) + uintBitsToFloat(pack32(n.s.yx));";
    check("comp", "vulkan1.2", head, main, &[Spv::UDiv, Spv::TypeForwardPointer]);
}
