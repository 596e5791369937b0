//! A rule as a line of Mesa's `nir_opt_algebraic.py`.

use super::term::is_modifier;
use crate::ir::{Freedoms, Properties};
use crate::rules::{Literal, Pattern, Rule, freedom_names};

/// The line for a rule whose only guards ask for constants. Inner operations must be used once.
pub fn line(rule: &Rule) -> String {
    let mut writer = Writer { rule, seen: vec![false; rule.variables.len()] };
    let search = writer.pattern(&rule.lhs, Some((rule.needs, false)));
    format!("({search}, {}),", writer.pattern(&rule.rhs, None))
}

struct Writer<'a> {
    rule: &'a Rule,
    seen: Vec<bool>,
}

impl Writer<'_> {
    /// In the search, `place` has the freedoms that no operation above has asked for, and whether there is one.
    fn pattern(&mut self, pattern: &Pattern, place: Option<(Freedoms, bool)>) -> String {
        let (op, operands) = match pattern {
            Pattern::Var(id) => return self.variable(*id),
            Pattern::Literal(literal) => return python_literal(*literal),
            // Mesa folds constants after it has built them.
            Pattern::Computed(computed) => return self.pattern(&computed.operand, None),
            Pattern::Op(op, operands) => (*op, operands),
        };
        let (needs, is_inner) = place.unwrap_or_default();
        let asked = if op.has(Properties::MODE) { needs } else { Freedoms::empty() };
        let is_inexact = asked.contains(Freedoms::REASSOC);
        let mut conditions =
            freedom_names(if is_inexact { asked - Freedoms::REASSOC - Freedoms::CONTRACT } else { asked });
        if is_inner && !is_modifier(op) && self.is_mentioned_once(pattern) {
            conditions.push("is_used_once".into());
        }
        let conditions = if conditions.is_empty() { String::new() } else { format!("({})", conditions.join(",")) };
        let inner = place.map(|_| (needs - asked, true));
        let operands: Vec<String> = operands.iter().map(|operand| self.pattern(operand, inner)).collect();
        format!("('{}{op}{conditions}', {})", if is_inexact { "~" } else { "" }, operands.join(", "))
    }

    fn is_mentioned_once(&self, pattern: &Pattern) -> bool {
        self.rule.lhs.parts().filter(|&part| part == pattern).count() == 1
    }

    /// The file has Python variables for `a` to `e`. Limits stand at the first mention.
    fn variable(&mut self, id: usize) -> String {
        let variable = &self.rule.variables[id];
        let mut text = variable.name.clone();
        if !std::mem::replace(&mut self.seen[id], true) {
            text.insert_str(0, if variable.constant { "#" } else { "" });
            text.extend(variable.bits.map(|bits| format!("@{bits}")));
        }
        if ["a", "b", "c", "d", "e"].contains(&&*text) { text } else { format!("'{text}'") }
    }
}

fn python_literal(literal: Literal) -> String {
    match literal {
        Literal::Bool(truth) => if truth { "True" } else { "False" }.into(),
        Literal::Float(number) if !number.is_finite() => format!("float('{literal}')"),
        _ => literal.to_string(),
    }
}
