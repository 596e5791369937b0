//! Making a rule from the text of its parts.

use crate::ir::Freedoms;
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
