//! Giving specialization constants their values, in a module's words, before it is parsed.
//!
//! ```text
//! before:  %n = OpSpecConstant %uint 1      %m = OpSpecConstantOp %uint IMul %n %two     and n=4
//! after:   %n = OpConstant %uint 4          %m = OpConstant %uint 8
//! ```
//!
//! Every id keeps its number, so array types and all code follow without being touched.

mod fold;
mod setting;

use ::spirv::{BuiltIn, Decoration, ExecutionMode, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::words::{HEADER_WORDS, Instruction, instructions, string};
use fold::{Constants, Id};
pub use setting::Setting;

/// Where the id bound is in a module's header.
const BOUND: usize = 3;

/// What to do with a module's specialization constants. The default does nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Specialization {
    /// These become ordinary constants. The last setting of a constant counts.
    pub baked: Vec<Setting>,
    /// These get a new default, which the application can still change. One that names no constant is ignored.
    pub defaults: Vec<Setting>,
    /// Bakes all other constants too, at their defaults.
    pub freeze: bool,
}

/// The result of [`Specialization::apply`].
#[derive(Clone, Debug)]
pub struct Specialized {
    /// The new module.
    pub words: Vec<u32>,
    /// Those of [`Specialization::baked`] that name no constant of this module.
    pub unused: Vec<Setting>,
}

/// Why a module cannot be specialized.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpecializeError {
    /// The text is no setting.
    #[error("`{0}` is not of the form ID=VALUE, such as 3=0.5 or SHADOWS=true")]
    Syntax(String),
    /// The value does not fit the constant's type.
    #[error("cannot specialize {setting}: the constant is {expected}")]
    Value {
        /// The setting.
        setting: Setting,
        /// The constant's type, in words.
        expected: String,
    },
    /// The values make a size zero or negative, which SPIR-V forbids.
    #[error("once specialized, {what} is {size}; it must be at least 1")]
    Size {
        /// Which size.
        what: &'static str,
        /// Its value.
        size: i128,
    },
}

/// What becomes of the constants with one `SpecId`.
#[derive(Clone, Copy)]
struct Change<'a> {
    setting: Option<&'a Setting>,
    bakes: bool,
}

impl Specialization {
    /// Rewrites a module. Whatever is damaged in it is left for the parser to report.
    pub fn apply(&self, words: &[u32]) -> Result<Specialized, SpecializeError> {
        let labels = Labels::read(words);
        let unused =
            self.baked.iter().filter(|setting| labels.spec_ids_of(setting).next().is_none()).cloned().collect();
        let mut changes = FxHashMap::default();
        for (settings, bakes) in [(&self.defaults, self.freeze), (&self.baked, true)] {
            for setting in settings {
                changes.extend(labels.spec_ids_of(setting).map(|id| (id, Change { setting: Some(setting), bakes })));
            }
        }
        if words.len() < HEADER_WORDS || (changes.is_empty() && !self.freeze) {
            return Ok(Specialized { words: words.to_vec(), unused });
        }
        let change_of = |constant: Id| {
            let change = labels.spec_ids.get(&constant).and_then(|spec_id| changes.get(spec_id));
            change.copied().unwrap_or(Change { setting: None, bakes: self.freeze })
        };
        let mut constants = Constants::new(&words[..HEADER_WORDS], words[BOUND]);
        let mut end = HEADER_WORDS;
        for inst in instructions(words) {
            end = inst.end();
            match (inst.op(), inst.operands()) {
                (Some(Op::Decorate), &[id, kind, _]) if kind == Decoration::SpecId as u32 && change_of(id).bakes => {}
                (Some(Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse), &[ty, id, ..]) => {
                    let Change { setting, bakes } = change_of(id);
                    let value = setting.zip(constants.number_type(ty)).map(|(setting, ty)| setting.bits(ty));
                    constants.specialize(inst, value.transpose()?, bakes);
                }
                (Some(Op::TypeArray), &[_, _, length]) => {
                    size(&constants, length, "an array's length")?;
                    constants.fold(inst);
                }
                _ => constants.fold(inst),
            }
        }
        constants.words[BOUND] = constants.bound;
        let mut specialized = with_workgroup_sizes(&constants, labels.workgroup_size)?;
        specialized.extend_from_slice(&words[end..]);
        Ok(Specialized { words: specialized, unused })
    }
}

