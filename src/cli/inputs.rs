//! Turning INPUT arguments into named shaders.

use std::fs::File;
use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::output::is_stream;
use super::{Error, Result};
use crate::front::spirv;
use crate::{Emit, Program, ReadOptions, Setting, Specialization, WgslOptions};

/// Endings that mark a file in a directory as a shader, so that a damaged one is reported and not passed over.
const SHADER_EXTENSIONS: [&str; 4] = ["spv", "spirv", "wgsl", "nir"];

/// The flags that say how shaders are read. Take them with `#[command(flatten)]`.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadArgs {
    /// Bake a value into a specialization constant or a WGSL override. ID is its number or its name
    #[arg(long, value_name = "ID=VALUE")]
    specialize: Vec<Setting>,

    /// In WGSL, do not check indices and texel coordinates. An access out of bounds is then undefined behaviour
    #[arg(long)]
    no_bounds_checks: bool,

    /// Negate the position's Y when reading or writing WGSL. This is the default where WGSL becomes SPIR-V
    #[arg(long, overrides_with = "no_flip_y")]
    flip_y: bool,

    /// Leave the Y of WGSL's position as it is, as wgpu needs
    #[arg(long)]
    no_flip_y: bool,

    /// Write a point size of 1 in WGSL's vertex shaders, as Vulkan needs for drawing points
    #[arg(long)]
    point_size: bool,
}

impl ReadArgs {
    /// The settings, for a result in this form.
    pub fn options(&self, emit: Option<Emit>) -> ReadOptions {
        let Self { no_bounds_checks, flip_y, no_flip_y, point_size, .. } = *self;
        let (flip_y, for_wgsl_output) = ((flip_y || no_flip_y).then_some(flip_y), emit == Some(Emit::Wgsl));
        ReadOptions {
            specialization: Specialization { baked: self.specialize.clone(), ..Specialization::default() },
            allow_unused_settings: false,
            wgsl: WgslOptions { no_bounds_checks, flip_y, point_size, for_wgsl_output },
        }
    }
}

/// Lets several shaders share their settings: each may lack a constant, as long as one has it.
pub fn share_settings<'a>(inputs: impl IntoIterator<Item = &'a Input>, options: &mut ReadOptions) -> Result {
    options.allow_unused_settings = true;
    let mut unused = options.specialization.baked.clone();
    for input in inputs {
        if unused.is_empty() {
            break;
        }
        match input.contained(|| input.program_with(options)) {
            Ok(program) => unused.retain(|setting| program.unused_settings().contains(setting)),
            // It may be the one with the constant. Its own failure is reported when its turn comes.
            Err(_) if input.contained(|| input.program()).is_ok() => return Ok(()),
            Err(_) => {}
        }
    }
    unused.pop().map_or(Ok(()), |setting| Err(Error::failed(crate::Error::UnusedSetting(setting))))
}

/// One shader, not yet read.
#[derive(Clone, Debug)]
pub struct Input {
    /// What reports call it: its path inside the directory that was given, or else the argument itself.
    pub name: String,
    /// Where it is; `-` for standard input.
    pub path: PathBuf,
    /// Where it goes under an output directory.
    pub mirrored: PathBuf,
}

impl Input {
    /// A file, or `-`.
    pub fn file(path: &Path) -> Self {
        let name = if is_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() };
        Self { name, path: path.to_owned(), mirrored: path.file_name().unwrap_or_default().into() }
    }

    /// Its content. A file past the size limit is refused without being read to its end.
    pub fn read(&self) -> Result<Vec<u8>> {
        let bytes = self.first_bytes(crate::MAX_INPUT_BYTES + 1).map_err(|error| self.error(error))?;
        if bytes.len() > crate::MAX_INPUT_BYTES {
            return Err(self.error(crate::Error::TooLarge));
        }
        Ok(bytes)
    }

    /// The shader in it, whatever its format.
    pub fn program(&self) -> Result<Program> {
        self.program_with(&ReadOptions::default())
    }

    /// The same, with values for its constants and settings for WGSL.
    pub fn program_with(&self, options: &ReadOptions) -> Result<Program> {
        Program::parse_with(&self.read()?, options).map_err(|error| self.refusal(error))
    }

    /// Why it is no shader, with the file's name in front of any line and column.
    pub fn refusal(&self, error: crate::Error) -> Error {
        match error {
            crate::Error::Syntax(diagnostic) => diagnostic.in_file(self.location()).into(),
            other => self.error(other),
        }
    }

    /// Does some work on it, so that a bug in eggshade fails this shader alone.
    pub fn contained<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(self.error("this shader met a bug in eggshade")))
    }

    /// A failure that names this file.
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::about(self.location(), cause)
    }

    /// The name for messages: a path that opens from the current directory.
    pub fn location(&self) -> String {
        if is_stream(&self.path) { self.name.clone() } else { self.path.display().to_string() }
    }

    fn first_bytes(&self, count: usize) -> io::Result<Vec<u8>> {
        let source: Box<dyn Read> =
            if is_stream(&self.path) { Box::new(io::stdin()) } else { Box::new(File::open(&self.path)?) };
        let mut bytes = Vec::new();
        source.take(count as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn is_shader(&self) -> bool {
        has_shader_ending(&self.path) || self.first_bytes(size_of::<u32>()).is_ok_and(|start| spirv::is_spirv(&start))
    }
}

/// Whether a file's name says that it is a shader.
pub fn has_shader_ending(path: &Path) -> bool {
    SHADER_EXTENSIONS.into_iter().any(|extension| has_ending(path, extension))
}

/// Whether a file has this extension, in either case.
pub fn has_ending(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// The shaders in some files and directories, in a fixed order. A directory gives its SPIR-V files under any name,
/// and its `.wgsl` and `.nir` files.
pub fn collect(arguments: &[PathBuf]) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for argument in arguments {
        if is_stream(argument) || !argument.is_dir() {
            inputs.push(Input::file(argument));
            continue;
        }
        let found = in_directory(argument)?;
        if found.is_empty() {
            return Err(Error::about(argument.display(), "no SPIR-V, .wgsl or .nir file in this directory"));
        }
        inputs.extend(found);
    }
    Ok(inputs)
}

fn in_directory(directory: &Path) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for entry in WalkDir::new(directory).follow_links(true).sort_by_file_name() {
        // What cannot be walked is listed too, so that it fails alone when it is read.
        let (path, unreadable) = match entry {
            Ok(entry) if entry.file_type().is_file() => (entry.into_path(), false),
            Err(error) if error.loop_ancestor().is_none() => {
                let path = error.path().unwrap_or(directory);
                (path.to_owned(), path.is_dir())
            }
            _ => continue,
        };
        let mirrored = path.strip_prefix(directory)?.to_owned();
        let name = mirrored.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let input = Input { name, path, mirrored };
        if unreadable || input.is_shader() {
            inputs.push(input);
        }
    }
    Ok(inputs)
}
