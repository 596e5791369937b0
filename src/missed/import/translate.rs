//! One search-and-replace tuple as a rule.
//!
//! before: `(('~fmul', ('fadd@32', a, '#b'), '#c'), ('ffma', a, c, ('fmul', b, c)))`
//! after:  `(fmul (fadd ?a@32 ?b) ?c) (ffma ?a ?c (fmul ?b ?c)) :when (and (const ?b) (const ?c)) :needs (...)`

use indexmap::IndexSet;

use super::python::{Number, Token, Tree, number};
use crate::ir::{Freedoms, Op, Operand};
use crate::missed::text;
use crate::rules::Rule;

/// The conditions on a variable that have a guard, in which `$` stands for the variable. Mesa's conditions on
/// a range let a NaN through, unless their name says otherwise.
const GUARDS: &[(&str, &str)] = &[
    ("is_not_const", "(not-const $)"),
    ("is_pos_power_of_two", "(and (power-of-two $) (> $ 0))"),
    ("is_neg_power_of_two", "(and (power-of-two (ineg $)) (< $ 0))"),
    ("is_odd", "(ine (iand $ 1) 0)"),
    ("is_ult_32", "(ult $ 32)"),
    ("is_finite", "(finite $)"),
    ("is_finite_not_zero", "(and (finite $) (!= $ 0.0))"),
    ("is_a_number", "(not-nan $)"),
    ("is_integral", "(integral $)"),
    ("is_zero_to_one", "(and (>= $ 0.0) (<= $ 1.0))"),
    ("is_gt_0_and_lt_1", "(and (> $ 0.0) (< $ 1.0))"),
    ("is_not_negative", "(not (< $ 0.0))"),
    ("is_not_positive", "(not (> $ 0.0))"),
    ("is_gt_zero", "(not (<= $ 0.0))"),
    ("is_lt_zero", "(not (>= $ 0.0))"),
    ("is_not_zero", "(!= $ 0.0)"),
    ("is_not_const_zero", "(!= $ 0)"),
    ("is_a_number_not_negative", "(>= $ 0.0)"),
    ("is_a_number_not_positive", "(<= $ 0.0)"),
    ("is_a_number_gt_zero", "(> $ 0.0)"),
    ("is_a_number_lt_zero", "(< $ 0.0)"),
    ("is_a_number_zero_to_one", "(and (>= $ 0.0) (<= $ 1.0))"),
];

/// The starts of conditions that say when a rewrite pays, which is the cost model's job here.
const ABOUT_PROFIT: &[&str] = &["is_used_", "is_not_used_", "is_not_fmul", "is_fmul", "is_fsign", "many-comm-expr"];

/// Why a tuple cannot be expressed.
type Refusal = String;

/// What translating a tuple gathers besides its two sides.
#[derive(Default)]
pub struct Translation<'a> {
    /// The variables of the `for` loops around it.
    loop_names: &'a [&'a str],
    guards: IndexSet<String>,
    needs: Freedoms,
    in_replacement: bool,
    /// What the rule leaves out or narrows.
    pub notes: IndexSet<String>,
}

/// `name@32(condition,condition).x`
struct Spelled<'t> {
    name: &'t str,
    bits: Option<&'t str>,
    conditions: Vec<&'t str>,
}

impl<'t> Spelled<'t> {
    fn read(text: &'t str) -> Result<Self, Refusal> {
        let (head, conditions) = text.split_once('(').unwrap_or((text, ")"));
        let is_number = head.starts_with(|c: char| c.is_ascii_digit() || c == '-');
        let Some(conditions) = conditions.strip_suffix(')').filter(|_| is_number || !head.contains('.')) else {
            return Err(format!("`{text}` has a swizzle, which rules lack"));
        };
        let (name, bits) = head.split_once('@').map_or((head, None), |(name, bits)| (name, Some(bits)));
        let conditions = conditions.split(',').map(str::trim).filter(|condition| !condition.is_empty()).collect();
        Ok(Self { name, bits: bits.map(|bits| if bits == "bool" { "1" } else { bits }), conditions })
    }

    fn size(&self) -> Result<Option<u8>, Refusal> {
        self.bits.map(|bits| bits.parse().map_err(|_| format!("`@{bits}` is not a bit size"))).transpose()
    }
}

