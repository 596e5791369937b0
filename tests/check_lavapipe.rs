//! The operation table against lavapipe, so that the checker and the optimizer cannot share one wrong idea of an
//! operation. Each operation is spelled in GLSL here, and run on edge values at each size.
#![cfg(feature = "vulkan")]

mod common;

use ash::vk;
use eggshade::internals::ir::{Lanes, Mode, Node, Op, Operand, Properties, Scalar, Shape, Type, Value, evaluate};
use eggshade::internals::tools::check::Edges;
use eggshade::internals::tools::measure::{Device, Purpose, Vulkan};

const SAMPLES: usize = 128;
/// A value is at most a 3 by 3 matrix, one scalar to a 64-bit word.
const VALUE_WORDS: usize = 9;
/// Three operands and a result.
const SAMPLE_WORDS: usize = 4 * VALUE_WORDS;

/// The operation in GLSL, over `a`, `b` and `c`. `R` is the result's type, and `S` the signed type of `a`.
/// Where NIR defines more than GLSL does, the extra is written out.
fn glsl(op: Op) -> &'static str {
    use Op::*;
    match op {
        Const | Input | Undef | Vec | Swizzle | Mat | Column | Fsub | Isub => "",
        // GLSL has no word for these. The test of the SPIR-V writer compares them with their spellings.
        Fltu | Fgeu | Fequ | Fneo | F2f16Rtz | Bfi | BitfieldInsert | Urol | Uror => "",
        UaddSat | UsubSat | IaddSat | IsubSat => "",
        Bitcast => "recast(a)",
        Bcsel => "a ? b : c",
        Fneg | Ineg => "-a",
        Fabs => "abs(a)",
        Fsat => "clamp(a, R(0), R(1))",
        Fsign => "sign(a)",
        Fadd | Iadd => "a + b",
        Fmul | Imul | Fmatmul => "a * b",
        Fmulz => "(b == 0 ? 0 : a) * (a == 0 ? 0 : b)",
        Ffma => "fma(a, b, c)",
        Ffmaz => "fma(b == 0 ? 0 : a, a == 0 ? 0 : b, c)",
        Fdiv | Udiv => "a / b",
        Frcp => "R(1) / a",
        Fsqrt => "sqrt(a)",
        Frsq => "inversesqrt(a)",
        Fexp2 => "exp2(a)",
        Flog2 => "log2(a)",
        Fpow => "pow(a, b)",
        Fsin => "sin(a)",
        Fcos => "cos(a)",
        Ftan => "tan(a)",
        Fasin => "asin(a)",
        Facos => "acos(a)",
        Fatan => "atan(a)",
        Fatan2 => "atan(a, b)",
        Fsinh => "sinh(a)",
        Fcosh => "cosh(a)",
        Ftanh => "tanh(a)",
        Fasinh => "asinh(a)",
        Facosh => "acosh(a)",
        Fatanh => "atanh(a)",
        Ldexp => "ldexp(a, int(b))",
        Fmodf => "modf(a, a)",
        Frem => "a - b * trunc(a / b)",
        Frefract => "refract(a, b, c)",
        Ffaceforward => "faceforward(a, b, c)",
        BitfieldReverse => "bitfieldReverse(uint(a))",
        BitCount => "bitCount(uint(a))",
        FindLsb => "findLSB(uint(a))",
        UfindMsb => "findMSB(uint(a))",
        IfindMsb => "findMSB(int(a))",
        UaddCarry => "(uint64_t(a) + b) >> 32",
        UsubBorrow => "a < b",
        UmulHigh => "(uint64_t(a) * b) >> 32",
        ImulHigh => "(int64_t(S(a)) * S(b)) >> 32",
        PackHalf2x16Split => "packHalf2x16(vec2(a, b))",
        PackHalf2x16 => "packHalf2x16(a)",
        UnpackHalf2x16SplitX => "unpackHalf2x16(a).x",
        UnpackHalf2x16SplitY => "unpackHalf2x16(a).y",
        UnpackHalf2x16 => "unpackHalf2x16(a)",
        UnpackUnorm4x8 => "unpackUnorm4x8(a)",
        UnpackUnorm2x16 => "unpackUnorm2x16(a)",
        UnpackSnorm4x8 => "unpackSnorm4x8(a)",
        UnpackSnorm2x16 => "unpackSnorm2x16(a)",
        Fmin => "nmin(a, b)",
        Umin => "min(a, b)",
        Fmax => "nmax(a, b)",
        Umax => "max(a, b)",
        Ffloor => "floor(a)",
        Fceil => "ceil(a)",
        Ftrunc => "trunc(a)",
        FroundEven => "roundEven(a)",
        Ffract => "fract(a)",
        Flt | Ult => "a < b",
        Fge | Uge => "a >= b",
        Feq | Ieq => "a == b",
        Fneu | Ine => "a != b",
        Fmod => "mod(a, b)",
        Flrp => "mix(a, b, c)",
        Fexp => "exp(a)",
        Flog => "log(a)",
        Fstep => "step(a, b)",
        Fsmoothstep => "smoothstep(a, b, c)",
        Fdot => "dot(a, b)",
        Flength => "length(a)",
        Fdistance => "distance(a, b)",
        Fnormalize => "normalize(a)",
        Fdirection => "a / max(abs(a.x), max(abs(a.y), abs(a.z)))",
        Fcross => "cross(a, b)",
        Freflect => "reflect(a, b)",
        Ftranspose => "transpose(a)",
        Fdeterminant => "determinant(a)",
        Finverse => "inverse(a)",
        Iabs => "abs(S(a))",
        Isign => "sign(S(a))",
        Umod => "a % b",
        Idiv => "S(a) / S(b)",
        Irem => "S(a) - S(a) / S(b) * S(b)",
        Imod => "S(a) % S(b)",
        Imin => "min(S(a), S(b))",
        Imax => "max(S(a), S(b))",
        Inot => "~a",
        Iand => "a & b",
        Ior => "a | b",
        Ixor => "a ^ b",
        Ishl => "a << b",
        Ishr => "S(a) >> b",
        Ushr => "a >> b",
        Ilt => "S(a) < S(b)",
        Ige => "S(a) >= S(b)",
        ExtractU8 => "unpack8(uint(a >> (b / 4 * 32)))[uint(b % 4)]",
        ExtractI8 => "unpack8(int(a >> (b / 4 * 32)))[uint(b % 4)]",
        ExtractU16 => "unpack16(uint64_t(a))[uint(b)]",
        ExtractI16 => "unpack16(int64_t(a))[uint(b)]",
        Ubfe => "bitfieldExtract(a, int(b & 31), int(min(c & 31, 32 - (b & 31))))",
        Ibfe => "bitfieldExtract(int(a), int(b & 31), int(min(c & 31, 32 - (b & 31))))",
        UbitfieldExtract => "bitfieldExtract(uint(a), int(b), int(c))",
        IbitfieldExtract => "bitfieldExtract(int(a), int(b), int(c))",
        F2i8 => "int8_t(a)",
        F2i16 => "int16_t(a)",
        F2i32 => "int32_t(a)",
        F2i64 => "int64_t(a)",
        I2f16 | I2f32 | I2f64 | I2i8 | I2i16 | I2i32 | I2i64 => "S(a)",
        F2f16 | F2f32 | F2f64 | F2u8 | F2u16 | F2u32 | F2u64 | U2f16 | U2f32 | U2f64 => "a",
        U2u8 | U2u16 | U2u32 | U2u64 | B2f16 | B2f32 | B2f64 | B2i8 | B2i16 | B2i32 | B2i64 => "a",
    }
}

