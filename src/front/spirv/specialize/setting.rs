//! One constant's value, as a user writes it.

use std::fmt;
use std::str::FromStr;

use super::SpecializeError;
use super::fold::NumberType;
use crate::ir::Scalar;

/// A value for a specialization constant, or for a WGSL `override`. It parses from `ID=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The constant's `SpecId` in decimal, or its name.
    pub constant: String,
    /// `true`, `false`, or a number. An integer may be hexadecimal, as in `0xff`.
    pub value: String,
}

impl Setting {
    /// The `SpecId`, unless the constant is given by name.
    pub fn id(&self) -> Option<u32> {
        self.constant.parse().ok()
    }

    /// The value as a number. `true` is 1.
    pub fn number(&self) -> Option<f64> {
        // Parsing as a float comes first, since it keeps the sign of `-0`.
        self.value.parse().ok().or(self.truth().map(f64::from)).or(self.integer().map(|integer| integer as f64))
    }

    fn truth(&self) -> Option<bool> {
        self.value.parse().ok()
    }

    fn integer(&self) -> Option<i128> {
        let (sign, digits) = self.value.strip_prefix('-').map_or((1, &*self.value), |digits| (-1, digits));
        let size = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => digits.parse(),
        };
        Some(sign * i128::from(size.ok()?))
    }

    /// The value in a type, which it must fit.
    pub(super) fn bits(&self, NumberType { ty, signed }: NumberType) -> Result<u64, SpecializeError> {
        let (bits, expected) = if ty.is_float() {
            let fits = |number: &f64| Scalar::from_float(ty, *number).float().is_finite() || !number.is_finite();
            let number = self.number().filter(|number| self.truth().is_none() && fits(number));
            (number.map(|number| Scalar::from_float(ty, number).bits), format!("a {}-bit float", ty.bits))
        } else if ty.is_bool() {
            let bit = self.integer().filter(|bit| matches!(bit, 0 | 1)).map(|bit| bit as u64);
            (self.truth().map(u64::from).or(bit), "a boolean: true or false".to_owned())
        } else {
            let least = if signed { -(1 << (ty.bits - 1)) } else { 0 };
            let most = least + i128::from(Scalar::mask(ty.bits));
            let integer = self.integer().filter(|integer| (least..=most).contains(integer));
            (integer.map(|integer| integer as u64), format!("an integer from {least} to {most}"))
        };
        bits.ok_or_else(|| SpecializeError::Value { setting: self.clone(), expected })
    }
}

impl FromStr for Setting {
    type Err = SpecializeError;

    fn from_str(text: &str) -> Result<Self, SpecializeError> {
        let halves = text.rsplit_once('=').map(|(constant, value)| (constant.trim(), value.trim()));
        let setting = halves.map(|(constant, value)| Self { constant: constant.into(), value: value.into() });
        let is_whole = |setting: &Self| !setting.constant.is_empty() && setting.number().is_some();
        setting.filter(is_whole).ok_or_else(|| SpecializeError::Syntax(text.into()))
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.constant, self.value)
    }
}
