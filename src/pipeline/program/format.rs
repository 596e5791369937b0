//! The forms that are read and written, and telling them apart by content.

use super::Error;
use crate::Specialization;
use crate::diagnostic::without_bom;
use crate::front::wgsl::WgslOptions;
use crate::passes::undef::Policy;
use crate::pipeline::Reader;

/// How [`Program::parse_with`](super::Program::parse_with) reads a shader.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReadOptions {
    /// Values for specialization constants, or for WGSL's overrides.
    pub specialization: Specialization,
    /// Accept a baked setting that names no constant, as where several shaders share their settings.
    pub allow_unused_settings: bool,
    /// What applies to WGSL alone.
    pub wgsl: WgslOptions,
}

/// A form of shader that eggshade reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A SPIR-V module, in either byte order.
    Spirv,
    /// WGSL source.
    Wgsl,
    /// What Mesa's `nir_print_shader` writes.
    Nir,
    /// One s-expression, from [`Program::expression`](super::Program::expression).
    Expression,
}

/// A form in which a result is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Emit {
    /// A SPIR-V module, from SPIR-V or WGSL.
    Spirv,
    /// WGSL source, from SPIR-V or WGSL.
    Wgsl,
    /// Mesa's NIR as text.
    Nir,
    /// A listing of machine instructions.
    Asm,
    /// An s-expression, from an s-expression.
    #[cfg_attr(feature = "cli", value(skip))]
    Expression,
}

impl Format {
    /// What is written unless the user says otherwise.
    pub fn default_emit(self) -> Emit {
        match self {
            Self::Spirv | Self::Wgsl => Emit::Spirv,
            Self::Nir => Emit::Nir,
            Self::Expression => Emit::Expression,
        }
    }

    /// NaN is known to break applications that read uninitialized variables, so it is only for what is studied.
    pub(super) fn default_undef(self) -> Policy {
        match self {
            Self::Spirv | Self::Wgsl => Policy::Zero,
            Self::Nir | Self::Expression => Policy::Cheapest,
        }
    }
}

impl Emit {
    pub(super) fn reader(self) -> Reader {
        match self {
            Self::Spirv | Self::Wgsl => Reader::Driver,
            Self::Nir | Self::Expression => Reader::Person,
            Self::Asm => Reader::Listing,
        }
    }
}

/// A language that another program must compile to SPIR-V first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Foreign {
    /// The OpenGL Shading Language.
    Glsl,
    /// Direct3D's shading language.
    Hlsl,
    /// SPIR-V as text.
    Assembly,
}

impl Foreign {
    /// What it is, and the command that compiles it.
    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::Glsl => "this is GLSL; compile it first: glslangValidator -V FILE -o FILE.spv",
            Self::Hlsl => "this is HLSL; compile it first: dxc -spirv -T ps_6_0 -E main FILE -Fo FILE.spv",
            Self::Assembly => "this is SPIR-V assembly; assemble it first: spirv-as FILE -o FILE.spv",
        }
    }
}

/// A text with its format, which is WGSL or NIR.
pub(super) fn recognize_text(bytes: &[u8]) -> Result<(Format, &str), Error> {
    let text = without_bom(str::from_utf8(bytes).map_err(Error::NotText)?);
    let lines = || text.split(['\n', '\r']).map(|line| line.split("//").next().unwrap_or_default().trim());
    let any_line = |test: fn(&str) -> bool| lines().any(test);
    // The surest signs come first: a driver's log has GLSL beside its NIR, and SPIR-V assembly can quote its source.
    if any_line(|line| line.contains("shader: MESA_SHADER_")) {
        Ok((Format::Nir, text))
    } else if any_line(|line| line.starts_with("OpMemoryModel") || line.starts_with("OpCapability")) {
        Err(Error::Foreign(Foreign::Assembly))
    } else if any_line(|line| line.starts_with("#version")) {
        Err(Error::Foreign(Foreign::Glsl))
    } else if any_line(is_wgsl) {
        Ok((Format::Wgsl, text))
    } else if any_line(is_nir) {
        Ok((Format::Nir, text))
    } else if any_line(|line| identifiers(line).any(is_hlsl)) {
        Err(Error::Foreign(Foreign::Hlsl))
    } else if any_line(|line| identifiers(line).any(|name| name == "void" || name.starts_with("gl_"))) {
        Err(Error::Foreign(Foreign::Glsl))
    } else {
        Err(if text.trim().is_empty() { Error::Empty } else { Error::UnknownFormat })
    }
}

/// The start of a function, such as `fn main(`. In other languages `fn` can be the name of a variable.
fn is_wgsl(line: &str) -> bool {
    line.match_indices("fn").any(|(at, keyword)| {
        let (before, after) = (&line[..at], &line[at + keyword.len()..]);
        let is_word = !before.ends_with(is_in_name) && after.starts_with(char::is_whitespace);
        is_word && after.trim_start().starts_with(is_in_name)
    })
}

/// An instruction, such as `32 %2 = fmul %0, %1` or `@store_output (%2)`. Unlike C, it has no semicolon.
fn is_nir(line: &str) -> bool {
    let defined = line.split_once('=').and_then(|(left, _)| left.split_whitespace().next_back());
    let defines = defined.is_some_and(|name| name.starts_with('%') || name.starts_with("ssa_"));
    (defines || line.starts_with('@') || line.starts_with("impl ")) && !line.contains(';')
}

fn is_hlsl(name: &str) -> bool {
    name.starts_with("SV_") || ["cbuffer", "numthreads", "float2", "float3", "float4", "float4x4"].contains(&name)
}

fn identifiers(line: &str) -> impl Iterator<Item = &str> {
    line.split(|character| !is_in_name(character))
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(text: &str) -> String {
        recognize_text(text.as_bytes()).map_or_else(|error| error.to_string(), |found| format!("{:?}", found.0))
    }

    #[test]
    fn each_language_is_told_by_its_content() {
        for (text, expected) in [
            ("#version 450\nvoid main() {}\nshader: MESA_SHADER_VERTEX\n", "Nir"),
            ("\u{feff}32\t%2=fmul %0, %1\r\n", "Nir"),
            ("vec1 32 ssa_2 = fmul ssa_0, ssa_1", "Nir"),
            ("// #version 450\r@fragment fn main() {}", "Wgsl"),
            ("\u{feff}#version 450\n// fn\nvoid main() { a %= b; }", "glslangValidator"),
            ("void main() {\n x %= 3;\n}", "glslangValidator"),
            ("float4 main(float4 p : SV_Position) : SV_Target { return p; }", "dxc -spirv"),
            ("float4 main(float3 n : NORMAL) {\n float3 fn = normalize(n);\n}", "dxc -spirv"),
            ("@compute @workgroup_size(1)fn\tmain(){}", "Wgsl"),
            ("; SPIR-V\n  OpCapability Shader\n%1 = OpString \"\n#version 450\"", "spirv-as"),
            (" \n", "empty"),
            ("hello", "not SPIR-V"),
        ] {
            assert!(verdict(text).contains(expected), "{text:?} gave {}", verdict(text));
        }
    }
}
