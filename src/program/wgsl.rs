//! WGSL to SPIR-V, through naga.

use naga::back::{pipeline_constants, spv};
use naga::valid::{ValidationFlags, Validator};

use super::Error;
use crate::diagnostic::Diagnostic;

/// Compiles every entry point into one module, as naga's own command does. An `override` takes its default.
pub(super) fn compile(source: &str) -> Result<Vec<u32>, Error> {
    let at = |span: Option<naga::Span>, message: String| match span.and_then(naga::Span::to_range) {
        Some(range) => Error::Syntax(Diagnostic::new(message, source, range)),
        None => Error::Wgsl(message),
    };
    let module = naga::front::wgsl::parse_str(source)
        .map_err(|error| at(error.labels().next().map(|label| label.0), error.message().to_owned()))?;
    let info = Validator::new(ValidationFlags::all(), spv::supported_capabilities())
        .validate(&module)
        .map_err(|error| at(error.spans().last().map(|label| label.0), with_causes(error.as_inner())))?;
    let (module, info) = pipeline_constants::process_overrides(&module, &info, None, &Default::default())
        .map_err(|error| Error::Wgsl(with_causes(&error)))?;
    let mut options = spv::Options::default();
    // naga's default for this flag follows the build profile, and our output must not.
    options.flags.insert(spv::WriterFlags::DEBUG);
    spv::write_vec(&module, &info, &options, None).map_err(|error| Error::Wgsl(with_causes(&error)))
}

fn with_causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
