//! What the caller decides.

use std::sync::Arc;

use super::Variant;
use crate::back::listing;
use crate::ir::{Freedoms, Function};
use crate::passes::undef::{Hashes, Policy};
use crate::passes::vectorize::Filter;
use crate::rules::{Repertoire, Rule, RuleSet, Timing};
use crate::target::Target;

/// Settings of the optimizer. Cloning is cheap.
#[derive(Clone)]
pub struct Options {
    /// The GPU to optimize for.
    pub target: Arc<Target>,
    /// The rewrites.
    pub rules: Arc<RuleSet>,
    /// How long to look.
    pub effort: Effort,
    /// Which float freedoms to use.
    pub float: FloatMode,
    /// What undefs become. `None` is the safe choice for the kind of input: zero for shaders that ship.
    pub undef: Option<Policy>,
    /// Shaders whose undefs never become NaN.
    pub no_nan_for: Arc<Hashes>,
    /// Passes to leave out.
    pub disabled: Vec<Pass>,
    /// Can veto packing any two operations into one.
    pub vectorize_filter: Option<Arc<Filter>>,
    /// Stops after this many rewrites, for bisecting them.
    pub rewrite_limit: Option<usize>,
    /// Where a preshader's block may go. [`Program::optimize`](crate::Program::optimize) then makes one if it gains.
    pub preshader: Option<crate::PreshaderOptions>,
    /// Who reads the result.
    #[doc(hidden)]
    pub reader: Reader,
    /// Whether the size of the file comes first, so that no code is copied.
    #[doc(hidden)]
    pub for_size: bool,
    /// Which of several good programs to make.
    #[doc(hidden)]
    pub variant: Variant,
    /// Extracts a seeded random member of each class instead of the cheapest, to test the rules.
    #[doc(hidden)]
    pub chaos: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self::new(Target::default(), RuleSet::builtin())
    }
}

impl Options {
    /// The default settings, for this target and these rules.
    pub fn new(target: impl Into<Arc<Target>>, rules: impl Into<Arc<RuleSet>>) -> Self {
        Self {
            target: target.into(),
            rules: rules.into(),
            effort: Effort::default(),
            float: FloatMode::default(),
            undef: None,
            no_nan_for: Arc::default(),
            disabled: Vec::new(),
            vectorize_filter: None,
            rewrite_limit: None,
            preshader: None,
            reader: Reader::default(),
            for_size: false,
            variant: Variant::default(),
            chaos: None,
        }
    }

    /// Whether a pass is on.
    pub fn runs(&self, pass: Pass) -> bool {
        !self.disabled.contains(&pass)
    }

    /// Whether a rule belongs to no pass that is off. A fused form that is more than fusing, such as a power spelled
    /// as `exp2`, is only for people: where it is undefined, shaders are used to the driver's own answer.
    pub(crate) fn allows(&self, rule: &Rule) -> bool {
        let is_for_people = rule.timing == Timing::Fused && rule.needs.contains(Freedoms::REASSOC);
        let is_off = self.disabled.iter().any(|pass| rule.pass == Some(pass.name()));
        !(is_off || is_for_people && self.reader == Reader::Driver)
    }

    /// Whether the result must translate to other shading languages wherever the input did: no GPU is named.
    pub(crate) fn is_portable(&self) -> bool {
        self.reader == Reader::Driver && self.target.name == "generic"
    }

    /// The test for the rules that may run on a function.
    pub(crate) fn allows_in(&self, function: &Function) -> impl Fn(&Rule) -> bool + use<'_> {
        let repertoire = (self.reader == Reader::Driver).then(|| Repertoire::of(function, self.is_portable()));
        move |rule| self.allows(rule) && repertoire.is_none_or(|repertoire| repertoire.admits(rule))
    }
}

/// How long to look for a cheaper program. The result never depends on the clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Effort {
    /// Small e-graphs, and one round of regrouping.
    Low,
    /// Budgets past which little more is gained.
    #[default]
    Normal,
    /// Larger e-graphs, and extraction by integer programming.
    High,
}

/// Which float freedoms to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum FloatMode {
    /// Those that the shader grants, where they are safe.
    #[default]
    Default,
    /// None: no bit of any result changes.
    Exact,
    /// As the default, but matrix chains take their cheapest order, which bends meshes far from the origin.
    Fast,
}

