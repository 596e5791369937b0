//! eggshade's Python package. `eggshade.pyi` has its types.

mod options;
mod preshader;

use std::ffi::CString;

use eggshade_bindings::{Estimate, Optimized};
use pyo3::exceptions::{PyTypeError, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyDict};

pyo3::create_exception!(eggshade, Error, PyValueError, "A shader, an option or a preshader was refused.");

/// Settings for any number of shaders, on any number of threads. Each keyword is a flag of `eggshade opt`.
#[pyclass(frozen, module = "eggshade")]
struct Optimizer(eggshade_bindings::Optimizer);

#[pymethods]
impl Optimizer {
    #[new]
    #[pyo3(signature = (**options))]
    fn new(py: Python<'_>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let flags = options.map(options::flags).transpose()?.unwrap_or_default();
        let mut optimizer = eggshade_bindings::Optimizer::default();
        py.detach(|| flags.iter().try_for_each(|(name, value)| optimizer.set(name, value))).map_err(Error::new_err)?;
        Ok(Self(optimizer))
    }

    /// Optimizes SPIR-V, WGSL or NIR text, and gives the result with its report.
    fn optimize(&self, shader: &Bound<'_, PyAny>) -> PyResult<Output> {
        let py = shader.py();
        let content: PyBackedBytes = match shader.extract::<PyBackedStr>() {
            Ok(text) => PyBytes::new(py, text.as_bytes()).into(),
            Err(_) => shader.extract()?,
        };
        let Optimized { bytes, outcome, preshader, .. } =
            py.detach(|| self.0.optimize(&content)).map_err(Error::new_err)?;
        Ok(Output {
            data: PyBytes::new(py, &bytes).unbind(),
            before: (&outcome.before).into(),
            after: (&outcome.after).into(),
            changed: outcome.changed.contains(&true),
            warnings: outcome.warnings,
            preshader: preshader.map(preshader::Preshader),
        })
    }
}

/// An optimized shader, with its report.
#[pyclass(frozen, get_all, module = "eggshade")]
struct Output {
    data: Py<PyBytes>,
    before: Cost,
    after: Cost,
    changed: bool,
    warnings: Vec<String>,
    preshader: Option<preshader::Preshader>,
}

/// An estimate of the driver's final code.
#[pyclass(frozen, get_all, module = "eggshade")]
#[derive(Clone, Debug)]
struct Cost {
    instructions: f64,
    cycles: f64,
    size: f64,
    registers: f64,
}

#[pymethods]
impl Cost {
    fn __repr__(&self) -> String {
        format!("{self:?}")
    }
}

impl From<&Estimate> for Cost {
    fn from(&Estimate { instructions, cycles, size, registers, .. }: &Estimate) -> Self {
        Self { instructions, cycles, size, registers }
    }
}

/// Optimizes SPIR-V, WGSL or NIR text, and gives the bytes that `eggshade opt` writes with the same flags.
#[pyfunction]
#[pyo3(signature = (shader, **options))]
fn optimize(shader: &Bound<'_, PyAny>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Py<PyBytes>> {
    let py = shader.py();
    if let Some(options) = options
        && options.get_item("preshader")?.is_some_and(|place| !place.is_none())
    {
        return Err(PyTypeError::new_err("the bytes alone would lack their preshader; use Optimizer(...).optimize"));
    }
    let output = Optimizer::new(py, options)?.optimize(shader)?;
    for warning in output.warnings {
        PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(warning)?, 1)?;
    }
    Ok(output.data)
}

/// An e-graph optimizer for GPU shaders: SPIR-V in, cheaper SPIR-V out.
#[pymodule]
mod eggshade {
    #[pymodule_export]
    use super::preshader::{Block, Preshader};
    #[pymodule_export]
    use super::{Cost, Error, Optimizer, Output, optimize};

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "Python chose the name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
