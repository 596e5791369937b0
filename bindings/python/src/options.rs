//! Keyword arguments as the command's flags.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyMapping, PyTuple};

/// A name and a value for each flag. A sequence or a mapping repeats its flag, and `None` leaves it out.
pub fn flags(options: &Bound<'_, PyDict>) -> PyResult<Vec<(String, String)>> {
    let mut flags = Vec::new();
    for (keyword, value) in options.iter().filter(|(_, value)| !value.is_none()) {
        let name = keyword.to_string().replace('_', "-");
        let values: PyResult<Vec<String>> = if let Ok(mapping) = value.cast::<PyMapping>() {
            mapping.items()?.iter().map(|pair| joined(&pair, "=")).collect()
        } else if value.is_instance_of::<PyTuple>() && name == "preshader" {
            joined(&value, ":").map(|place| vec![place])
        } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            texts(&value)
        } else {
            text(&value).map(|text| vec![text])
        };
        flags.extend(values?.into_iter().map(|value| (name.clone(), value)));
    }
    // Keywords have no order, and a rule can be disabled only once it is loaded.
    flags.sort_by_key(|(name, _)| name == "disable");
    Ok(flags)
}

fn joined(parts: &Bound<'_, PyAny>, separator: &str) -> PyResult<String> {
    Ok(texts(parts)?.join(separator))
}

fn texts(values: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    values.try_iter()?.map(|value| text(&value?)).collect()
}

fn text(value: &Bound<'_, PyAny>) -> PyResult<String> {
    match value.cast::<PyBool>() {
        Ok(switch) => Ok(switch.is_true().to_string()),
        Err(_) => value.str()?.extract(),
    }
}
