//! Options, and the result of optimizing with them.

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use eggshade_bindings::{Estimate, Optimized, Optimizer};

use crate::error::{Error, attempt};
use crate::preshader::Preshader;
use crate::{bytes, c_string, create, free, is_null, text};

/// Settings for any number of shaders.
pub struct Options(Optimizer);

/// An optimized shader, with its report.
pub struct Output {
    /// The bytes and a zero, in words, since Vulkan wants its code aligned.
    words: Vec<u32>,
    size: usize,
    report: Report,
    warnings: Vec<CString>,
    preshader: Option<Preshader>,
}

/// An estimate of the driver's final code.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// Machine instructions.
    instructions: f64,
    /// Issue cycles, with each instruction run once.
    cycles: f64,
    /// Bytes of machine code.
    size: f64,
    /// The most registers held at once.
    registers: f64,
}

/// What optimizing gained.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Report {
    before: Cost,
    after: Cost,
    /// Whether any function gained.
    changed: bool,
}

impl From<&Estimate> for Cost {
    fn from(&Estimate { instructions, cycles, size, registers, .. }: &Estimate) -> Self {
        Self { instructions, cycles, size, registers }
    }
}

impl From<Optimized> for Output {
    fn from(Optimized { mut bytes, outcome, preshader, .. }: Optimized) -> Self {
        let size = bytes.len();
        bytes.extend([0; size_of::<u32>()]);
        let changed = outcome.changed.contains(&true);
        Self {
            words: bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect(),
            size,
            report: Report { before: (&outcome.before).into(), after: (&outcome.after).into(), changed },
            warnings: outcome.warnings.iter().map(|warning| c_string(warning)).collect(),
            preshader: preshader.map(Preshader::new),
        }
    }
}

/// New options, with the defaults of `eggshade opt`.
#[unsafe(no_mangle)]
pub extern "C" fn eggshade_options_new() -> *mut Options {
    Box::into_raw(Box::new(Options(Optimizer::default())))
}

/// Does what `--name value` does for `eggshade opt`, as in ("target", "rdna2") or ("specialize", "3=0.5"). A switch
/// such as "strip-debug" takes "true" or "false". After an error the options are as before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_options_set(
    options: *mut Options,
    name: *const c_char,
    value: *const c_char,
) -> *mut Error {
    attempt(|| unsafe {
        options.as_mut().ok_or_else(|| is_null("options"))?.0.set(text(name, "name")?, text(value, "value")?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_options_free(options: *mut Options) {
    unsafe { free(options) }
}

/// Optimizes `size` bytes of SPIR-V, WGSL or NIR text. `options` may be NULL for the defaults. After an error,
/// `*output` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_optimize(
    options: *const Options,
    shader: *const c_void,
    size: usize,
    output: *mut *mut Output,
) -> *mut Error {
    let optimize = || {
        let optimizer = unsafe { options.as_ref() }.map_or_else(Optimizer::default, |options| options.0.clone());
        optimizer.optimize(unsafe { bytes(shader, size, "shader") }?).map(Output::from)
    };
    unsafe { create(output, "output", optimize) }
}

/// The new shader, which lives as long as the output. It is aligned for `uint32_t`, and a zero byte follows it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_output_data(output: *const Output) -> *const c_void {
    unsafe { output.as_ref() }.map_or(ptr::null(), |output| output.words.as_ptr().cast())
}

/// The new shader's size in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_output_size(output: *const Output) -> usize {
    unsafe { output.as_ref() }.map_or(0, |output| output.size)
}

/// The estimated cost before and after.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_output_report(output: *const Output) -> Report {
    unsafe { output.as_ref() }.map_or_else(Report::default, |output| output.report)
}

/// A warning, counted from 0, or NULL after the last. It lives as long as the output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_output_warning(output: *const Output, index: usize) -> *const c_char {
    unsafe { output.as_ref() }.and_then(|output| output.warnings.get(index)).map_or(ptr::null(), |text| text.as_ptr())
}

/// The preshader whose block the new shader reads, or NULL if it got none. It belongs to the output: do not free it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_output_preshader(output: *const Output) -> *const Preshader {
    unsafe { output.as_ref() }.and_then(|output| output.preshader.as_ref()).map_or(ptr::null(), ptr::from_ref)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_output_free(output: *mut Output) {
    unsafe { free(output) }
}
