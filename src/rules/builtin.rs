//! The rules that are compiled in. Parsing them all takes longer than optimizing a small shader, which can match
//! few of them, so each is parsed when it is first asked for.

use std::sync::{LazyLock, OnceLock};

use super::part::Part;
use super::reader::Item;
use super::set::stem;
use super::{Rule, parse};
use crate::ir::{Op, OpSet};

/// The name, text and items of each file in `rules/`, sorted by name.
static FILES: &[(&str, &str, &[Item])] = include!(concat!(env!("OUT_DIR"), "/rule_files.rs"));

/// Every built-in rule, in the order of the files.
pub(super) static RULES: LazyLock<Vec<Builtin>> = LazyLock::new(|| {
    let mut rules = Vec::new();
    for &(file, text, items) in FILES {
        for form in Part::all(text, items) {
            for (direction, side) in parse::matched_sides(form).enumerate() {
                rules.push(Builtin { file, form, direction, matched_ops: ops_in(side), rule: OnceLock::new() });
            }
        }
    }
    rules
});

/// One built-in rule.
pub(super) struct Builtin {
    file: &'static str,
    form: Part<'static>,
    /// Which of the form's rules it is: 1 for the reverse of a two-way rule.
    direction: usize,
    /// Operations that its left side has.
    pub matched_ops: OpSet,
    rule: OnceLock<Box<Rule>>,
}

impl Builtin {
    pub fn rule(&self) -> &Rule {
        self.rule.get_or_init(|| {
            let mut rules = parse::rules(self.form, &stem(self.file).into(), self.form.line())
                .unwrap_or_else(|mistake| panic!("{}:{}: {}", self.file, self.form.line(), mistake.message));
            Box::new(Rule { is_builtin: true, ..rules.swap_remove(self.direction) })
        })
    }
}

/// The operations that a side names. A difference is matched as a sum.
fn ops_in(side: Part<'_>) -> OpSet {
    let named = side.heads().filter_map(Op::from_name);
    named.map(|op| op.as_sum().map_or(op, |(add, _)| add)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_waits_only_for_operations_that_it_matches() {
        for builtin in RULES.iter() {
            let matched: OpSet = builtin.rule().lhs.ops().collect();
            assert!(
                matched.covers(builtin.matched_ops) && builtin.matched_ops != OpSet::default(),
                "{}",
                builtin.rule()
            );
        }
    }
}
