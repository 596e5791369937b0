//! A search-and-replace tuple, as Python holds it.

use serde::Deserialize;

/// Why a tuple cannot be expressed.
pub type Refusal = String;

/// A tuple, and the line on which it starts.
#[derive(Debug, Deserialize)]
pub struct Found {
    pub line: usize,
    pub transform: Result<Transform, Refusal>,
}

#[derive(Debug, Deserialize)]
pub struct Transform {
    pub search: Term,
    pub replacement: Term,
    /// A C expression over the driver's options.
    pub condition: Option<String>,
    /// Its `TestStatus`, such as `XFAIL` where Mesa's own test of it is known to fail.
    pub status: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub enum Term {
    Bool(bool),
    Int(i128),
    /// As Python prints it.
    Float(String),
    /// Such as `#b@32(is_odd)`.
    Variable(String),
    /// A head such as `~fadd@32(nsz)`, and the operands.
    Operation(String, Vec<Term>),
}

/// The parts of `name@32(condition,condition)`.
pub struct Spelled<'t> {
    pub name: &'t str,
    pub bits: Option<u8>,
    pub conditions: Vec<&'t str>,
}

impl<'t> Spelled<'t> {
    /// Reads a variable or an operation's head, past any `#`, `~` or `!`.
    pub fn read(text: &'t str) -> Result<Self, Refusal> {
        let bare = text.trim_start_matches(['#', '~', '!']);
        let (head, conditions) = bare.split_once('(').unwrap_or((bare, ")"));
        let Some(conditions) = conditions.strip_suffix(')').filter(|_| !head.contains('.')) else {
            return Err(format!("`{text}` has a swizzle, which rules lack"));
        };
        let (name, bits) = head.split_once('@').map_or((head, None), |(name, bits)| (name, Some(bits)));
        let size = |bits: &str| match bits {
            "bool" => Ok(1),
            _ => bits
                .parse()
                .ok()
                .filter(|bits| [1, 8, 16, 32, 64].contains(bits))
                .ok_or(format!("`@{bits}` is not a bit size")),
        };
        if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
            return Err(format!("`{text}` is not a name"));
        }
        let conditions = conditions.split(',').map(str::trim).filter(|condition| !condition.is_empty()).collect();
        Ok(Self { name, bits: bits.map(size).transpose()?, conditions })
    }
}