/// Whether Vulkan lets the result be some way off. These get ordinary inputs and a tolerance.
fn is_approximate(op: Op) -> bool {
    op.has(Properties::APPROXIMATE) || matches!(op, Op::Ffma | Op::Ffmaz | Op::Ffaceforward)
}

/// An operation at one type.
struct Trial {
    node: Node,
    operands: Vec<Type>,
}

fn trials() -> Vec<Trial> {
    let scalars = [16, 32, 64].map(Type::float).into_iter().chain([8, 16, 32, 64].map(Type::int));
    let mut trials: Vec<Trial> = Vec::new();
    for (&op, scalar) in
        Op::ALL.iter().filter(|&&op| !glsl(op).is_empty()).flat_map(|op| scalars.clone().map(move |ty| (op, ty)))
    {
        let shaped = match op.signature().shape {
            Shape::Lanewise => scalar,
            Shape::Special => scalar.with_lanes(3).with_columns(3),
            _ => scalar.with_lanes(3),
        };
        let fitting = |wanted: &Operand| if let Operand::Sized(ty) = wanted { *ty } else { shaped };
        let mut operands: Vec<Type> = op.signature().operands.iter().map(fitting).collect();
        match op {
            Op::Frefract => operands[2] = scalar,
            Op::PackHalf2x16 => operands[0].lanes = 2,
            _ => {}
        }
        // GLSL has these at 32 bits only, or with too little precision to compare at 16.
        let only_32 = is_approximate(op)
            || op == Op::Ftranspose
            || op.extracts_field()
            || op.counts_bits()
            || matches!(op, Op::Ldexp | Op::UaddCarry | Op::UmulHigh | Op::ImulHigh);
        let is_new = !trials.iter().any(|known| known.node.op == op && known.operands == operands);
        if let Some(ty) = op.result_type(&operands).filter(|_| is_new && (!only_32 || scalar.bits == 32)) {
            let args: Vec<Value> = (0..operands.len()).map(Value::from).collect();
            trials.push(Trial { node: Node::new(op, ty, &args, Mode::FREE, 0), operands });
        }
    }
    trials
}