/// A part of the optimizer that can be switched off by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Folding clamps into `fsat`, and `fsat` into its producer.
    Saturate,
    /// Byte and word extracts.
    Extracts,
    /// Choosing values for undefs.
    Undef,
    /// Packing like operations into vector ones.
    Vectorize,
    /// Writing results straight into the lanes of their destination, in the listing.
    Coalesce,
    /// The part of that which relies on dot products writing every lane.
    CoalesceDots,
    /// Reading an array where it came from, and not from a local copy.
    PropagateCopies,
    /// Computing the elements of small constant tables.
    Tables,
    /// Keeping a small local array in values, with selects for a variable index.
    Arrays,
    /// Deciding comparisons and branches by ranges, and by the branches around them.
    Conditions,
    /// Unrolling short constant loops.
    Unroll,
    /// Making an `if` of a loop that runs at most once.
    OneTripLoops,
    /// Letting a whole workgroup clear its memory.
    SpreadClearing,
    /// Loading a uniform once, above all the branches and loops that need it.
    FloatUniforms,
    /// Moving above a branch what every path through it runs.
    Hoist,
    /// Turning small branches into selects.
    IfConvert,
    /// Making one branch of two discards, or of two branches on one condition.
    MergeBranches,
    /// Running one copy of two arms, with selects wherever they differ.
    MergeArms,
    /// Clamping an input, where a select gives the value at that bound.
    Clamps,
    /// Doing after a branch what all its arms end with.
    FactorPhis,
    /// Replacing the product of a loop's counter by a counter of its own.
    ReduceStrength,
    /// Dropping stores that others overwrite.
    DeadStores,
    /// Dropping the trip counter that naga adds, from a loop that is certain to end.
    LoopGuards,
    /// Making one instruction of the shifts and masks that reverse a word's bits.
    ReverseBits,
    /// Making an `else` of the code that a `continue` skips, or a `break` out of a construct that runs once.
    NestBreaks,
    /// Going straight on, where a branch only tests a flag that the branch before it has set.
    ThreadJumps,
    /// Bringing loads and stores of neighbouring addresses into one block.
    JoinAccesses,
    /// Taking the branches and indices that the e-graph has made constant, and running it again.
    Feedback,
}

impl Pass {
    const NAMES: [(Self, &'static str); 28] = [
        (Self::Saturate, "saturate"),
        (Self::Extracts, "extracts"),
        (Self::Undef, "undef"),
        (Self::Vectorize, "vectorize"),
        (Self::Coalesce, "coalesce"),
        (Self::CoalesceDots, "coalesce-dots"),
        (Self::PropagateCopies, "propagate-copies"),
        (Self::Tables, "tables"),
        (Self::Arrays, "arrays"),
        (Self::Conditions, "conditions"),
        (Self::Unroll, "unroll"),
        (Self::OneTripLoops, "one-trip-loops"),
        (Self::SpreadClearing, "spread-clearing"),
        (Self::FloatUniforms, "float-uniforms"),
        (Self::Hoist, "hoist"),
        (Self::IfConvert, "if-convert"),
        (Self::MergeBranches, "merge-branches"),
        (Self::MergeArms, "merge-arms"),
        (Self::Clamps, "clamps"),
        (Self::FactorPhis, "factor-phis"),
        (Self::ReduceStrength, "reduce-strength"),
        (Self::DeadStores, "dead-stores"),
        (Self::LoopGuards, "loop-guards"),
        (Self::ReverseBits, "reverse-bits"),
        (Self::NestBreaks, "nest-breaks"),
        (Self::ThreadJumps, "thread-jumps"),
        (Self::JoinAccesses, "join-accesses"),
        (Self::Feedback, "feedback"),
    ];

    /// Every pass.
    pub const ALL: [Self; Self::NAMES.len()] = {
        let (mut all, mut index) = ([Self::Saturate; Self::NAMES.len()], 0);
        while index < all.len() {
            all[index] = Self::NAMES[index].0;
            index += 1;
        }
        all
    };

    /// Its name for `--disable`.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// Who reads the result, which decides how much of the driver's work is spelled out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reader {
    /// A driver, through SPIR-V. It fuses for itself, and a gain too small to survive it is not taken.
    #[default]
    Driver,
    /// A person, through NIR text or an expression: fused forms are spelled out, and any gain is taken.
    Person,
    /// The listing. The same, with every operation at the machine's width.
    Listing,
}

impl From<&Options> for listing::Options {
    fn from(options: &Options) -> Self {
        Self {
            saturate: options.runs(Pass::Saturate),
            coalesce: options.runs(Pass::Coalesce),
            coalesce_dots: options.runs(Pass::CoalesceDots),
        }
    }
}
