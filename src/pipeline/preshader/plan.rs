//! The order of the work, and the verdict on whether a shader gets a preshader.

use std::sync::Arc;

use super::advice::{self, Advice};
use super::analysis::Module;
use super::draft::{Draft, Offer, has_one_entry};
use super::host::{Description, MAX_OUTPUT_BYTES, Member, Output, WORD_BYTES};
use super::layout::{Layout, ROW_BYTES};
use super::names::Names;
use super::reads::block_of;
use super::{Preshader, PreshaderError, PreshaderOptions, steps};
use crate::analysis::safety::{self, Partition};
use crate::ir::{Shader, Stage};
use crate::passes::vectorize::{Goal, vectorize};
use crate::pipeline::{FloatMode, Options, Outcome, Scope, Variant, optimize_shader};
use crate::target::CostKey;
use crate::{Estimate, passes};

/// A first block must save this many moves beyond its own price, since it also costs the application a binding.
const LEAST_GAIN: f64 = 1.5;

/// What it costs to load from the block inside a branch, in loads. A driver finds the block anew in each.
const LOADS_IN_A_BRANCH: f64 = 1.5;

/// Optimizes a shader in place, with a preshader if the options ask for one and it gains enough. `words` are the
/// shader's module, if it came from one.
pub fn optimize(
    shader: &mut Shader,
    words: Option<&[u32]>,
    options: &Options,
) -> Result<(Outcome, Option<Preshader>), PreshaderError> {
    let Some(place) = options.preshader else { return Ok((optimize_shader(shader, options), None)) };
    place.require_free(words.unwrap_or_default())?;
    let Plan { mut draft, outcome, .. } = Planner::new(options, place).plan(shader)?;
    let preshader = describe(&mut draft, shader, place).map(|described| described.0);
    *shader = draft.shader;
    Ok((outcome, preshader))
}

/// What a preshader takes from a shader, or would. `None` if the shader gets none.
pub fn advise(shader: &Shader, options: &Options) -> Option<Advice> {
    let place = options.preshader.unwrap_or(PreshaderOptions::new(u32::MAX, u32::MAX));
    let Plan { mut draft, outcome, plain } = Planner::new(options, place).plan(shader).ok()?;
    let (preshader, names) = describe(&mut draft, shader, place)?;
    let values = advice::uniform_work(&draft, &names, outcome.before.instructions - outcome.after.instructions);
    let plain = plain.unwrap_or_else(|| optimize_shader(&mut shader.clone(), options).after);
    let instructions = plain.instructions - outcome.after.instructions;
    Some(Advice { values, instructions: instructions.max(0.0), bytes: preshader.output().size })
}

struct Plan {
    draft: Draft,
    outcome: Outcome,
    /// The cost of the result without a preshader, if that was made on the way.
    plain: Option<Estimate>,
}

struct Planner<'a> {
    options: &'a Options,
    /// The same, for a target on which uniform work is free but for its lanes.
    hosted: Options,
    binding: (u32, u32),
    limit: u32,
}

impl<'a> Planner<'a> {
    fn new(options: &'a Options, place: PreshaderOptions) -> Self {
        let mut target = (*options.target).clone();
        for stage in [Stage::Vertex, Stage::Fragment, Stage::Compute] {
            let model = target.model_mut(stage);
            (model.preshader, model.features.preamble) = (true, true);
        }
        let hosted = Options { target: Arc::new(target), ..options.clone() };
        Self { options, hosted, binding: (place.set, place.binding), limit: place.max_bytes.min(MAX_OUTPUT_BYTES) }
    }

