//! Deciding where each of `opt`'s results goes.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf, is_separator};
use std::{fs, io};

use super::inputs::{self, has_ending, has_shader_ending};
use super::output::{self, is_stream};
use super::{Error, Input, Result};
use crate::Emit;

/// One shader, and the place for its result.
pub struct Job {
    pub input: Input,
    /// A file, or `-`.
    pub output: PathBuf,
    in_tree: bool,
}

impl Job {
    /// Whether the result would take the input's place.
    pub fn is_in_place(&self) -> bool {
        let file = |path: &Path| path.canonicalize().ok().filter(|file| !is_stream(path) && file.is_file());
        file(&self.output).is_some_and(|output| file(&self.input.path) == Some(output))
    }

    /// Writes the result, with the directories that a mirrored tree needs.
    pub fn write(&self, emit: Emit, bytes: &[u8]) -> Result {
        if is_stream(&self.output) && emit == Emit::Spirv && io::stdout().is_terminal() {
            output::note("note: SPIR-V is not written to a terminal; give -o FILE, or --emit nir");
            return Ok(());
        }
        self.put(&self.output, bytes)
    }

    /// Writes the file whose name is the result's with `suffix` added, or removes the one that an earlier run left.
    pub fn write_beside(&self, suffix: &str, content: Option<&[u8]>) -> Result {
        let mut path = self.output.clone();
        path.as_mut_os_string().push(suffix);
        match content {
            Some(content) => self.put(&path, content),
            None if path.is_file() => fs::remove_file(&path).map_err(|error| Error::about(path.display(), error)),
            None => Ok(()),
        }
    }

    fn put(&self, path: &Path, bytes: &[u8]) -> Result {
        if let Some(parent) = path.parent().filter(|_| self.in_tree) {
            // A file that keeps its time stamp sets off no rebuild and no hot reload.
            let is_alike = |file: fs::Metadata| file.is_file() && file.len() == bytes.len() as u64;
            if path.metadata().is_ok_and(is_alike) && fs::read(path).is_ok_and(|old| old == bytes) {
                return Ok(());
            }
            fs::create_dir_all(parent).map_err(|error| Error::about(parent.display(), error))?;
        }
        output::write(path, bytes)
    }
}

/// Pairs the shaders in `arguments` with their outputs. One file goes to `out` itself, and more go under it.
pub fn plan(arguments: &[PathBuf], out: &Path, emit: Option<Emit>) -> Result<Vec<Job>> {
    let is_directory = |path: &Path| !is_stream(path) && path.is_dir();
    let several = arguments.len() > 1 || arguments.iter().any(|argument| is_directory(argument));
    if !several && !is_directory(out) && !out.to_string_lossy().ends_with(is_separator) {
        return Ok(vec![Job { input: Input::file(&arguments[0]), output: out.to_owned(), in_tree: false }]);
    }
    if is_stream(out) || out.is_file() {
        return Err(Error::usage("several shaders need a directory to go to: give -o DIRECTORY"));
    }
    if arguments.iter().any(|argument| is_stream(argument)) {
        return Err(Error::usage("standard input has no name to take in a directory: give it alone, with -o FILE"));
    }
    let mut shaders = Vec::new();
    for argument in arguments {
        let earlier_results = inside(argument, out);
        let is_fresh = |input: &Input| !earlier_results.as_ref().is_some_and(|out| input.mirrored.starts_with(out));
        shaders.extend(inputs::collect(std::slice::from_ref(argument))?.into_iter().filter(is_fresh));
    }
    // A device such as /dev/null takes every result.
    if out.exists() && !out.is_dir() {
        return Ok(shaders.into_iter().map(|input| Job { input, output: out.to_owned(), in_tree: false }).collect());
    }
    let names = output_names(&shaders, emit);
    let job = |(input, name)| Job { input, output: out.join::<PathBuf>(name), in_tree: true };
    let jobs: Vec<Job> = shaders.into_iter().zip(names).map(job).collect();
    refuse_clashes(&jobs)?;
    Ok(jobs)
}

/// The path of `out` inside `directory`, if it lies strictly below it.
fn inside(directory: &Path, out: &Path) -> Option<PathBuf> {
    let below = out.canonicalize().ok()?.strip_prefix(directory.canonicalize().ok()?).ok()?.to_owned();
    (!below.as_os_str().is_empty()).then_some(below)
}

/// Each keeps its name, unless its ending would now be wrong. Beside `a.spv`, `a.wgsl` becomes `a.wgsl.spv`.
fn output_names(inputs: &[Input], emit: Option<Emit>) -> Vec<PathBuf> {
    let mut stems = BTreeMap::<PathBuf, usize>::new();
    inputs.iter().for_each(|input| *stems.entry(input.mirrored.with_extension("")).or_default() += 1);
    let rename = |path: &PathBuf| {
        let extension = match emit {
            Some(Emit::Nir) if !has_ending(path, "nir") => "nir",
            Some(Emit::Asm) => "asm",
            Some(Emit::Wgsl) if has_ending(path, "wgsl") => return path.clone(),
            Some(Emit::Wgsl) => "wgsl",
            _ if has_ending(path, "wgsl") => "spv",
            _ => return path.clone(),
        };
        let replaceable = has_shader_ending(path) && stems[&path.with_extension("")] == 1;
        if replaceable { path.with_extension(extension) } else { path.with_added_extension(extension) }
    };
    inputs.iter().map(|input| rename(&input.mirrored)).collect()
}

fn refuse_clashes(jobs: &[Job]) -> Result {
    let mut writers = BTreeMap::new();
    for job in jobs {
        if let Some(other) = writers.insert(&job.output, &job.input) {
            let (first, second, output) = (other.location(), job.input.location(), job.output.display());
            return Err(Error::usage(format!("{first} and {second} would both be written to {output}")));
        }
    }
    Ok(())
}
