//! `--emit wgsl`: the optimized module as WGSL, or the source itself where that is the better result.

use crate::back::wgsl::translate::{Checked, translate};
use crate::back::wgsl::{interface, legalize};
use crate::front::wgsl::{Origin, with_room_for};
use crate::{Emit, Error, Optimized, Options, Program, ReadOptions};

const CONDITIONAL_BARRIER: &str = "a browser may no longer be able to prove that all invocations reach its barriers";

/// Optimizes a program, and writes it as WGSL.
pub fn write(program: &Program, options: &Options) -> Result<Optimized, Error> {
    let input = program.words().ok_or(Error::CannotEmit("only SPIR-V and WGSL can be written as WGSL"))?;
    let origin = &program.wgsl;
    let mut optimized = program.optimize(Emit::Spirv, options)?;
    let result = crate::words_of(&optimized.bytes)?;
    let written = if legalize::has_precise(input) && legalize::has_precise(&result) {
        Err("it has `precise` arithmetic, which WGSL cannot express; give --emit spirv".into())
    } else if let Some(name) = origin.defaulted.first() {
        Err(format!("the override `{name}` would be lost; give it a value with --specialize"))
    } else {
        let operators =
            crate::front::spirv::instructions(&result).count() + origin.source.as_ref().map_or(0, String::len);
        with_room_for(operators, || text_of(&result, origin, &mut optimized)).flatten()
    };
    let text = match (written, origin.fallback()) {
        (Ok(text), None) => text,
        (Err(reason), None) => return Err(Error::NotWgsl(reason)),
        (Ok(text), Some(source)) => {
            let gains = optimized.outcome.changed.contains(&true) && is_cheaper(&text, program, options);
            if gains { text } else { keep(source, program, &mut optimized) }
        }
        (Err(reason), Some(source)) => {
            optimized.outcome.warnings.push(format!("left as it came: {reason}"));
            keep(source, program, &mut optimized)
        }
    };
    Ok(Optimized { bytes: text.into_bytes(), ..optimized })
}

impl Origin {
    /// The source, if it is a right result too: there was nothing to set or to flip.
    fn fallback(&self) -> Option<&str> {
        self.source.as_deref().filter(|_| !self.is_specialized && self.options.flip_y != Some(true))
    }
}

fn text_of(result: &[u32], origin: &Origin, optimized: &mut Optimized) -> Result<String, String> {
    // Who asks for a preshader expects the bindings to change.
    let (keeps_bindings, warnings) = (optimized.preshader.is_none(), &mut optimized.outcome.warnings);
    let is_flipped = origin.source.is_some() && origin.options.flips_when_read();
    let written = translate(result, is_flipped != origin.options.flip_y.unwrap_or(false), warnings)?;
    if let Some(source) = &origin.source {
        let source = Checked::new(source.clone())?;
        let [before, after] =
            [&source, &written].map(|side| interface::describe(&side.module, &side.info, keeps_bindings));
        if let Some(part) = before.symmetric_difference(&after).next() {
            return Err(format!("its interface would change: {part}"));
        }
    }
    if interface::has_conditional_barrier(&written.module) {
        match origin.fallback().is_some() {
            true => return Err(CONDITIONAL_BARRIER.into()),
            false => warnings.push(CONDITIONAL_BARRIER.into()),
        }
    }
    Ok(written.text)
}

/// The next compiler guards divisions and conversions a second time, which can cost more than was gained.
fn is_cheaper(text: &str, input: &Program, options: &Options) -> bool {
    let reading = ReadOptions { wgsl: input.wgsl.options, ..ReadOptions::default() };
    let cost = |program: &Program| program.cost(&options.target).under(options.target.fragment.objective);
    Program::parse_with(text.as_bytes(), &reading).is_ok_and(|result| cost(&result) < cost(input))
}

/// The source, with the report put back to match it.
fn keep(source: &str, program: &Program, optimized: &mut Optimized) -> String {
    optimized.shader = program.shader().clone();
    optimized.outcome.after = optimized.outcome.before.clone();
    optimized.outcome.changed.fill(false);
    optimized.preshader = None;
    source.into()
}
