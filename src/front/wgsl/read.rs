//! WGSL to SPIR-V, through naga.

use std::thread;

use naga::back::pipeline_constants;
use naga::back::spv::{self, ZeroInitializeWorkgroupMemoryMode as Zeroing};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};

use super::explicit_layout;
use super::overrides::{self, Values};
use super::repair::repair;
use super::{Error, Origin, WgslOptions};
use crate::diagnostic::Diagnostic;
use crate::front::spirv::{Specialization, Specialized};

/// The longest source. naga's time grows with the square of a function's length, and reaches seconds here.
const MAX_SOURCE_BYTES: usize = 1 << 20;
/// Stack for all of naga's work that does not grow with the source.
const BASE_STACK_BYTES: usize = 8 << 20;
/// naga recurses once for each term of `a + b + ...`, on under half of this. Stack that is not touched costs nothing.
const STACK_BYTES_PER_OPERATOR: usize = 2 << 10;

/// A major and a minor version of SPIR-V.
type Version = (u8, u8);

/// The first version of SPIR-V with `OpCopyLogical`.
const WITH_LOGICAL_COPIES: Version = (1, 4);

/// Compiles every entry point into one module.
pub fn compile(
    source: &str,
    options: &WgslOptions,
    specialization: &Specialization,
) -> Result<(Specialized, Origin), Error> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(Error::Other(format!("the source is larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20)));
    }
    let operators = source.bytes().filter(u8::is_ascii_punctuation).count();
    with_room_for(operators, || run_naga(source, options, specialization)).map_err(Error::Other)?
}

/// Runs naga with enough stack for so many operators, and turns its panics into errors.
pub fn with_room_for<T: Send>(operators: usize, work: impl FnOnce() -> T + Send) -> Result<T, String> {
    let roomy = thread::Builder::new().stack_size(BASE_STACK_BYTES + operators * STACK_BYTES_PER_OPERATOR);
    thread::scope(|scope| match roomy.spawn_scoped(scope, work) {
        Ok(naga) => naga.join().map_err(|_| "naga failed on this shader".into()),
        Err(error) => Err(format!("cannot start a thread for naga: {error}")),
    })
}

fn run_naga(
    source: &str,
    options: &WgslOptions,
    specialization: &Specialization,
) -> Result<(Specialized, Origin), Error> {
    let at = |span: Option<naga::Span>, message: String| match span.and_then(naga::Span::to_range) {
        Some(range) => Error::Syntax(Diagnostic::new(message, source, range)),
        None => Error::Other(message),
    };
    let module = naga::front::wgsl::parse_str(source).map_err(|error| {
        let message: Vec<&str> = [error.message()].into_iter().chain(error.notes()).collect();
        at(error.labels().next().map(|label| label.0), message.join("; "))
    })?;
    let (version, info) = validate(&module)
        .map_err(|error| at(error.spans().last().map(|label| label.0), with_causes(error.as_inner())))?;
    if module.entry_points.is_empty() {
        return Err(Error::Other("there is no entry point, such as a @vertex, @fragment or @compute function".into()));
    }
    let Values { by_key, defaulted, unused } = overrides::values(&module, specialization).map_err(Error::Specialize)?;
    let (module, info) = pipeline_constants::process_overrides(&module, &info, None, &by_key)
        .map_err(|error| Error::Other(with_causes(&error)))?;
    let origin =
        Origin { options: *options, source: Some(source.into()), defaulted, is_specialized: !by_key.is_empty() };
    for lang_version in [version, WITH_LOGICAL_COPIES] {
        let words = spv::write_vec(&module, &info, &spv::Options { lang_version, ..settings(&module, options) }, None)
            .map_err(|error| Error::Other(with_causes(&error)))?;
        let words = repair(&words, has_open_binding_array(&module));
        if let Some(words) = if options.for_wgsl_output { Some(words) } else { explicit_layout::confine(&words) } {
            return Ok((Specialized { words, unused }, origin));
        }
    }
    unreachable!("with OpCopyLogical, no copy is too large")
}

fn settings(module: &naga::Module, options: &WgslOptions) -> spv::Options<'static> {
    let is_final = !options.for_wgsl_output;
    // naga's default for `DEBUG` follows the build profile, and our output must not.
    let mut flags = spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS;
    flags.set(spv::WriterFlags::ADJUST_COORDINATE_SPACE, options.flips_when_read());
    flags.set(spv::WriterFlags::FORCE_POINT_SIZE, is_final && options.point_size);
    flags.set(spv::WriterFlags::CLAMP_FRAG_DEPTH, is_final);
    let zeroing = if is_final { Zeroing::Polyfill } else { Zeroing::None };
    spv::Options {
        flags,
        bounds_check_policies: if is_final && !options.no_bounds_checks { clamps(module) } else { Default::default() },
        zero_initialize_workgroup_memory: zeroing,
        force_loop_bounding: is_final,
        ..spv::Options::default()
    }
}

/// Clamping needs no branch. Texel stores need no check, since Vulkan drops those that lie outside the image.
fn clamps(module: &naga::Module) -> BoundsCheckPolicies {
    use BoundsCheckPolicy::{Restrict, Unchecked};
    let binding_array = if has_open_binding_array(module) { Unchecked } else { Restrict };
    BoundsCheckPolicies { index: Restrict, buffer: Restrict, image_load: Restrict, binding_array }
}

/// Only the pipeline layout knows the length of such an array.
fn has_open_binding_array(module: &naga::Module) -> bool {
    use naga::{ArraySize::Dynamic, TypeInner::BindingArray};
    module.types.iter().any(|(_, ty)| matches!(ty.inner, BindingArray { size: Dynamic, .. }))
}

/// Also finds the oldest version of SPIR-V that can hold the module. naga writes the one that it is told, even where
/// that is invalid.
fn validate(module: &naga::Module) -> Result<(Version, ModuleInfo), Box<naga::WithSpan<ValidationError>>> {
    let from_1_4 = Capabilities::MESH_SHADER | Capabilities::RAY_TRACING_PIPELINE;
    let from_1_3 = Capabilities::SUBGROUP
        | Capabilities::SUBGROUP_BARRIER
        | Capabilities::SHADER_FLOAT16
        | Capabilities::SHADER_INT16
        | Capabilities::COOPERATIVE_MATRIX;
    let attempt = |version, lacking| {
        let mut validator = Validator::new(ValidationFlags::all(), spv::supported_capabilities() - lacking);
        Ok((version, validator.validate(module)?))
    };
    attempt((1, 0), from_1_3 | from_1_4)
        .or_else(|_| attempt((1, 3), from_1_4))
        .or_else(|_| attempt((1, 4), Capabilities::empty()))
}

pub fn with_causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
