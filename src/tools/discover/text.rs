//! Making a rule from the text of its parts.

use super::term::Term;
use crate::ir::{Freedoms, Scalar, Type};
use crate::rules::{Rule, RuleSet, freedom_names};

/// The rule with these sides and all these guards, or what the parser has against it.
pub fn rule(name: &str, [left, right]: [&str; 2], guards: &[String], needs: Freedoms) -> Result<Rule, String> {
    let guard = match guards {
        [] => String::new(),
        [only] => format!(":when {only}"),
        all => format!(":when (and {})", all.join(" ")),
    };
    let text = format!("(rule {name} {left} {right} {guard} :needs ({}))", freedom_names(needs).join(" "));
    match RuleSet::default().add_text(name, &text) {
        Ok(rules) => Ok(rules[0].clone()),
        Err(mistake) => Err(mistake.message().to_owned()),
    }
}

/// The name of a variable, by its place among `numbers`.
pub fn variable(numbers: &[u32], number: u32) -> String {
    format!("?{}", char::from(b'a' + numbers.iter().position(|&other| other == number).unwrap_or(0) as u8))
}

/// A term as a side of a rule.
pub fn pattern(term: &Term, variable: &dyn Fn(u32, Type) -> String) -> String {
    folding(term, variable, u32::MAX)
}

/// The same, where an operation on constants and on the variables from `first_constant` on is worked out when the rule
/// fires.
pub fn folding(term: &Term, variable: &dyn Fn(u32, Type) -> String, first_constant: u32) -> String {
    match *term {
        Term::Variable(ty, number) => variable(number, ty),
        Term::Constant(ty, bits) => literal(Scalar { ty, bits }),
        Term::Op(..) if term.variables().min().is_some_and(|least| least >= first_constant) => {
            format!("(const {})", pattern(term, variable))
        }
        Term::Op(op, _, ref operands) => {
            let operands: Vec<String> = operands.iter().map(|it| folding(it, variable, first_constant)).collect();
            format!("({op} {})", operands.join(" "))
        }
    }
}

/// A float is written in full, since Mesa compares constants as doubles.
fn literal(constant: Scalar) -> String {
    match constant.ty {
        ty if ty.is_float() => format!("{:?}", constant.float()).to_lowercase(),
        ty if ty.is_bool() || constant.signed().unsigned_abs() < 255 => constant.to_string(),
        _ => format!("{:#x}", constant.bits),
    }
}