    fn plan(&self, shader: &Shader) -> Result<Plan, PreshaderError> {
        let (globals, source) = (&shader.globals, Draft::new(shader.clone()));
        let has_block = globals.variables.iter().any(|variable| block_of(variable, &globals.types).is_some());
        if !has_block || globals.has_unknown_code {
            let (draft, outcome) = self.finish(source, false);
            return Ok(Plan { draft, outcome, plain: None });
        }
        // The rest is still the source's here, so this is what the shader gets if moving more gains too little.
        let base = self.move_positions(source.clone(), Scope::PositionOnly.into())?;
        let mut best = self.finish(base.clone(), false);
        let plain = base.moved.is_empty().then(|| best.1.after.clone());
        let before = if base.moved.is_empty() { best.1.before.clone() } else { self.price(shader) };
        if self.options.variant.scope != Scope::PositionOnly {
            // One run for both parts lets the rest share the position's values.
            let regrouped = match base.moved.is_empty() {
                true => self.regroup(source, Variant { keeps_position: true, ..Variant::default() }),
                false => self.move_positions(source, Variant::default())?,
            };
            best = self.move_rest(regrouped, &base, best);
        }
        Ok(Plan { draft: best.0, outcome: Outcome { before, ..best.1 }, plain })
    }

    /// A position moves if all of its uniform work fits, whatever else the module has.
    fn move_positions(&self, source: Draft, variant: Variant) -> Result<Draft, PreshaderError> {
        if !source.shader.globals.has_position() {
            return Ok(source);
        }
        let mut draft = self.regroup(source.clone(), variant);
        for (index, parts) in self.protect(&mut draft).into_iter().enumerate() {
            let (offer, mut own) = (draft.offer(index, &parts.position, self.options), Layout::default());
            let gains = offer.saving() >= self.least_gain(draft.shader.functions[index].stage);
            if gains && offer.fits(&mut own, &draft.terms, self.limit) {
                draft.layout.append(own);
                draft.accept(offer, &parts.rest, self.binding);
                draft.states[index].position_is_split = true;
            } else {
                draft.restore(index, &source);
            }
        }
        passes::describe(&mut draft.shader);
        match draft.layout.bytes() {
            needed if needed > self.limit => Err(PreshaderError::PositionsTooLarge { needed, limit: self.limit }),
            _ => Ok(draft),
        }
    }

    /// The result with the rest of the uniform work moved, or else `usual`, which is `base` optimized as usual.
    fn move_rest(&self, regrouped: Draft, base: &Draft, usual: (Draft, Outcome)) -> (Draft, Outcome) {
        let (first, all_fit) = self.cut_rest(regrouped, base);
        let Some(stage) = first.moved.last().map(|moved| moved.stage) else { return usual };
        let mut results = vec![self.finish(first, false)];
        // Regrouping pays only for what moves, and it could not share the values of a position that stays.
        if !all_fit || (base.moved.is_empty() && base.shader.globals.has_position()) {
            results.push(self.finish(self.cut_rest(usual.0.clone(), &usual.0).0, true));
        }
        let model = self.options.target.model(stage);
        let cost = |result: &(Draft, Outcome)| result.1.after.under(model.objective);
        // Once the position has a block, a tie goes to the result whose parts share their values by construction.
        let least = if base.moved.is_empty() { self.least_gain(stage).max(model.margin * cost(&usual)) } else { -0.5 };
        let worth_it = cost(&usual) - least;
        results.retain(|result| !result.0.moved.is_empty() && cost(result) <= worth_it);
        results.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(usual)
    }

    /// Also says whether there was room for all that could move. A function that loses nothing is taken from `base`.
    fn cut_rest(&self, mut draft: Draft, base: &Draft) -> (Draft, bool) {
        let partitions = self.protect(&mut draft).into_iter().enumerate();
        let offer = |(index, parts): (usize, Partition)| {
            let (mut offer, function) = (draft.offer(index, &parts.rest, self.options), &draft.shader.functions[index]);
            let model = self.options.target.model(function.stage);
            offer
                .drop_scattered(function, LOADS_IN_A_BRANCH * model.price(CostKey::LoadUniform).under(model.objective));
            offer
        };
        let mut offers: Vec<Offer> = partitions.map(offer).collect();
        let all_fit = draft.allot(&mut offers, self.limit);
        for (index, offer) in offers.into_iter().enumerate() {
            if !offer.candidates.is_empty() {
                draft.accept(offer, &[], self.binding);
                draft.states[index].rest_is_split = true;
            } else if !draft.states[index].position_is_split {
                draft.restore(index, base);
            }
        }
        passes::describe(&mut draft.shader);
        (draft, all_fit)
    }

