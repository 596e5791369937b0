//! The operations of a preshader, each with its meaning in Rust and in C. The Rust is both run and printed.
//!
//! Names are those of the IR. Every operation gives a result for all operands, and the same one in both languages:
//! the shader may have guarded a division that the preshader does in any case.

use serde::{Deserialize, Serialize};

/// What a step of a preshader gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Number {
    /// A float: 32 bits in a block, and 64 in between.
    Float,
    /// An integer of 32 bits. A condition is 0 or 1.
    Integer,
}

/// A Rust type for a [`Number`].
trait Register {
    const NUMBER: Number;
    fn from_register(bits: u64) -> Self;
    fn into_register(self) -> u64;
}

impl Register for f64 {
    const NUMBER: Number = Number::Float;

    fn from_register(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    fn into_register(self) -> u64 {
        self.to_bits()
    }
}

impl Register for u32 {
    const NUMBER: Number = Number::Integer;

    fn from_register(bits: u64) -> Self {
        bits as u32
    }

    fn into_register(self) -> u64 {
        self.into()
    }
}

macro_rules! operations {
    ($($operation:ident $name:literal ($($arg:ident: $ty:ident),*) -> $result:ident $rust:block $c:literal;)*) => {
        /// An operation of a preshader.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Operation {
            $(#[doc = concat!("`", $name, "`")] #[serde(rename = $name)] $operation,)*
        }

        impl Operation {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$operation),*];

            /// The operation of that name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$operation),)*
                    _ => None,
                }
            }

            /// Its name.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// The kind of each operand.
            pub fn operands(self) -> &'static [Number] {
                const OPERANDS: &[&[Number]] = &[$(&[$($ty::NUMBER),*]),*];
                OPERANDS[self as usize]
            }

            /// The kind of its result.
            pub fn result(self) -> Number {
                [$($result::NUMBER),*][self as usize]
            }

            /// Its result, given the indices of its operands in `results`.
            #[inline]
            pub(super) fn apply(self, args: &[u32; 3], results: &[u64]) -> u64 {
                let mut args = args.iter().map(|&arg| results[arg as usize]);
                match self {
                    $(Self::$operation => {
                        $(let $arg = $ty::from_register(args.next().unwrap_or(0));)*
                        let result: $result = $rust;
                        result.into_register()
                    })*
                }
            }

            /// A Rust function of its name.
            pub(super) fn rust(self) -> String {
                let (parameters, result, body) = match self {
                    $(Self::$operation => (stringify!($($arg: $ty),*), stringify!($result), stringify!($rust)),)*
                };
                let body: Vec<&str> = body.split_whitespace().collect();
                format!("fn {}({}) -> {result} {}", self.name(), parameters.replace(" :", ":"), body.join(" "))
            }

            /// A C expression of `$a`, `$b` and `$c`.
            pub(super) fn c(self) -> &'static str {
                [$($c),*][self as usize]
            }
        }
    };
}