fn type_name(ty: Type) -> String {
    match (ty.size(), ty.is_float()) {
        (9, _) => "mat3".into(),
        (lanes @ 2.., _) => format!("vec{lanes}"),
        _ if ty.is_bool() => "bool".into(),
        (_, float) => format!("{}{}_t", if float { "float" } else { "uint" }, ty.bits),
    }
}

fn source(trials: &[Trial]) -> String {
    let mut text = "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_spirv_intrinsics : require
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer Words { uint64_t words[]; };
        float16_t recast(uint16_t x) { return uint16BitsToHalf(x); }
        float32_t recast(uint32_t x) { return uintBitsToFloat(x); }
        float64_t recast(uint64_t x) { return uint64BitsToDouble(x); }
        uint16_t recast(float16_t x) { return halfBitsToUint16(x); }
        uint32_t recast(float32_t x) { return floatBitsToUint(x); }
        uint64_t recast(float64_t x) { return doubleBitsToUint64(x); }\n"
        .to_owned();
    // GLSL's own `min` and `max` leave NaN open.
    for (name, id) in [("nmin", 79), ("nmax", 80)] {
        for ty in [16, 32, 64].map(|bits| type_name(Type::float(bits))) {
            text += &format!("spirv_instruction(set = \"GLSL.std.450\", id = {id}) {ty} {name}({ty} a, {ty} b);\n");
        }
    }
    text += "void main() {\n";
    for (number, Trial { node, operands }) in trials.iter().enumerate() {
        let word = |value: usize, lane: usize| format!("words[at + {}]", value * VALUE_WORDS + lane);
        text += &format!("{{ uint at = ({number} * {SAMPLES} + gl_GlobalInvocationID.x) * {SAMPLE_WORDS};\n");
        for (index, (ty, name)) in operands.iter().zip(["a", "b", "c"]).enumerate() {
            let read = |lane| {
                if ty.is_float() {
                    format!("recast(uint{}_t({}))", ty.bits, word(index, lane))
                } else {
                    word(index, lane)
                }
            };
            text += &format!(
                "{0} {name} = {0}({1});\n",
                type_name(*ty),
                (0..ty.size()).map(read).collect::<Vec<_>>().join(", ")
            );
        }
        let result = type_name(node.ty);
        let spelled =
            glsl(node.op).replace("R(", &format!("{result}(")).replace("S(", &format!("int{}_t(", operands[0].bits));
        text += &format!("precise {result} r = {result}({spelled});\n");
        for lane in 0..node.ty.size() {
            let part = match node.ty.size() {
                9 => format!("r[{}][{}]", lane / 3, lane % 3),
                2.. => format!("r[{lane}]"),
                _ => "r".into(),
            };
            text +=
                &format!("{} = uint64_t({}({part}));\n", word(3, lane), if node.ty.is_float() { "recast" } else { "" });
        }
        text += "}\n";
    }
    text + "}\n"
}

