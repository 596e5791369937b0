//! A preshader as C and as Rust source: a statement a step.

use std::collections::BTreeSet;

use super::{Description, Input, Member, Number, Operation, Preshader, Step, WORD_BYTES};
use crate::ir::Shader;

/// Shared by every header. `memcpy` makes any alignment safe, and compiles to a plain move.
const C_HELPERS: &str = "\
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifndef EGGSHADE_PRESHADER_HELPERS_1
#define EGGSHADE_PRESHADER_HELPERS_1
static inline double eggshade_read_float(const void *block, uint32_t last, uint32_t offset) {
    float value = 0;
    if (offset <= last) memcpy(&value, (const char *)block + offset, 4);
    return (double)value;
}
static inline uint32_t eggshade_read_integer(const void *block, uint32_t last, uint32_t offset) {
    uint32_t value = 0;
    if (offset <= last) memcpy(&value, (const char *)block + offset, 4);
    return value;
}
static inline void eggshade_write_float(void *block, uint32_t offset, double value) {
    float rounded = (float)value;
    memcpy((char *)block + offset, &rounded, 4);
}
static inline void eggshade_write_integer(void *block, uint32_t offset, uint32_t value) {
    memcpy((char *)block + offset, &value, 4);
}
#endif
";

/// A compiler may fuse a multiply and an add in one function and not in another. Two preshaders that compute one
/// position must agree to the last bit.
const C_NO_FUSING: [&str; 3] = [
    "#if defined(__GNUC__) && !defined(__clang__)\n#pragma GCC push_options\n#pragma GCC optimize(\"fp-contract=off\")\n#endif",
    "#ifdef __clang__\n#pragma STDC FP_CONTRACT OFF\n#endif",
    "#if defined(__GNUC__) && !defined(__clang__)\n#pragma GCC pop_options\n#endif",
];

const RUST_HELPERS: [&str; 4] = [
    "fn read_integer(block: &[u8], offset: u32) -> u32 { block.get(offset as usize..).and_then(<[u8]>::first_chunk).map_or(0, |&word| u32::from_ne_bytes(word)) }",
    "fn read_float(block: &[u8], offset: u32) -> f64 { f64::from(f32::from_bits(read_integer(block, offset))) }",
    "fn write_integer(block: &mut [u8], offset: usize, value: u32) { block[offset..][..4].copy_from_slice(&value.to_ne_bytes()) }",
    "fn write_float(block: &mut [u8], offset: usize, value: f64) { write_integer(block, offset, (value as f32).to_bits()) }",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    C,
    Rust,
}

impl Preshader {
    /// A header in C99 that is also C++, with `static inline void NAME(const void *in0, ..., void *out)`.
    pub fn to_c(&self) -> String {
        let Description { function, inputs, output, .. } = &self.description;
        let parameters: String = (0..inputs.len()).map(|index| format!("const void *in{index}, ")).collect();
        let (size, body) = (output.size, self.body(Language::C, &format!("memset(out, 0, {});", output.size)));
        // Two different preshaders of one name must clash, and not hide each other.
        let guard = format!("EGGSHADE_{function}_{}", Shader::hash_of(body.bytes()));
        let ([before, inside, after], summary) = (C_NO_FUSING, self.summary());
        format!(
            "{summary}#ifndef {guard}\n#define {guard}\n\n{C_HELPERS}\nenum {{ {function}_size = {size} }};\n\n\
             {before}\nstatic inline void {function}({parameters}void *out) {{\n{inside}\n{body}}}\n{after}\n\n#endif\n"
        )
    }

    /// Rust source with `pub fn NAME(in0: &[u8], ...) -> Option<[u8; SIZE]>`, which is `None` if an input is too short.
    pub fn to_rust(&self) -> String {
        let Description { function, inputs, output, steps, .. } = &self.description;
        let parameters: Vec<String> = (0..inputs.len()).map(|index| format!("in{index}: &[u8]")).collect();
        let operation = |step: &Step| if let Step::Apply(operation, _) = step { Some(*operation) } else { None };
        let used: BTreeSet<Operation> = steps.iter().filter_map(operation).collect();
        let helpers = RUST_HELPERS.map(String::from).into_iter().chain(used.into_iter().map(Operation::rust));
        let checks =
            inputs.iter().enumerate().map(|(at, input)| format!("let in{at} = in{at}.get(..{})?;", input.size));
        let prologue: String = helpers.chain(checks).map(|line| format!("    {line}\n")).collect();
        let (size, body) = (output.size, self.body(Language::Rust, &format!("let mut out = [0; {}];", output.size)));
        format!(
            "{}\n/// The preshader's block, or `None` if an input is too short.\n\
             #[allow(unused, non_snake_case, clippy::all, clippy::pedantic)]\n#[rustfmt::skip]\n\
             pub fn {function}({}) -> Option<[u8; {size}]> {{\n{prologue}{body}    Some(out)\n}}\n",
            self.summary(),
            parameters.join(", "),
        )
    }

    /// The comment at the top.
    fn summary(&self) -> String {
        let Description { inputs, output, .. } = &self.description;
        let input = |(index, Input { block, size, name }): (usize, &Input)| {
            let name = if name.is_empty() { String::new() } else { format!(" ({})", harmless(name)) };
            format!("// in{index}: {block}{name}, at least {size} bytes\n")
        };
        format!(
            "// A preshader, generated by eggshade. Call it whenever an input changes, and bind its result.\n\
             {}// out: a uniform buffer for {}, {} bytes\n",
            inputs.iter().enumerate().map(input).collect::<String>(),
            output.block(),
            output.size,
        )
    }