impl<'a> Translation<'a> {
    pub fn new(loop_names: &'a [&'a str]) -> Self {
        Self { loop_names, ..Self::default() }
    }

    /// The rule for a tuple's items.
    pub fn rule(&mut self, name: &str, items: &[Vec<Tree>]) -> Result<Rule, Refusal> {
        let search = self.expression(&items[0], &mut None)?;
        self.in_replacement = true;
        let replacement = self.expression(&items[1], &mut None)?;
        for condition in &items[2..] {
            match condition.first().map(|tree| &tree.token) {
                Some(Token::Word("when")) => return Err("its `when(...)` condition is C code".into()),
                Some(Token::Word(word)) if word.starts_with("TestStatus") => {}
                _ => _ = self.notes.insert("its condition on the driver's options is left out".into()),
            }
        }
        text::rule(name, [&search, &replacement], &Vec::from_iter(self.guards.drain(..)), self.needs)
    }

    /// `size` is one that an operation above asks for. Only variables have sizes in a rule, so one takes it.
    fn expression(&mut self, trees: &[Tree], size: &mut Option<u8>) -> Result<String, Refusal> {
        let computed = || Err("Python computes a part of it".to_owned());
        match (number(trees), trees) {
            (Some(Number::Int(whole)), _) if whole > 0xffff => Ok(format!("{whole:#x}")),
            (Some(Number::Int(whole)), _) => Ok(whole.to_string()),
            (Some(Number::Float(real)), _) => Ok(format!("{real:?}").to_lowercase()),
            (None, [only]) => match &only.token {
                Token::Word(word @ ("True" | "False")) => Ok(word.to_lowercase()),
                Token::Word(word) if word.len() == 1 && !self.loop_names.contains(word) => self.variable(word, size),
                Token::Word(word) => Err(format!("`{word}` is a Python variable")),
                Token::Text(text) => self.variable(text, size),
                Token::Group('(', items) => match items.first().map(|head| &head[..]) {
                    Some([Tree { token: Token::Text(head), .. }]) => self.operation(head, &items[1..], size),
                    _ => Err("Python computes the name of an operation".into()),
                },
                _ => computed(),
            },
            _ => computed(),
        }
    }

    fn variable(&mut self, text: &str, size: &mut Option<u8>) -> Result<String, Refusal> {
        let spelled = Spelled::read(text.strip_prefix('#').unwrap_or(text))?;
        if spelled.name.parse::<f64>().is_ok() {
            return Ok(spelled.name.to_owned());
        } else if spelled.name.is_empty() || !spelled.name.chars().all(char::is_alphanumeric) {
            return Err(format!("`{text}` is not a variable's name"));
        }
        let name = format!("?{}", spelled.name);
        if text.starts_with('#') {
            self.guards.insert(format!("(const {name})"));
        }
        for &condition in &spelled.conditions {
            match GUARDS.iter().find(|known| known.0 == condition) {
                Some((_, guard)) => _ = self.guards.insert(guard.replace('$', &name)),
                None if ["uint", "int", "float", "bool"].contains(&condition) => {}
                None => self.drop_condition(condition)?,
            }
        }
        let bits = spelled.size()?.or(size.take()).filter(|_| !self.in_replacement);
        Ok(bits.map_or_else(|| name.clone(), |bits| format!("{name}@{bits}")))
    }

    fn drop_condition(&mut self, condition: &str) -> Result<(), Refusal> {
        if !ABOUT_PROFIT.iter().any(|start| condition.starts_with(start)) {
            return Err(format!("there is no guard for the condition `{condition}`"));
        }
        self.notes.insert(format!("`{condition}` is left to the cost model"));
        Ok(())
    }

    fn operation(&mut self, head: &str, operands: &[Vec<Tree>], size: &mut Option<u8>) -> Result<String, Refusal> {
        let spelled = Spelled::read(head.trim_start_matches(['~', '!']))?;
        if !self.in_replacement {
            self.needs |= if head.starts_with('~') { Freedoms::all() } else { Freedoms::empty() };
            for condition in &spelled.conditions {
                match Freedoms::from_name(&condition.to_uppercase()) {
                    Some(freedom) => self.needs |= freedom,
                    None => self.drop_condition(condition)?,
                }
            }
        }
        let mut bits = spelled.size()?.or(size.take());
        let mut name = spelled.name.to_owned();
        if let ("mov" | "fcanonicalize", [only]) = (&*name, operands) {
            *size = bits;
            return self.expression(only, size);
        } else if let ("find_lsb" | "ufind_msb", [only], true) = (&*name, operands, self.in_replacement) {
            let operand = self.expression(only, &mut None)?;
            // A power of two has only one set bit.
            let is_power = self.guards.iter().any(|guard| guard.contains(&format!("(power-of-two {operand})")));
            if self.guards.contains(&format!("(const {operand})")) && (is_power || name == "ufind_msb") {
                return Ok(format!("(log2 {operand})"));
            }
        } else if name.len() == "b2f".len() && Op::conversion(&name, 32).is_some() {
            if bits.is_none() {
                self.notes.insert(format!("`{name}` is taken to give 32 bits"));
            }
            name += &bits.unwrap_or(32).to_string();
        }
        let Some(op) = Op::from_name(&name) else { return Err(format!("eggshade has no operation `{name}`")) };
        let signature = op.signature();
        if matches!(signature.result, Operand::Sized(ty) if bits.is_some_and(|bits| bits != ty.bits)) {
            return Err(format!("the result of `{name}` never has the size asked for"));
        } else if matches!(signature.result, Operand::Sized(_)) || self.in_replacement {
            bits = None;
        }
        let mut text = format!("({name}");
        for (operand, wanted) in operands.iter().zip(signature.operands.iter().cycle()) {
            let size = if matches!(wanted, Operand::Sized(_)) { &mut None } else { &mut bits };
            text = format!("{text} {}", self.expression(operand, size)?);
        }
        match bits {
            Some(bits) if spelled.bits.is_some() => Err(format!("no variable under `{name}` can carry its `@{bits}`")),
            _ => {
                *size = bits;
                Ok(text + ")")
            }
        }
    }
}