/// Runs a compute shader over one buffer. The process ends soon after, and destroying the device frees the rest.
fn dispatch(device: &Device, code: &[u32], words: &mut [u64]) -> Result<(), vk::Result> {
    let (gpu, size, storage) = (&device.handle, size_of_val(words) as u64, vk::DescriptorType::STORAGE_BUFFER);
    // SAFETY: each handle is this device's, each description outlives its call, and the mapping is read only once
    // the queue is idle. Lavapipe's one memory type is coherent host memory.
    unsafe {
        let buffer = gpu.create_buffer(
            &vk::BufferCreateInfo::default().size(size).usage(vk::BufferUsageFlags::STORAGE_BUFFER),
            None,
        )?;
        let needed = gpu.get_buffer_memory_requirements(buffer).size;
        let memory = gpu.allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(needed), None)?;
        gpu.bind_buffer_memory(buffer, memory, 0)?;
        let mapped = gpu.map_memory(memory, 0, size, vk::MemoryMapFlags::empty())?.cast::<u64>();
        mapped.copy_from(words.as_ptr(), words.len());

        let compute = vk::ShaderStageFlags::COMPUTE;
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(storage)
            .descriptor_count(1)
            .stage_flags(compute)];
        let layouts =
            [gpu.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                None,
            )?];
        let sizes = [vk::DescriptorPoolSize { ty: storage, descriptor_count: 1 }];
        let pool =
            gpu.create_descriptor_pool(&vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes), None)?;
        let sets = gpu.allocate_descriptor_sets(
            &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts),
        )?;
        let whole = [vk::DescriptorBufferInfo { buffer, offset: 0, range: size }];
        gpu.update_descriptor_sets(
            &[vk::WriteDescriptorSet::default().dst_set(sets[0]).descriptor_type(storage).buffer_info(&whole)],
            &[],
        );

        let layout =
            gpu.create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts), None)?;
        let module = gpu.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)?;
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(compute).module(module).name(c"main");
        let description = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout)];
        let pipeline =
            gpu.create_compute_pipelines(vk::PipelineCache::null(), &description, None).map_err(|(_, error)| error)?[0];

        let pool = gpu
            .create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(device.queue_family), None)?;
        let commands = gpu.allocate_command_buffers(
            &vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1),
        )?;
        gpu.begin_command_buffer(commands[0], &vk::CommandBufferBeginInfo::default())?;
        gpu.cmd_bind_pipeline(commands[0], vk::PipelineBindPoint::COMPUTE, pipeline);
        gpu.cmd_bind_descriptor_sets(commands[0], vk::PipelineBindPoint::COMPUTE, layout, 0, &sets, &[]);
        gpu.cmd_dispatch(commands[0], SAMPLES as u32 / 8, 1, 1);
        gpu.end_command_buffer(commands[0])?;
        let queue = gpu.get_device_queue(device.queue_family, 0);
        gpu.queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&commands)], vk::Fence::null())?;
        gpu.queue_wait_idle(queue)?;
        mapped.copy_to(words.as_mut_ptr(), words.len());
    }
    Ok(())
}

/// Operands for which the table defines a result, and that result.
fn draw(Trial { node, operands }: &Trial, edges: &mut Edges) -> Option<(Vec<Lanes>, Vec<Scalar>)> {
    // Vulkan leaves open a large exponent, the rounding of a packed half, and unpacked halves that are denormal.
    let mut lane = |ty: Type| {
        Some(match node.op {
            Op::Ldexp if !ty.is_float() => Scalar::new(ty, edges.below(41).wrapping_sub(20)),
            Op::PackHalf2x16 | Op::PackHalf2x16Split => {
                Scalar::from_float(ty, edges.everyday_float(Type::float(16), true).float())
            }
            Op::UnpackHalf2x16 | Op::UnpackHalf2x16SplitX | Op::UnpackHalf2x16SplitY => {
                Scalar::new(ty, edges.scalar(ty).bits | 0x0400_0400)
            }
            op if ty.is_float() && (is_approximate(op) || op == Op::Ldexp) => edges.everyday_float(ty, true),
            _ => edges.scalar(ty),
        })
    };
    let values: Vec<Lanes> = operands.iter().map(|ty| (0..ty.size()).map(|_| lane(ty.scalar())).collect()).collect();
    let args: Vec<_> = operands.iter().zip(&values).map(|(ty, lanes)| (*ty, &lanes[..])).collect();
    let result: Vec<Scalar> = evaluate(node, &args).into_iter().collect::<Option<_>>()?;
    // Vulkan lets denormals be flushed, and leaves approximate results outside their domains open.
    let is_denormal = |value: &Scalar| {
        value.ty.is_float()
            && value.float() != 0.0
            && value.bits & Scalar::from_float(value.ty, f64::INFINITY).bits == 0
    };
    let is_open = |value: &Scalar| is_denormal(value) || (is_approximate(node.op) && !value.float().is_finite());
    let edges_reversed = node.op == Op::Fsmoothstep && values[0][0]?.float() >= values[1][0]?.float();
    (!edges_reversed && !values.iter().flatten().flatten().chain(&result).any(is_open)).then_some((values, result))
}

