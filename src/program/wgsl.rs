//! WGSL to SPIR-V, through naga.

use std::thread;

use naga::back::{pipeline_constants, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};

use super::Error;
use crate::diagnostic::Diagnostic;

/// The longest source. naga's time grows with the square of a function's length, and reaches seconds here.
const MAX_SOURCE_BYTES: usize = 1 << 20;
/// Stack for all of naga's work that does not grow with the source.
const BASE_STACK_BYTES: usize = 8 << 20;
/// naga recurses once for each term of `a + b + ...`, on under half of this. Stack that is not touched costs nothing.
const STACK_BYTES_PER_OPERATOR: usize = 2 << 10;

/// A major and a minor version of SPIR-V.
type Version = (u8, u8);

/// Compiles every entry point into one module, as naga's own command does. An `override` takes its default.
pub(super) fn compile(source: &str) -> Result<Vec<u32>, Error> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(Error::Wgsl(format!("the source is larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20)));
    }
    let operators = source.bytes().filter(u8::is_ascii_punctuation).count();
    let roomy = thread::Builder::new().stack_size(BASE_STACK_BYTES + operators * STACK_BYTES_PER_OPERATOR);
    thread::scope(|scope| match roomy.spawn_scoped(scope, || run_naga(source)) {
        Ok(compiler) => compiler.join().unwrap_or_else(|_| Err(Error::Wgsl("naga failed on this source".into()))),
        Err(error) => Err(Error::Wgsl(format!("cannot start a thread for naga: {error}"))),
    })
}

fn run_naga(source: &str) -> Result<Vec<u32>, Error> {
    let at = |span: Option<naga::Span>, message: String| match span.and_then(naga::Span::to_range) {
        Some(range) => Error::Syntax(Diagnostic::new(message, source, range)),
        None => Error::Wgsl(message),
    };
    let module = naga::front::wgsl::parse_str(source).map_err(|error| {
        let message: Vec<&str> = [error.message()].into_iter().chain(error.notes()).collect();
        at(error.labels().next().map(|label| label.0), message.join("; "))
    })?;
    let (lang_version, info) = validate(&module)
        .map_err(|error| at(error.spans().last().map(|label| label.0), with_causes(error.as_inner())))?;
    if module.entry_points.is_empty() {
        return Err(Error::Wgsl("there is no entry point, such as a @vertex, @fragment or @compute function".into()));
    }
    let (module, info) = pipeline_constants::process_overrides(&module, &info, None, &Default::default())
        .map_err(|error| Error::Wgsl(with_causes(&error)))?;
    let mut options = spv::Options { lang_version, ..spv::Options::default() };
    // naga's default for this flag follows the build profile, and our output must not.
    options.flags.insert(spv::WriterFlags::DEBUG);
    spv::write_vec(&module, &info, &options, None).map_err(|error| Error::Wgsl(with_causes(&error)))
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

fn with_causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
