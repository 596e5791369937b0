//! Preshaders, to save or to run.

use eggshade_bindings::UniformBlock;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::Error;

/// Arithmetic on a shader's uniforms, whose results the shader reads from one more uniform block.
#[pyclass(frozen, module = "eggshade")]
#[derive(Clone)]
pub struct Preshader(pub eggshade_bindings::Preshader);

/// A block that a preshader reads or fills. The push constants have no set and no binding.
#[pyclass(frozen, get_all, module = "eggshade")]
pub struct Block {
    set: Option<u32>,
    binding: Option<u32>,
    size: u32,
}

impl Block {
    fn new(place: UniformBlock, size: u32) -> Self {
        match place {
            UniformBlock::Uniform { set, binding } => Self { set: Some(set), binding: Some(binding), size },
            UniformBlock::PushConstants => Self { set: None, binding: None, size },
        }
    }
}

#[pymethods]
impl Preshader {
    /// Loads the text of a `.preshader.json` file.
    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        eggshade_bindings::Preshader::from_json(text).map(Self).map_err(|error| Error::new_err(error.to_string()))
    }

    /// The text of its `.preshader.json` file.
    fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// The text of its `.preshader.h` file.
    fn to_c(&self) -> String {
        self.0.to_c()
    }

    /// The blocks that it reads, in the order in which `run` takes them.
    #[getter]
    fn inputs(&self) -> Vec<Block> {
        self.0.inputs().iter().map(|input| Block::new(input.block, input.size)).collect()
    }

    /// The block that it fills.
    #[getter]
    fn output(&self) -> Block {
        Block::new(self.0.output().block(), self.0.output().size)
    }

    /// The content of that block, given the content of each input as the GPU gets it.
    #[pyo3(signature = (*inputs))]
    fn run(&self, inputs: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
        let mut output = vec![0; self.0.output().size as usize];
        let inputs: Vec<&[u8]> = inputs.iter().map(|input| &**input).collect();
        self.0.run(&inputs, &mut output).map_err(|error| Error::new_err(error.to_string()))?;
        Ok(output)
    }
}
