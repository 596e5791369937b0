//! Float controls: what execution modes and decorations take away from Vulkan's default freedoms.

use ::spirv::{Decoration, ExecutionMode, FPFastMathMode as Flags};

use super::Module;
use super::words::Instruction;
use crate::ir::{Freedoms, Mode, Type};
use crate::prepare::{Id, Marks};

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
}

impl Default for Controls {
    fn default() -> Self {
        Self { granted: [Freedoms::all(); 3], special: [false; 3] }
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
                self.granted[size_index(bits)] -= Freedoms::NSZ | Freedoms::NNAN | Freedoms::NINF;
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
        controls.and(Self { granted: defaults.unwrap_or(controls.granted), ..controls })
    }

    /// The controls of a function that runs under both.
    pub fn and(self, other: Self) -> Self {
        Self {
            granted: std::array::from_fn(|index| self.granted[index] & other.granted[index]),
            special: std::array::from_fn(|index| self.special[index] || other.special[index]),
        }
    }

    /// What an operation on these types is granted if it has no decoration.
    pub fn granted(&self, types: impl IntoIterator<Item = Type>) -> Freedoms {
        let floats = types.into_iter().filter(|ty| ty.is_float());
        floats.fold(Freedoms::all(), |granted, ty| granted & self.granted[size_index(ty.bits.into())])
    }

    /// Whether arithmetic on this type must stay as it is.
    pub fn is_special(&self, ty: Type) -> bool {
        ty.is_float() && self.special[size_index(ty.bits.into())]
    }
}

impl Module {
    /// The mode of an instruction that would otherwise be granted `default`.
    pub(super) fn mode(&self, id: Id, default: Freedoms) -> Mode {
        let marks = self.symbols[id].marks;
        let flags = self.decoration(id, Decoration::FPFastMathMode);
        let granted =
            if marks.contains(Marks::NO_CONTRACTION) { Freedoms::empty() } else { flags.map_or(default, freedoms_of) };
        Mode { relaxed: marks.contains(Marks::RELAXED), ..Mode::granting(granted) }
    }
}
