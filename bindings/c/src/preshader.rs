//! Saving a preshader, or running it from its description.

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use eggshade_bindings::UniformBlock;

use crate::error::{Error, attempt};
use crate::{bytes, c_string, create, free, is_null, items, text};

/// Arithmetic on a shader's uniforms, whose results the shader reads from one more uniform block.
pub struct Preshader {
    program: eggshade_bindings::Preshader,
    json: CString,
    header: CString,
}

impl Preshader {
    pub fn new(program: eggshade_bindings::Preshader) -> Self {
        Self { json: c_string(&program.to_json()), header: c_string(&program.to_c()), program }
    }
}

/// A block that a preshader reads or fills.
#[repr(C)]
#[derive(Default)]
pub struct Block {
    /// Whether it is the push constants, which have no set and no binding.
    push_constants: bool,
    set: u32,
    binding: u32,
    /// How many bytes are read or filled, from its start.
    size: u32,
}

/// The content of a block, as the GPU gets it.
#[repr(C)]
pub struct Bytes {
    data: *const c_void,
    size: usize,
}

impl Block {
    fn new(place: UniformBlock, size: u32) -> Self {
        match place {
            UniformBlock::Uniform { set, binding } => Self { push_constants: false, set, binding, size },
            UniformBlock::PushConstants => Self { push_constants: true, size, ..Self::default() },
        }
    }
}

/// Loads the text of a `.preshader.json` file. After an error, `*preshader` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_preshader_load(json: *const c_char, preshader: *mut *mut Preshader) -> *mut Error {
    let load = || {
        let loaded = eggshade_bindings::Preshader::from_json(unsafe { text(json, "json") }?);
        loaded.map(Preshader::new).map_err(|error| error.to_string())
    };
    unsafe { create(preshader, "preshader", load) }
}

/// The text of its `.preshader.json` file, which lives as long as the preshader.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_preshader_json(preshader: *const Preshader) -> *const c_char {
    unsafe { preshader.as_ref() }.map_or(ptr::null(), |preshader| preshader.json.as_ptr())
}

/// The text of its `.preshader.h` file, which lives as long as the preshader.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_preshader_c(preshader: *const Preshader) -> *const c_char {
    unsafe { preshader.as_ref() }.map_or(ptr::null(), |preshader| preshader.header.as_ptr())
}

/// How many blocks it reads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_preshader_input_count(preshader: *const Preshader) -> usize {
    unsafe { preshader.as_ref() }.map_or(0, |preshader| preshader.program.inputs().len())
}

/// One of those blocks, counted from 0. Past the last, all is zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_preshader_input(preshader: *const Preshader, index: usize) -> Block {
    let input = unsafe { preshader.as_ref() }.and_then(|preshader| preshader.program.inputs().get(index));
    input.map_or_else(Block::default, |input| Block::new(input.block, input.size))
}

/// The block that it fills.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_preshader_output(preshader: *const Preshader) -> Block {
    let output = unsafe { preshader.as_ref() }.map(|preshader| preshader.program.output());
    output.map_or_else(Block::default, |output| Block::new(output.block(), output.size))
}

/// Fills `output`, which must not overlap an input. It fails if an input is missing, or any block is too short.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_preshader_run(
    preshader: *const Preshader,
    inputs: *const Bytes,
    input_count: usize,
    output: *mut c_void,
    output_size: usize,
) -> *mut Error {
    attempt(|| {
        let preshader = unsafe { preshader.as_ref() }.ok_or_else(|| is_null("preshader"))?;
        let inputs = unsafe { items(inputs, input_count, "inputs") }?;
        let inputs = inputs.iter().map(|input| unsafe { bytes(input.data, input.size, "data") });
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        if output.is_null() {
            return Err(is_null("output"));
        }
        let output = unsafe { std::slice::from_raw_parts_mut(output.cast(), output_size) };
        preshader.program.run(&inputs, output).map_err(|error| error.to_string())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn eggshade_preshader_free(preshader: *mut Preshader) {
    unsafe { free(preshader) }
}