    /// What a first block must save. A further block costs a driver about half of what the shader's first did.
    fn least_gain(&self, stage: Stage) -> f64 {
        let model = self.options.target.model(stage);
        let price = |key| model.price(key).under(model.objective);
        LEAST_GAIN * price(CostKey::Move) + (price(CostKey::AnyUniform) + price(CostKey::LoadUniform)) / 2.0
    }

    /// Optimizes as if uniform work were free. What that rewrites is left split into lanes.
    fn regroup(&self, mut draft: Draft, variant: Variant) -> Draft {
        let outcome = optimize_shader(&mut draft.shader, &Options { variant, ..self.hosted.clone() });
        draft.note(&outcome.changed);
        draft.states.iter_mut().for_each(|state| state.rest_is_split = variant.scope != Scope::PositionOnly);
        draft
    }

    /// Marks the work that must round as the shader does. The optimizer leaves no marks on a function that it keeps.
    fn protect(&self, draft: &mut Draft) -> Vec<Partition> {
        let partitions = safety::partition(&draft.shader);
        safety::protect(&mut draft.shader, &partitions, self.options.float == FloatMode::Exact);
        partitions
    }

    /// Joins lanes into vectors again, which keeps the module small, and optimizes as usual.
    fn finish(&self, mut draft: Draft, keeps_position: bool) -> (Draft, Outcome) {
        let partitions = safety::partition(&draft.shader).into_iter().zip(&mut draft.states);
        for (function, (parts, state)) in draft.shader.functions.iter_mut().zip(partitions) {
            let model = self.options.target.model(function.stage);
            for (slots, is_split) in
                [(parts.position, &mut state.position_is_split), (parts.rest, &mut state.rest_is_split)]
            {
                if std::mem::take(is_split) && !model.features.vec4 {
                    vectorize(function, model, Goal::Size, &slots, self.options.vectorize_filter.as_deref());
                }
            }
        }
        let variant = Variant { keeps_position, ..self.options.variant };
        let outcome = optimize_shader(&mut draft.shader, &Options { variant, ..self.options.clone() });
        draft.note(&outcome.changed);
        let changed = draft.states.iter().map(|state| state.changed).collect();
        (draft, Outcome { changed, ..outcome })
    }

    /// The optimizer's own figure for a shader as it stands.
    fn price(&self, shader: &Shader) -> Estimate {
        let variant = Variant { keeps_position: true, ..Scope::PositionOnly.into() };
        optimize_shader(&mut shader.clone(), &Options { variant, ..self.options.clone() }).before
    }
}

/// The preshader for what a draft loads, in the names of its source.
fn describe(draft: &mut Draft, source: &Shader, place: PreshaderOptions) -> Option<(Preshader, Names)> {
    let (offsets, wanted): (Vec<u32>, Vec<_>) = draft.layout.values(&draft.shader.functions).into_iter().unzip();
    let size = (offsets.last()? + WORD_BYTES).next_multiple_of(ROW_BYTES);
    let module = Module { globals: &source.globals, layout: &Layout::default(), has_one_entry: has_one_entry(source) };
    let names = Names::new(&source.functions, module, &mut draft.terms);
    let steps::Program { inputs, steps, results } = steps::program(&draft.terms, &wanted);
    let member = |((offset, term), step)| {
        let meaning = names.meaning(term, &draft.terms);
        Member { offset, meaning: meaning.scalar().text, line: meaning.line, step }
    };
    let values = offsets.into_iter().zip(wanted).zip(results).map(member).collect();
    let output = Output { set: place.set, binding: place.binding, size };
    let description = Description { function: "preshader".into(), inputs, output, values, steps };
    Some((Preshader::new(description).expect("steps follow their operands"), names))
}