/// How a module's constants are known from outside.
#[derive(Default)]
struct Labels {
    spec_ids: FxHashMap<Id, u32>,
    names: Vec<(String, Id)>,
    /// The constant that is the `WorkgroupSize` built-in.
    workgroup_size: Option<Id>,
}

impl Labels {
    fn read(words: &[u32]) -> Self {
        let mut labels = Self::default();
        for inst in instructions(words).take_while(|inst| inst.op() != Some(Op::Function)) {
            match (inst.op(), inst.operands()) {
                (Some(Op::Name), &[id, ref text @ ..]) => labels.names.push((string(text), id)),
                (Some(Op::Decorate), &[id, kind, operand]) => match Decoration::from_u32(kind) {
                    Some(Decoration::SpecId) => _ = labels.spec_ids.insert(id, operand),
                    Some(Decoration::BuiltIn) if operand == BuiltIn::WorkgroupSize as u32 => {
                        labels.workgroup_size = Some(id);
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        labels
    }

    /// The `SpecId`s that a setting names. Several constants can share one, as a workgroup's width and its name do.
    fn spec_ids_of(&self, setting: &Setting) -> impl Iterator<Item = u32> {
        let named = self.names.iter().filter(|(name, _)| *name == setting.constant);
        let found: FxHashSet<u32> = match setting.id() {
            Some(wanted) => self.spec_ids.values().copied().filter(|&id| id == wanted).collect(),
            None => named.filter_map(|(_, constant)| self.spec_ids.get(constant).copied()).collect(),
        };
        found.into_iter()
    }
}

/// The value of a constant that is a size, if it is known.
fn size(constants: &Constants, id: Id, what: &'static str) -> Result<Option<u32>, SpecializeError> {
    match constants.integer(id) {
        Some(size @ ..=0) => Err(SpecializeError::Size { what, size }),
        size => Ok(size.and_then(|size| size.try_into().ok())),
    }
}

/// The module, with each workgroup size that is now known spelled as a plain `LocalSize`, which every tool reads.
fn with_workgroup_sizes(constants: &Constants, built_in: Option<Id>) -> Result<Vec<u32>, SpecializeError> {
    let known = |ids: &[Id]| -> Result<Option<Vec<u32>>, SpecializeError> {
        let sizes = ids.iter().map(|&id| size(constants, id, "a workgroup's size"));
        Ok(sizes.collect::<Result<Option<Vec<u32>>, _>>()?.filter(|sizes| sizes.len() == 3))
    };
    // The built-in overrides every execution mode.
    let overriding = known(built_in.and_then(|id| constants.parts(id)).unwrap_or_default())?;
    let local_size = |inst: Instruction<'_>| match (inst.op(), inst.operands()) {
        (Some(Op::ExecutionMode), &[_, mode, ..]) if mode == ExecutionMode::LocalSize as u32 => Ok(overriding.clone()),
        (Some(Op::ExecutionModeId), &[_, mode, ref ids @ ..]) if mode == ExecutionMode::LocalSizeId as u32 => {
            known(ids)
        }
        _ => Ok(None),
    };
    let mut words = constants.words[..HEADER_WORDS].to_vec();
    for inst in instructions(&constants.words) {
        match local_size(inst)? {
            Some(sizes) => {
                let mode = [inst.operands()[0], ExecutionMode::LocalSize as u32];
                fold::encode(&mut words, Op::ExecutionMode, &[&mode, &sizes]);
            }
            None => words.extend_from_slice(inst.words),
        }
    }
    Ok(words)
}