fn agrees(op: Op, ours: Scalar, theirs: Scalar) -> bool {
    let (x, y) = (ours.float(), theirs.float());
    match () {
        _ if is_approximate(op) => (x - y).abs() <= 1e-3 * x.abs().max(1.0),
        // Without float controls, Vulkan does not keep the sign of a zero.
        _ if ours.ty.is_float() && (op.has(Properties::MODE) || op == Op::Fneg) => x == y || ours.same(theirs),
        _ => ours.same(theirs),
    }
}

#[test]
fn every_operation_computes_what_lavapipe_does() {
    let open = || {
        let vulkan = Vulkan::load().ok()?;
        let number = vulkan.devices().ok()?.iter().position(|device| device.name.contains("llvmpipe"))?;
        vulkan.open(number, Purpose::Statistics).ok()
    };
    let Some(device) = open() else { return common::skip("lavapipe is not installed") };
    let trials = trials();
    let Some(code) = common::glsl_with("comp", &source(&trials), &["--target-env", "vulkan1.2"]) else { return };

    // Mesa 22's lavapipe gives OpSMod the dividend's sign, where SPIR-V asks for the divisor's.
    let has_wrong_modulo = device.info.driver.contains("Mesa 22.");
    let mut edges = Edges::new(0, false);
    let drawn = trials.iter().map(|trial| {
        let is_trusted = |(values, _): &(Vec<Lanes>, _)| {
            let is_negative = |operand: usize| values[operand][0].is_some_and(|value| value.signed() < 0);
            !(has_wrong_modulo && trial.node.op == Op::Imod && is_negative(0) != is_negative(1))
        };
        (0..400 * SAMPLES).filter_map(|_| draw(trial, &mut edges)).filter(is_trusted).take(SAMPLES).collect()
    });
    let drawn: Vec<Vec<_>> = drawn.collect();
    let mut words = vec![0; trials.len() * SAMPLES * SAMPLE_WORDS];
    for (samples, words) in drawn.iter().zip(words.chunks_mut(SAMPLES * SAMPLE_WORDS)) {
        for ((values, _), words) in samples.iter().zip(words.chunks_mut(SAMPLE_WORDS)) {
            for (lanes, words) in values.iter().zip(words.chunks_mut(VALUE_WORDS)) {
                lanes.iter().flatten().zip(words).for_each(|(lane, word)| *word = lane.bits);
            }
        }
    }
    dispatch(&device, &code, &mut words).unwrap();

    let (mut compared, mut wrong) = (0, Vec::new());
    for ((Trial { node, operands }, samples), words) in
        trials.iter().zip(&drawn).zip(words.chunks(SAMPLES * SAMPLE_WORDS))
    {
        compared += samples.len();
        wrong.extend(samples.iter().zip(words.chunks(SAMPLE_WORDS)).find_map(|((values, result), words)| {
            let theirs = words[3 * VALUE_WORDS..].iter().map(|&bits| Scalar::new(node.ty, bits));
            let (ours, theirs) = result.iter().zip(theirs).find(|(ours, theirs)| !agrees(node.op, **ours, *theirs))?;
            let values: Vec<String> = values.iter().flatten().flatten().map(Scalar::to_string).collect();
            Some(format!("{} of {} {}: {ours} here, {theirs} there", node.op, operands[0], values.join(" ")))
        }));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(compared * 10 > trials.len() * SAMPLES * 9, "only {compared} results were compared");
}
