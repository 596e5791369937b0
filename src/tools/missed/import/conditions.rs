//! What the conditions of `nir_search_helpers.h` mean in a rule.

use super::transform::Refusal;
use crate::ir::{Freedoms, Kind};

/// Conditions on a float. In a guard, `$` stands for the variable. These let a NaN through, unless their name in Mesa
/// starts with `is_a_number`.
const ON_FLOATS: &[(&str, &str)] = &[
    ("is_a_number", "(not-nan $)"),
    ("is_nan", "(and (const ?) (fneu $ $))"),
    ("is_finite", "(finite $)"),
    ("is_finite_not_zero", "(and (finite $) (!= $ 0.0))"),
    ("is_integral", "(integral $)"),
    ("is_not_zero", "(!= $ 0.0)"),
    ("is_not_negative", "(not (< $ 0.0))"),
    ("is_not_positive", "(not (> $ 0.0))"),
    ("is_gt_zero", "(not (<= $ 0.0))"),
    ("is_lt_zero", "(not (>= $ 0.0))"),
    ("is_le_pos_one", "(not (> $ 1.0))"),
    ("is_ge_pos_one", "(not (< $ 1.0))"),
    ("is_zero_to_one", "(not (or (< $ 0.0) (> $ 1.0)))"),
    ("is_gt_0_and_lt_1", "(not (or (<= $ 0.0) (>= $ 1.0)))"),
];

/// Conditions that only an integer constant meets.
const ON_CONSTANTS: &[(&str, &str)] = &[
    ("is_pos_power_of_two", "(and (power-of-two $) (> $ 0))"),
    ("is_neg_power_of_two", "(and (power-of-two (ineg $)) (> (ineg $) 0))"),
    ("is_bitcount2", "(ieq (bit_count $) 2)"),
    ("is_odd", "(ine (iand $ 1) 0)"),
    ("is_ult_32", "(ult $ 32)"),
    ("is_ult_0xfffc07fc", "(ult $ 0xfffc07fc)"),
    ("is_first_5_bits_uge_2", "(uge (iand $ 31) 2)"),
    ("is_5lsb_not_zero", "(ine (iand $ 31) 0)"),
    ("is_not_uint_zero", "(ine $ 0)"),
    ("is_not_uint_max", "(ine $ -1)"),
    ("is_upper_half_zero", "(ieq (ushr $ (ushr (bits $) 1)) 0)"),
    ("is_lower_half_zero", "(ieq (ishl $ (ushr (bits $) 1)) 0)"),
    ("is_upper_half_negative_one", "(ieq (ushr (inot $) (ushr (bits $) 1)) 0)"),
    ("is_lower_half_negative_one", "(ieq (ishl (inot $) (ushr (bits $) 1)) 0)"),
    ("is_const_bitmask", "(and (ine $ -1) (ieq (iand $ (iadd $ 1)) 0))"),
    ("is_const_bfm", "(and (ine $ 0) (ine $ -1) (ieq (iand $ (iadd $ (iand $ (ineg $)))) 0))"),
];

/// The starts of conditions that say when a rewrite pays, which is the cost model's job here. Some are about flushing
/// denormals, which rules do not model.
const ABOUT_PROFIT: &[&str] = &[
    "is_used_",
    "is_not_used_",
    "is_only_used_",
    "is_not_only_used_",
    "has_multiple_uses",
    "is_created_as_float",
    "is_fmul",
    "is_not_fmul",
    "is_fsign",
    "is_not_const_zero",
    "is_16_bits",
    "is_2x_16_bits",
    "is_neg2x_16_bits",
    "can_add_output_modifier",
    "cannot_add_output_modifier",
];

/// What a condition adds to a rule.
pub enum Meaning {
    /// A guard on a variable, in which `?` is the variable and `$` its value taken as this kind of number.
    Guard(Option<Kind>, String),
    /// The rule needs these.
    Freedoms(Freedoms),
    /// The result is used only as a float, so any NaN will do for a NaN; and its users have these freedoms.
    UsedAsFloat(Freedoms),
    /// Only the low bits of the result are used, which is as if this conversion followed it.
    Narrowing(&'static str),
    /// It only says when the rewrite pays.
    Profit,
    /// It says nothing about the rule.
    Nothing,
}

/// The meaning of a condition on a variable.
pub fn on_variable(name: &str) -> Result<Meaning, Refusal> {
    let find = |table: &[(&str, &'static str)], name: &str| table.iter().find(|row| row.0 == name).map(|row| row.1);
    let of_numbers = name.strip_prefix("is_a_number_").and_then(|rest| find(ON_FLOATS, &format!("is_{rest}")));
    let of_floats =
        find(ON_FLOATS, name).map(String::from).or(of_numbers.map(|guard| format!("(and (not-nan $) {guard})")));
    let multiple = name.strip_prefix("is_unsigned_multiple_of_").and_then(|factor| factor.parse::<u32>().ok());
    Ok(if let Some(guard) = of_floats {
        Meaning::Guard(Some(Kind::Float), guard)
    } else if let Some(guard) = find(ON_CONSTANTS, name) {
        Meaning::Guard(Some(Kind::Int), format!("(and (const ?) {guard})"))
    } else if let Some(factor) = multiple.filter(|factor| factor.is_power_of_two()) {
        Meaning::Guard(Some(Kind::Int), format!("(ieq (iand $ {}) 0)", factor - 1))
    } else if ["is_not_const", "is_not_const_and_not_fsign"].contains(&name) {
        Meaning::Guard(None, "(not-const ?)".into())
    } else if ["uint", "int", "float", "bool"].contains(&name) {
        Meaning::Nothing
    } else {
        return about_profit(name);
    })
}

/// The meaning of a condition on an operation of the search.
pub fn on_operation(name: &str) -> Result<Meaning, Refusal> {
    Ok(match name {
        "is_only_used_as_float" => Meaning::UsedAsFloat(Freedoms::empty()),
        "is_only_used_as_float_nsz" => Meaning::UsedAsFloat(Freedoms::NSZ),
        "nsz" => Meaning::Freedoms(Freedoms::NSZ),
        "nnan" => Meaning::Freedoms(Freedoms::NNAN),
        "ninf" => Meaning::Freedoms(Freedoms::NINF),
        "contract" => Meaning::Freedoms(Freedoms::CONTRACT),
        "only_lower_8_bits_used" => Meaning::Narrowing("u2u8"),
        "only_lower_16_bits_used" => Meaning::Narrowing("u2u16"),
        "many-comm-expr" | "preserve_sz" | "preserve_nan_inf" | "preserve_nan_inf_sz" => Meaning::Nothing,
        _ => return about_profit(name),
    })
}

fn about_profit(name: &str) -> Result<Meaning, Refusal> {
    let is_known = ABOUT_PROFIT.iter().any(|start| name.starts_with(start));
    if is_known { Ok(Meaning::Profit) } else { Err(format!("there is no guard for the condition `{name}`")) }
}
