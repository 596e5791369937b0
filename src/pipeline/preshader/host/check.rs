//! Checking a description, so that nothing which runs or prints it can go out of bounds.

use super::{Description, MAX_OUTPUT_BYTES, Number, Step, WORD_BYTES};

/// Says what is wrong, if anything. `results` has the kind of each step's result.
pub fn check(description: &Description, results: &[Option<Number>]) -> Result<(), String> {
    let Description { function, inputs, output, values, steps } = description;
    if !is_identifier(function) {
        return Err("the function's name is not an identifier".into());
    }
    if output.size > MAX_OUTPUT_BYTES {
        return Err(format!("the output is larger than {MAX_OUTPUT_BYTES} bytes"));
    }
    // The first and the last step of each loop so far that lies in no other.
    let mut loops: Vec<(u32, u32)> = Vec::new();
    for (&step, index) in steps.iter().zip(0..) {
        let result = |step: u32| results[..index as usize].get(step as usize).copied().flatten();
        let is_integer = |step: u32| result(step) == Some(Number::Integer);
        let is_sound = match step {
            Step::Constant(..) => true,
            Step::Read { input, offset, plus, .. } => {
                inputs.get(input as usize).is_some_and(|input| fits(offset, input.size)) && plus.is_none_or(is_integer)
            }
            Step::Apply(operation, args) => {
                operation.operands().iter().zip(args).all(|(&wanted, arg)| result(arg) == Some(wanted))
            }
            Step::Variable(value) => result(value).is_some(),
            Step::Assign { variable, value } => {
                let is_variable = matches!(steps.get(variable as usize), Some(Step::Variable(_)));
                is_variable && result(value).is_some() && result(variable) == result(value)
            }
            Step::Repeat { start, condition } => {
                while loops.pop_if(|inner| inner.0 >= start).is_some() {}
                let is_nested = start < index && loops.last().is_none_or(|earlier| earlier.1 < start);
                loops.push((start, index));
                is_nested && is_integer(condition)
            }
        };
        if !is_sound {
            return Err(format!("step {index} has an operand that is missing, out of place or of the wrong type"));
        }
    }
    let is_computed = |step: u32| results.get(step as usize).is_some_and(Option::is_some);
    match values.iter().find(|value| !is_computed(value.step) || !fits(value.offset, output.size)) {
        Some(value) => Err(format!("the value at offset {} has no step, or lies outside the output", value.offset)),
        None => Ok(()),
    }
}

/// Whether a number at `offset` lies inside `size` bytes.
fn fits(offset: u32, size: u32) -> bool {
    offset.checked_add(WORD_BYTES).is_some_and(|end| end <= size)
}

/// Whether C, C++ and Rust all take this as a name of the user's.
pub fn is_identifier(name: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.chars().all(is_plain)
}
