//! spirv-opt's flags that need nothing done of their own, and those that eggshade cannot honour.

use clap::{Arg, ArgAction};

/// Flags that ask for what eggshade always does, or that tune spirv-opt's validator.
pub const ALWAYS_SO: [&str; 11] = [
    "preserve-spec-constants",
    "skip-validation",
    "validate-after-all",
    "relax-block-layout",
    "scalar-block-layout",
    "skip-block-layout",
    "uniform-buffer-standard-layout",
    "workgroup-scalar-block-layout",
    "relax-logical-pointer",
    "relax-struct-store",
    "before-hlsl-legalization",
];

/// Passes that only make a module cheaper. Any of them runs the whole pipeline, whose cost model decides what pays.
const OPTIMIZATIONS: [&str; 36] = [
    "ccp",
    "cfg-cleanup",
    "code-sink",
    "combine-access-chains",
    "convert-local-access-chains",
    "copy-propagate-arrays",
    "eliminate-dead-branches",
    "eliminate-dead-code-aggressive",
    "eliminate-dead-const",
    "eliminate-dead-functions",
    "eliminate-dead-inserts",
    "eliminate-dead-members",
    "eliminate-dead-variables",
    "eliminate-insert-extract",
    "eliminate-local-multi-store",
    "eliminate-local-single-block",
    "eliminate-local-single-store",
    "fold-spec-const-op-composite",
    "if-conversion",
    "inline-entry-points-exhaustive",
    "local-redundancy-elimination",
    "loop-invariant-code-motion",
    "loop-peeling",
    "loop-unroll",
    "loop-unswitch",
    "merge-blocks",
    "merge-return",
    "private-to-local",
    "redundancy-elimination",
    "remove-duplicates",
    "simplify-instructions",
    "ssa-rewrite",
    "strength-reduction",
    "unify-const",
    "vector-dce",
    "wrap-opkill",
];
/// The same, with a threshold that may follow an `=`.
const WITH_OPTIONAL_VALUE: [&str; 2] = ["reduce-load-size", "scalar-replacement"];
/// The same, with a threshold that must follow.
const WITH_VALUE: [&str; 4] = ["loop-fission", "loop-fusion", "loop-peeling-threshold", "loop-unroll-partial"];

/// Passes whose very purpose is a change that eggshade does not make, with that change.
const NOT_HONOURED: [(&[&str], &str); 7] = [
    (
        &[
            "convert-to-sampled-image",
            "descriptor-array-scalar-replacement",
            "descriptor-composite-scalar-replacement",
            "descriptor-scalar-replacement",
            "eliminate-dead-input-components",
            "legalize-multidim-array",
            "resolve-binding-conflicts",
            "split-combined-image-sampler",
            "struct-packing",
            "switch-descriptorset",
        ],
        "reshapes the interface",
    ),
    (&["convert-relaxed-to-half", "relax-float-ops"], "lowers precision"),
    (&["graphics-robust-access"], "adds bounds checks"),
    (
        &[
            "amd-ext-to-khr",
            "modify-maximal-reconvergence",
            "spread-volatile-semantics",
            "trim-capabilities",
            "upgrade-memory-model",
        ],
        "changes what the module asks of a device",
    ),
    (
        &[
            "fix-func-call-param",
            "flatten-decorations",
            "replace-desc-array-access-using-var-index",
            "replace-invalid-opcode",
            "workaround-1209",
        ],
        "repairs a module for some reader",
    ),
    (&["canonicalize-ids"], "renumbers ids for compression"),
    (&["print-all"], "prints the module between spirv-opt's passes"),
];

/// All the flags here that are accepted.
pub fn arguments() -> impl Iterator<Item = Arg> {
    let flag = |name: &'static str| Arg::new(name).long(name).hide(true).action(ArgAction::SetTrue);
    let number = move |name| flag(name).action(ArgAction::Set).value_parser(clap::value_parser!(f64));
    let optional = WITH_OPTIONAL_VALUE.map(|name| number(name).num_args(0..=1).require_equals(true));
    OPTIMIZATIONS.into_iter().chain(ALWAYS_SO).map(flag).chain(optional).chain(WITH_VALUE.map(number))
}

/// What a pass does that eggshade cannot, if it is one of those.
pub fn not_honoured(name: &str) -> Option<&'static str> {
    NOT_HONOURED.iter().find(|(names, _)| names.contains(&name)).map(|row| row.1)
}
