//! What the C and Python bindings share: the command's flags as options by name, and errors as text.
#![warn(missing_docs)]
#![forbid(unsafe_code)]

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use eggshade::{Effort, Emit, FloatMode, Options, Pass, PreshaderOptions, Program, ReadOptions, Target, WriteOptions};
pub use eggshade::{Estimate, Optimized, Preshader, UniformBlock};

/// The stack that the command's main thread has. An engine's worker threads often have far less.
const STACK_BYTES: usize = 8 << 20;

type Failure = Box<dyn Error>;

/// Settings for any number of shaders, on any number of threads.
#[derive(Clone, Default)]
pub struct Optimizer {
    options: Options,
    reading: ReadOptions,
    writing: WriteOptions,
    emit: Option<Emit>,
    verify: bool,
    preshader_size: Option<u32>,
    preshader_name: Option<String>,
}

impl Optimizer {
    /// Does what the flag `--name value` of `eggshade opt` does. A switch takes `true` or `false`. After an error the
    /// settings are as before.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let changed = contained(|| self.clone().with(name, value));
        *self = changed.map_err(|cause| format!("option `{name}`: {cause}"))?;
        Ok(())
    }

    fn with(mut self, name: &str, value: &str) -> Result<Self, Failure> {
        let switch = || one_of(value, &[("true", true), ("false", false)]);
        let Self { options, reading, writing, emit, verify, preshader_size, preshader_name } = &mut self;
        match name {
            "target" => options.target = Target::load(value)?.into(),
            "effort" => {
                options.effort =
                    one_of(value, &[("low", Effort::Low), ("normal", Effort::Normal), ("high", Effort::High)])?;
            }
            "float" => {
                let modes = [("default", FloatMode::Default), ("exact", FloatMode::Exact), ("fast", FloatMode::Fast)];
                options.float = one_of(value, &modes)?;
            }
            "undef" => options.undef = Some(value.parse()?),
            "rules" => eggshade::screen(Arc::make_mut(&mut options.rules).add_path(Path::new(value))?)?,
            "disable" => match Pass::ALL.into_iter().find(|pass| pass.name() == value) {
                Some(pass) => options.disabled.push(pass),
                None if Arc::make_mut(&mut options.rules).disable(value) => {}
                None => return Err(format!("no rule, rule file or pass named `{value}` is on").into()),
            },
            "preshader" => options.preshader = Some(value.parse()?),
            "preshader-size" => {
                let sizes = PreshaderOptions::SIZES;
                let size = value.parse().ok().filter(|size| sizes.contains(size));
                *preshader_size = Some(size.ok_or(format!("`{value}` is not a number in {sizes:?}"))?);
            }
            "preshader-name" => *preshader_name = Some(value.into()),
            "specialize" => reading.specialization.baked.push(value.parse()?),
            "no-bounds-checks" => reading.wgsl.no_bounds_checks = switch()?,
            "flip-y" => reading.wgsl.flip_y = Some(switch()?),
            "point-size" => reading.wgsl.point_size = switch()?,
            "strip-debug" => writing.strip_debug = switch()?,
            "strip-nonsemantic" => writing.strip_nonsemantic = switch()?,
            "strip-unused" => (writing.strip_unused.bindings, writing.strip_unused.inputs) = (switch()?, switch()?),
            "compact-ids" => writing.compact_ids = switch()?,
            "small" => writing.for_size = switch()?,
            "emit" => {
                let forms = [("spirv", Emit::Spirv), ("wgsl", Emit::Wgsl), ("nir", Emit::Nir), ("asm", Emit::Asm)];
                *emit = Some(one_of(value, &forms)?);
                reading.wgsl.for_wgsl_output = *emit == Some(Emit::Wgsl);
            }
            "verify" => *verify = switch()?,
            _ => return Err("there is no such option".into()),
        }
        if let (Some(place), Some(size)) = (&mut options.preshader, *preshader_size) {
            place.max_bytes = size;
        }
        Ok(self)
    }

    /// Optimizes the content of a file, as `eggshade opt` does.
    pub fn optimize(&self, shader: &[u8]) -> Result<Optimized, String> {
        contained(|| {
            let mut program = Program::parse_with(shader, &self.reading)?;
            program.write_options = self.writing;
            let mut optimized =
                program.optimize(self.emit.unwrap_or(program.format().default_emit()), &self.options)?;
            if self.verify {
                program.verify(&optimized, self.options.float)?;
            }
            if let Some(name) = &self.preshader_name {
                optimized.preshader = optimized.preshader.map(|preshader| preshader.named(name));
            }
            Ok(optimized)
        })
    }
}

fn one_of<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let names = || choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(", ");
    let found = choices.iter().find(|choice| choice.0 == value);
    found.map(|choice| choice.1).ok_or_else(|| format!("`{value}` is not one of {}", names()))
}

/// Runs `work` on a stack of its own, where neither a panic nor deep recursion can harm the caller.
fn contained<T: Send>(work: impl FnOnce() -> Result<T, Failure> + Send) -> Result<T, String> {
    let roomy = thread::Builder::new().name("eggshade".into()).stack_size(STACK_BYTES);
    thread::scope(|scope| match roomy.spawn_scoped(scope, || work().map_err(|error| error.to_string())) {
        Ok(worker) => worker.join().unwrap_or_else(|_| Err("this input met a bug in eggshade".into())),
        Err(error) => Err(format!("cannot start a thread: {error}")),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error() {
        assert!(super::contained::<()>(|| panic!("on purpose")).unwrap_err().contains("a bug in eggshade"));
    }
}
