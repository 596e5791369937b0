//! The file of shaders for which an undef must not become NaN.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::diagnostic::Diagnostic;

/// The hex digits of one word, as Mesa prints a hash.
const WORD_DIGITS: usize = 8;
/// The words of a SHA-1 and of a BLAKE3 hash.
const WORD_COUNTS: [usize; 2] = [5, 8];

/// A set of shader hashes.
///
/// A hash is a run of 16 or more hex digits, or Mesa's list of words. Other text on its line is skipped, so lines
/// can be pasted as they were printed. So are comments, after `#` or `//`.
///
/// ```
/// let hashes = eggshade::internals::passes::undef::Hashes::parse(
///     "5f0c1e6a9b3d2478  water.frag.spv
///      source_sha1: {0x0a1b2c3d, 0x00000001, 0x00000002, 0x00000003, 0x00000004}  # the sky",
/// )?;
/// assert!(hashes.contains("5F0C1E6A9B3D2478"));
/// # Ok::<(), eggshade::internals::diagnostic::Diagnostic>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hashes(BTreeSet<String>);

impl Hashes {
    /// Reads a file's text.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let mut hashes = Self::default();
        // Mesa's words so far, and where they stand. A list may be wrapped after a comma.
        let (mut words, mut span) = (Vec::new(), 0..0);
        for line in text.split(['\n', '\r']) {
            let line = line.split('#').next().unwrap_or_default();
            let line = line.split("//").next().unwrap_or_default().trim();
            // The heading of `eggshade cost` is the one line that needs no hash.
            let mut has_hash = line.starts_with("shader") && line.split(is_separator).any(|name| name == "hash");
            for token in line.split(is_separator).filter(|token| !token.is_empty()) {
                let at = range_in(text, token);
                match Token::of(token) {
                    Token::Hash(digits) => _ = hashes.0.insert(digits),
                    Token::Word(word) => {
                        span = if words.is_empty() { at.start } else { span.start }..at.end;
                        words.push(word);
                        if text[at.end..].trim_start().starts_with('}') {
                            hashes.add_words(&mut words, text, &span)?;
                        }
                    }
                    Token::Damaged => return Err(not_a_hash(text, at)),
                    Token::Other => continue,
                }
                has_hash = true;
            }
            if !has_hash && line.contains(char::is_alphanumeric) {
                return Err(not_a_hash(text, range_in(text, line)));
            }
            if !line.is_empty() && (!line.ends_with(',') || words.len() == WORD_COUNTS[1]) {
                hashes.add_words(&mut words, text, &span)?;
            }
        }
        hashes.add_words(&mut words, text, &span)?;
        Ok(hashes)
    }

    /// Whether a shader's hash is in the set, in any spelling.
    pub fn contains(&self, hash: &str) -> bool {
        !self.0.is_empty() && Self::parse(hash).is_ok_and(|spellings| !self.0.is_disjoint(&spellings.0))
    }

    /// Mesa prints a hash as little-endian words, and names its dumps by the same hash's bytes. Both are kept.
    fn add_words(&mut self, words: &mut Vec<u32>, text: &str, span: &Range<usize>) -> Result<(), Diagnostic> {
        if words.is_empty() {
            return Ok(());
        }
        if !WORD_COUNTS.contains(&words.len()) {
            let message = format!("Mesa's source hash has 5 or 8 words, and this has {}", words.len());
            return Err(Diagnostic::new(message, text, span.clone()));
        }
        self.0.insert(words.iter().map(|word| format!("{word:08x}")).collect());
        self.0.insert(words.drain(..).map(|word| format!("{:08x}", word.swap_bytes())).collect());
        Ok(())
    }
}

/// A part of a line, between separators.
enum Token {
    Hash(String),
    Word(u32),
    /// Nearly a hash or a word: it was cut short or mistyped.
    Damaged,
    Other,
}

impl Token {
    fn of(text: &str) -> Self {
        let text = text.to_ascii_lowercase();
        let (digits, is_marked) = text.strip_prefix("0x").map_or((&text[..], false), |digits| (digits, true));
        let strays = digits.chars().filter(|digit| !digit.is_ascii_hexdigit()).count();
        match u32::from_str_radix(digits, 16) {
            Ok(word) if is_marked && strays == 0 && digits.len() == WORD_DIGITS => Self::Word(word),
            _ if strays == 0 && digits.len() > WORD_DIGITS && digits.len() % WORD_DIGITS == 0 => {
                Self::Hash(digits.into())
            }
            _ if strays <= 1 && (is_marked || digits.len() > WORD_DIGITS + WORD_DIGITS / 2) => Self::Damaged,
            _ => Self::Other,
        }
    }
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || "\u{feff},;:={}[]()\"'".contains(character)
}

fn not_a_hash(text: &str, at: Range<usize>) -> Diagnostic {
    Diagnostic::new("expected a shader hash: hex digits as eggshade prints them, or Mesa's `{0x..., ...}`", text, at)
}

/// Where a slice of `text` lies in it.
fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
