//! SPIR-V to WGSL text. naga translates, and what it writes is read back and checked.

use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ShaderStage};

use super::buffers::Pair;
use super::legalize::legalize;
use crate::front::wgsl::with_causes;

/// A browser refuses a derivative in control flow that it cannot prove uniform, and to its proof no input is uniform
/// once naga has put that in a variable. The samples themselves are where the input had them.
const TRUST_DERIVATIVES: &str = "diagnostic(off, derivative_uniformity);\n\n";

/// naga's decimal for the largest `f32` lies a little above it, and a browser refuses that.
const LARGEST_F32: (&str, &str) = ("340282350000000000000000000000000000000f", "0x1.fffffep+127f");

/// Valid WGSL, and what naga reads it as.
pub struct Checked {
    pub text: String,
    pub module: Module,
    pub info: ModuleInfo,
}

impl Checked {
    pub fn new(text: String) -> Result<Self, String> {
        let module = parse(&text)?;
        Ok(Self { info: validate(&module)?, text, module })
    }
}

/// Translates a module, or says why WGSL cannot hold it.
pub fn translate(words: &[u32], flip_y: bool, warnings: &mut Vec<String>) -> Result<Checked, String> {
    let options = naga::front::spv::Options { adjust_coordinate_space: flip_y, ..Default::default() };
    let reader = naga::front::spv::Frontend::new(legalize(words)?.into_iter(), &options);
    let wanted = reader.parse().map_err(|error| format!("naga cannot read it: {}", with_causes(&error)))?;
    let text = naga::back::wgsl::write_string(&wanted, &validate(&wanted)?, naga::back::wgsl::WriterFlags::empty())
        .map_err(|error| with_causes(&error))?;

    let written = parse(&text)?;
    let mut text = Pair { wanted: &wanted, written: &written }.padded(&text).replace(LARGEST_F32.0, LARGEST_F32.1);
    let names = wanted.entry_points.iter().zip(&written.entry_points).map(|(old, new)| (&old.name, &new.name));
    for (name, renamed) in names.filter(|(name, renamed)| name != renamed) {
        match with_name_restored(&text, name, renamed) {
            Some(restored) => text = restored,
            None => warnings.push(format!("the entry point `{name}` is now named `{renamed}`")),
        }
    }
    if wanted.entry_points.iter().any(|entry| entry.stage == ShaderStage::Fragment) {
        text.insert_str(0, TRUST_DERIVATIVES);
    }
    let module = parse(&text)?;
    Pair { wanted: &wanted, written: &module }.check()?;
    Ok(Checked { info: validate(&module)?, text, module })
}

/// naga renames some entry points, such as those that end in a digit, but the application asks for them by name.
/// `None` if WGSL cannot have that name.
fn with_name_restored(text: &str, name: &str, renamed: &str) -> Option<String> {
    let restored = text.replacen(&format!("fn {renamed}("), &format!("fn {name}("), 1);
    parse(&restored).ok()?.entry_points.iter().any(|entry| entry.name == name).then_some(restored)
}

fn parse(text: &str) -> Result<Module, String> {
    naga::front::wgsl::parse_str(text).map_err(|error| error.message().to_owned())
}

fn validate(module: &Module) -> Result<ModuleInfo, String> {
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    validator.validate(module).map_err(|error| with_causes(error.as_inner()))
}
