//! Float controls: what execution modes and decorations take away from Vulkan's default freedoms.

use ::spirv::{Decoration, ExecutionMode, FPFastMathMode as Flags};

use super::Module;
use super::words::Instruction;
use crate::front::spirv::code::Id;
use crate::front::spirv::symbols::Marks;
use crate::ir::{Freedoms, Mode, Type};

/// Each freedom, and the fast-math flags that together grant it.
const FLAGS: [(Freedoms, Flags); 5] = [
    (Freedoms::NSZ, Flags::NSZ),
    (Freedoms::NNAN, Flags::NOT_NAN),
    (Freedoms::NINF, Flags::NOT_INF),
    (Freedoms::CONTRACT, Flags::ALLOW_CONTRACT),
    (
        Freedoms::REASSOC,
        Flags::ALLOW_RECIP.union(Flags::ALLOW_REASSOC).union(Flags::ALLOW_TRANSFORM).union(Flags::ALLOW_CONTRACT),
    ),
];

fn freedoms_of(flags: u32) -> Freedoms {
    let flags = Flags::from_bits_retain(flags);
    let granted = FLAGS.iter().filter(|(_, needed)| flags.contains(*needed) || flags.contains(Flags::FAST));
    granted.map(|&(freedom, _)| freedom).collect()
}

/// The operand of the `FPFastMathMode` decoration that grants these freedoms.
pub fn flags_of(freedoms: Freedoms) -> u32 {
    FLAGS.iter().filter(|(freedom, _)| freedoms.contains(*freedom)).map(|&(_, flags)| flags).collect::<Flags>().bits()
}

/// The float controls of one function, for 16, 32 and 64 bits.
#[derive(Clone, Copy, Debug)]
pub struct Controls {
    granted: [Freedoms; 3],
    /// Denormals or rounding are not as the IR's operations have them.
    special: [bool; 3],
    /// The freedoms about special values that every `FPFastMathMode` of the module grants.
    strictest: Freedoms,
}

impl Default for Controls {
    fn default() -> Self {
        Self { granted: [Freedoms::all(); 3], special: [false; 3], strictest: Freedoms::all() }
    }
}

fn size_index(bits: u32) -> usize {
    (bits as usize / 32).min(2)
}

impl Controls {
    /// Applies one `OpExecutionMode`, given from its mode on. `defaults` gathers `FPFastMathDefault`.
    fn apply(&mut self, mode: &[u32], defaults: &mut Option<[Freedoms; 3]>, module: &Module) {
        use ExecutionMode as Mode;
        match (Mode::from_u32(mode[0]), &mode[1..]) {
            (Some(Mode::ContractionOff), _) => self.granted = [Freedoms::empty(); 3],
            (Some(Mode::SignedZeroInfNanPreserve), &[bits]) => {
                self.granted[size_index(bits)] -= Freedoms::SPECIAL_VALUES;
            }
            (Some(Mode::DenormPreserve | Mode::DenormFlushToZero), &[bits])
            | (Some(Mode::RoundingModeRTE | Mode::RoundingModeRTZ), &[bits]) => self.special[size_index(bits)] = true,
            (Some(Mode::FPFastMathDefault), &[ty, flags]) => {
                // With a default for one type, the others have no flags; nor has one that is specialized.
                let (defaults, ty) = (defaults.get_or_insert_default(), module.symbols[ty].numeric);
                if ty.is_float() {
                    defaults[size_index(ty.bits.into())] = freedoms_of(module.symbols.index(flags).unwrap_or(0));
                }
            }
            _ => {}
        }
    }

    /// The controls of an entry point, given its execution modes.
    pub fn new(modes: &[Instruction<'_>], module: &Module) -> Self {
        let (mut controls, mut defaults) = (Self::default(), None);
        modes.iter().for_each(|mode| controls.apply(&mode.operands()[1..], &mut defaults, module));
        let strictest = module.strictest_fast_math_mode() | !Freedoms::SPECIAL_VALUES;
        controls.and(Self { granted: defaults.unwrap_or(controls.granted), strictest, ..controls })
    }

    /// The controls of a function that runs under both.
    pub fn and(self, other: Self) -> Self {
        Self {
            granted: std::array::from_fn(|index| self.granted[index] & other.granted[index]),
            special: std::array::from_fn(|index| self.special[index] || other.special[index]),
            strictest: self.strictest & other.strictest,
        }
    }

    /// What an operation on these types is granted if it has no decoration.
    pub fn granted(&self, types: impl IntoIterator<Item = Type>) -> Freedoms {
        let floats = types.into_iter().filter(|ty| ty.is_float());
        floats.fold(Freedoms::all(), |granted, ty| granted & self.granted[size_index(ty.bits.into())])
    }

    /// The mode to write on a negation, an absolute value or a select, whose nodes have none. One of them can stand for
    /// strict arithmetic, as `-x` does for `x * -1.0`, so it keeps the special values that any instruction keeps.
    pub fn mode_without_rounding(&self, ty: Type) -> Option<Mode> {
        (ty.is_float() && !self.strictest.is_all()).then(|| Mode::granting(self.granted([ty]) & self.strictest))
    }

    /// Whether arithmetic on this type must stay as it is.
    pub fn is_special(&self, ty: Type) -> bool {
        ty.is_float() && self.special[size_index(ty.bits.into())]
    }
}

impl Module {
    /// The freedoms that all `FPFastMathMode` decorations grant.
    fn strictest_fast_math_mode(&self) -> Freedoms {
        let decorated = self.annotations.iter().take_while(|_| self.has_fast_math_modes);
        let flags = decorated.filter_map(|&(id, _)| self.decoration(id, Decoration::FPFastMathMode));
        flags.fold(Freedoms::all(), |granted, flags| granted & freedoms_of(flags))
    }

    /// Whether an instruction's `FPFastMathMode` takes away one of the `default` freedoms.
    pub(crate) fn is_stricter_than(&self, id: Id, default: Freedoms) -> bool {
        self.has_fast_math_modes
            && self
                .decoration(id, Decoration::FPFastMathMode)
                .is_some_and(|flags| !freedoms_of(flags).contains(default))
    }

    /// The mode of an instruction that would otherwise be granted `default`.
    pub(crate) fn mode(&self, id: Id, default: Freedoms) -> Mode {
        let marks = self.symbols[id].marks;
        let flags = self.decoration(id, Decoration::FPFastMathMode);
        let granted =
            if marks.contains(Marks::NO_CONTRACTION) { Freedoms::empty() } else { flags.map_or(default, freedoms_of) };
        Mode { relaxed: marks.contains(Marks::RELAXED), ..Mode::granting(granted) }
    }
}