operations! {
    Fneg "fneg" (a: f64) -> f64 { -a } "-$a";
    Fabs "fabs" (a: f64) -> f64 { a.abs() } "fabs($a)";
    Fsat "fsat" (a: f64) -> f64 { if a > 0.0 { a.min(1.0) } else { 0.0 } } "$a > 1.0 ? 1.0 : $a > 0.0 ? $a : 0.0";
    Fsign "fsign" (a: f64) -> f64 { f64::from(i8::from(a > 0.0) - i8::from(a < 0.0)) } "($a > 0.0) - ($a < 0.0)";
    Fadd "fadd" (a: f64, b: f64) -> f64 { a + b } "$a + $b";
    Fmul "fmul" (a: f64, b: f64) -> f64 { a * b } "$a * $b";
    Ffma "ffma" (a: f64, b: f64, c: f64) -> f64 { a * b + c } "$a * $b + $c";
    Fdiv "fdiv" (a: f64, b: f64) -> f64 { a / b } "$a / $b";
    Frcp "frcp" (a: f64) -> f64 { 1.0 / a } "1.0 / $a";
    Fsqrt "fsqrt" (a: f64) -> f64 { a.sqrt() } "sqrt($a)";
    Frsq "frsq" (a: f64) -> f64 { 1.0 / a.sqrt() } "1.0 / sqrt($a)";
    Fexp2 "fexp2" (a: f64) -> f64 { a.exp2() } "exp2($a)";
    Flog2 "flog2" (a: f64) -> f64 { a.log2() } "log2($a)";
    Fexp "fexp" (a: f64) -> f64 { a.exp() } "exp($a)";
    Flog "flog" (a: f64) -> f64 { a.ln() } "log($a)";
    Fpow "fpow" (a: f64, b: f64) -> f64 { a.powf(b) } "pow($a, $b)";
    Fsin "fsin" (a: f64) -> f64 { a.sin() } "sin($a)";
    Fcos "fcos" (a: f64) -> f64 { a.cos() } "cos($a)";
    Ftan "ftan" (a: f64) -> f64 { a.tan() } "tan($a)";
    Fasin "fasin" (a: f64) -> f64 { a.asin() } "asin($a)";
    Facos "facos" (a: f64) -> f64 { a.acos() } "acos($a)";
    Fatan "fatan" (a: f64) -> f64 { a.atan() } "atan($a)";
    Fatan2 "fatan2" (a: f64, b: f64) -> f64 { a.atan2(b) } "atan2($a, $b)";
    Fsinh "fsinh" (a: f64) -> f64 { a.sinh() } "sinh($a)";
    Fcosh "fcosh" (a: f64) -> f64 { a.cosh() } "cosh($a)";
    Ftanh "ftanh" (a: f64) -> f64 { a.tanh() } "tanh($a)";
    Fmin "fmin" (a: f64, b: f64) -> f64 { if a < b || b.is_nan() { a } else { b } } "$a < $b || $b != $b ? $a : $b";
    Fmax "fmax" (a: f64, b: f64) -> f64 { if a > b || b.is_nan() { a } else { b } } "$a > $b || $b != $b ? $a : $b";
    Ffloor "ffloor" (a: f64) -> f64 { a.floor() } "floor($a)";
    Fceil "fceil" (a: f64) -> f64 { a.ceil() } "ceil($a)";
    Ftrunc "ftrunc" (a: f64) -> f64 { a.trunc() } "trunc($a)";
    FroundEven "fround_even" (a: f64) -> f64 { a.round_ties_even() } "nearbyint($a)";
    Ffract "ffract" (a: f64) -> f64 { a - a.floor() } "$a - floor($a)";
    Flt "flt" (a: f64, b: f64) -> u32 { u32::from(a < b) } "$a < $b";
    Fge "fge" (a: f64, b: f64) -> u32 { u32::from(a >= b) } "$a >= $b";
    Feq "feq" (a: f64, b: f64) -> u32 { u32::from(a == b) } "$a == $b";
    Fneu "fneu" (a: f64, b: f64) -> u32 { u32::from(a != b) } "$a != $b";

    Ineg "ineg" (a: u32) -> u32 { a.wrapping_neg() } "0u - $a";
    Iabs "iabs" (a: u32) -> u32 { (a as i32).unsigned_abs() } "$a >> 31 ? 0u - $a : $a";
    Isign "isign" (a: u32) -> u32 { (a as i32).signum() as u32 } "$a >> 31 ? ~0u : $a ? 1u : 0u";
    Iadd "iadd" (a: u32, b: u32) -> u32 { a.wrapping_add(b) } "$a + $b";
    Imul "imul" (a: u32, b: u32) -> u32 { a.wrapping_mul(b) } "$a * $b";
    UmulHigh "umul_high" (a: u32, b: u32) -> u32 { ((u64::from(a) * u64::from(b)) >> 32) as u32 }
        "(uint32_t)((uint64_t)$a * $b >> 32)";
    ImulHigh "imul_high" (a: u32, b: u32) -> u32 { ((a as i32 as i64 * b as i32 as i64) >> 32) as u32 }
        "(uint32_t)((uint64_t)((int64_t)(int32_t)$a * (int32_t)$b) >> 32)";
    Udiv "udiv" (a: u32, b: u32) -> u32 { a.checked_div(b).unwrap_or(0) } "$b ? $a / $b : 0u";
    Umod "umod" (a: u32, b: u32) -> u32 { a.checked_rem(b).unwrap_or(0) } "$b ? $a % $b : 0u";
    Idiv "idiv" (a: u32, b: u32) -> u32 { (a as i32 as i64).checked_div(b as i32 as i64).unwrap_or(0) as u32 }
        "$b ? (uint32_t)((int64_t)(int32_t)$a / (int32_t)$b) : 0u";
    Irem "irem" (a: u32, b: u32) -> u32 { (a as i32).checked_rem(b as i32).unwrap_or(0) as u32 }
        "$b ? (uint32_t)((int64_t)(int32_t)$a % (int32_t)$b) : 0u";
    Imod "imod" (a: u32, b: u32) -> u32
        { let b = b as i32 as i64; if b == 0 { 0 } else { ((a as i32 as i64 % b + b) % b) as u32 } }
        "$b ? (uint32_t)(((int64_t)(int32_t)$a % (int32_t)$b + (int32_t)$b) % (int32_t)$b) : 0u";
    Imin "imin" (a: u32, b: u32) -> u32 { (a as i32).min(b as i32) as u32 } "(int32_t)$a < (int32_t)$b ? $a : $b";
    Imax "imax" (a: u32, b: u32) -> u32 { (a as i32).max(b as i32) as u32 } "(int32_t)$a > (int32_t)$b ? $a : $b";
    Umin "umin" (a: u32, b: u32) -> u32 { a.min(b) } "$a < $b ? $a : $b";
    Umax "umax" (a: u32, b: u32) -> u32 { a.max(b) } "$a > $b ? $a : $b";
    Inot "inot" (a: u32) -> u32 { !a } "~$a";
    Iand "iand" (a: u32, b: u32) -> u32 { a & b } "$a & $b";
    Ior "ior" (a: u32, b: u32) -> u32 { a | b } "$a | $b";
    Ixor "ixor" (a: u32, b: u32) -> u32 { a ^ b } "$a ^ $b";
    Ishl "ishl" (a: u32, b: u32) -> u32 { a << (b & 31) } "$a << ($b & 31)";
    Ushr "ushr" (a: u32, b: u32) -> u32 { a >> (b & 31) } "$a >> ($b & 31)";
    Ishr "ishr" (a: u32, b: u32) -> u32 { (a as i32 >> (b & 31)) as u32 }
        "$a >> 31 ? ~(~$a >> ($b & 31)) : $a >> ($b & 31)";
    Ieq "ieq" (a: u32, b: u32) -> u32 { u32::from(a == b) } "$a == $b";
    Ine "ine" (a: u32, b: u32) -> u32 { u32::from(a != b) } "$a != $b";
    Ilt "ilt" (a: u32, b: u32) -> u32 { u32::from((a as i32) < b as i32) } "(int32_t)$a < (int32_t)$b";
    Ige "ige" (a: u32, b: u32) -> u32 { u32::from(a as i32 >= b as i32) } "(int32_t)$a >= (int32_t)$b";
    Ult "ult" (a: u32, b: u32) -> u32 { u32::from(a < b) } "$a < $b";
    Uge "uge" (a: u32, b: u32) -> u32 { u32::from(a >= b) } "$a >= $b";
    UbitfieldExtract "ubitfield_extract" (a: u32, b: u32, c: u32) -> u32
        { if c == 0 { 0 } else { a << (0u32.wrapping_sub(b).wrapping_sub(c) & 31) >> (c.wrapping_neg() & 31) } }
        "$c ? $a << ((0u - $b - $c) & 31) >> ((0u - $c) & 31) : 0u";
    IbitfieldExtract "ibitfield_extract" (a: u32, b: u32, c: u32) -> u32
        { let top = a << (0u32.wrapping_sub(b).wrapping_sub(c) & 31); if c == 0 { 0 } else { (top as i32 >> (c.wrapping_neg() & 31)) as u32 } }
        "$c ? (uint32_t)((int32_t)($a << ((0u - $b - $c) & 31)) >> ((0u - $c) & 31)) : 0u";

    F2i32 "f2i32" (a: f64) -> u32 { a as i32 as u32 }
        "$a != $a ? 0u : (uint32_t)(int32_t)fmin(fmax($a, -2147483648.0), 2147483647.0)";
    F2u32 "f2u32" (a: f64) -> u32 { a as u32 } "$a > 0.0 ? (uint32_t)fmin($a, 4294967295.0) : 0u";
    I2f32 "i2f32" (a: u32) -> f64 { f64::from(a as i32) } "(int32_t)$a";
    U2f32 "u2f32" (a: u32) -> f64 { f64::from(a) } "$a";
    // The float that the shader would hold.
    F2f32 "f2f32" (a: f64) -> f64 { f64::from(a as f32) } "(double)(float)$a";

    SelectFloat "select_float" (a: u32, b: f64, c: f64) -> f64 { if a != 0 { b } else { c } } "$a ? $b : $c";
    SelectInteger "select_integer" (a: u32, b: u32, c: u32) -> u32 { if a != 0 { b } else { c } } "$a ? $b : $c";
    // How many bits it takes to write a number.
    BitLength "bit_length" (a: u32) -> u32 { 32 - a.leading_zeros() } "$a ? (uint32_t)ilogb((double)$a) + 1u : 0u";
    // The low word of (a << 32) / b.
    WideQuotient "wide_quotient" (a: u32, b: u32) -> u32
        { (u64::from(a) << 32).checked_div(u64::from(b)).unwrap_or(0) as u32 }
        "$b ? (uint32_t)(((uint64_t)$a << 32) / $b) : 0u";
}