    /// The steps, then `clear`, then the writes.
    fn body(&self, language: Language, clear: &str) -> String {
        let steps = &self.description.steps;
        let mut openings = vec![0; steps.len()];
        for step in steps {
            if let Step::Repeat { start, .. } = step {
                openings[*start as usize] += 1;
            }
        }
        // Results that a loop computes are read after it, so they are declared before all loops.
        let (mut declarations, mut lines, mut depth) = (Vec::new(), Vec::new(), 0);
        for ((&step, opened), index) in steps.iter().zip(openings).zip(0..) {
            lines.extend((depth..depth + opened).map(|depth| (depth, language.choose("do {", "loop {").to_owned())));
            depth += opened;
            let line = match step {
                Step::Assign { variable, value } => format!("t{variable} = t{value};"),
                Step::Repeat { condition, .. } => {
                    depth -= 1;
                    language
                        .choose(format!("}} while (t{condition});"), format!("if t{condition} == 0 {{ break; }} }}"))
                }
                _ => {
                    let is_variable = depth > 0 || matches!(step, Step::Variable(_));
                    let declared = language.declaration(index, self.number(index), is_variable);
                    declarations.extend((depth > 0).then(|| (0, format!("{declared};"))));
                    let place = if depth > 0 { format!("t{index}") } else { declared };
                    format!("{place} = {};", self.expression(language, step))
                }
            };
            lines.push((depth, line));
        }
        lines.push((0, clear.to_owned()));
        lines.extend(self.description.values.iter().map(|value| (0, self.write(language, value))));
        let indented = |(depth, line): (usize, String)| format!("{}{line}\n", "    ".repeat(depth.min(MAX_INDENT) + 1));
        declarations.into_iter().chain(lines).map(indented).collect()
    }

    /// The result of a step that has one.
    fn expression(&self, language: Language, step: Step) -> String {
        match (step, language) {
            (Step::Constant(Number::Integer, word), _) => format!("{word}{}", language.choose("u", "")),
            (Step::Constant(Number::Float, word), _) => language.float(f32::from_bits(word).into()),
            (Step::Read { number, input, offset, plus }, Language::C) => {
                let last = self.description.inputs[input as usize].size - WORD_BYTES;
                let plus = plus.map(|plus| format!(" + t{plus}")).unwrap_or_default();
                format!("eggshade_read_{}(in{input}, {last}u, {offset}u{plus})", number.name())
            }
            (Step::Read { number, input, offset, plus }, Language::Rust) => {
                let offset = plus.map_or(offset.to_string(), |plus| format!("t{plus}.wrapping_add({offset})"));
                format!("read_{}(in{input}, {offset})", number.name())
            }
            (Step::Apply(operation, args), Language::C) => {
                let fill = |text: String, (hole, arg): (&str, u32)| text.replace(hole, &format!("t{arg}"));
                ["$a", "$b", "$c"].into_iter().zip(args).fold(operation.c().to_owned(), fill)
            }
            (Step::Apply(operation, args), Language::Rust) => {
                let args: Vec<String> =
                    operation.operands().iter().zip(args).map(|(_, arg)| format!("t{arg}")).collect();
                format!("{}({})", operation.name(), args.join(", "))
            }
            (Step::Variable(value) | Step::Assign { value, .. } | Step::Repeat { condition: value, .. }, _) => {
                format!("t{value}")
            }
        }
    }

    fn write(&self, language: Language, Member { offset, meaning, line, step }: &Member) -> String {
        let (prefix, out) = language.choose(("eggshade_", "out"), ("", "&mut out"));
        let (number, meaning) = (self.number(*step).name(), harmless(meaning));
        let line = line.map(|line| format!(" (line {line})")).unwrap_or_default();
        format!("{prefix}write_{number}({out}, {offset}, t{step}); // {meaning}{line}")
    }
}

/// Deeper loops are indented no further, so that the text stays linear in the steps.
const MAX_INDENT: usize = 8;

impl Language {
    fn choose<T>(self, c: T, rust: T) -> T {
        if self == Self::C { c } else { rust }
    }

    fn declaration(self, index: u32, number: Number, is_variable: bool) -> String {
        let (c, rust) = if number == Number::Float { ("double", "f64") } else { ("uint32_t", "u32") };
        let (constant, mutable) = if is_variable { ("", "mut ") } else { ("const ", "") };
        self.choose(format!("{constant}{c} t{index}"), format!("let {mutable}t{index}: {rust}"))
    }

    fn float(self, value: f64) -> String {
        match value {
            _ if value.is_nan() => self.choose("(double)NAN", "f64::NAN").into(),
            f64::INFINITY => self.choose("HUGE_VAL", "f64::INFINITY").into(),
            f64::NEG_INFINITY => self.choose("-HUGE_VAL", "f64::NEG_INFINITY").into(),
            _ => format!("{value:?}"),
        }
    }
}

impl Number {
    fn name(self) -> &'static str {
        if self == Self::Float { "float" } else { "integer" }
    }
}

/// Text from the shader, fit for a `//` comment: it cannot end the line, nor join the next one by `\` or a trigraph.
fn harmless(text: &str) -> String {
    let is_safe = |letter: char| letter == ' ' || letter.is_ascii_graphic() && letter != '\\';
    text.replace(|letter: char| !is_safe(letter), "_").replace("??", "__")
}
