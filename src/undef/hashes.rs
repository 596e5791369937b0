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
/// A hash is a run of 16 or more hex digits, or Mesa's list of words. Labels that end in a colon, file names, and
/// comments after `#` or `//` are skipped, so lines can be pasted as they were printed.
///
/// ```
/// let hashes = eggshade::undef::Hashes::parse(
///     "5f0c1e6a9b3d2478  water.frag.spv
///      source_sha1: {0x0a1b2c3d, 0x00000001, 0x00000002, 0x00000003, 0x00000004}  # the sky",
/// )?;
/// assert!(hashes.contains("5F0C1E6A9B3D2478"));
/// # Ok::<(), eggshade::diagnostic::Diagnostic>(())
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
            let (mut has_hash, mut label) = (false, None);
            for token in line.split(is_separator).filter(|token| !token.is_empty()) {
                let (at, digits) = (range_in(text, token), token.trim_end_matches(':').to_ascii_lowercase());
                let digits = digits.strip_prefix("0x").unwrap_or(&digits);
                let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
                if let Some(word) =
                    u32::from_str_radix(digits, 16).ok().filter(|_| is_hex && digits.len() == WORD_DIGITS)
                {
                    span = if words.is_empty() { at.start } else { span.start }..at.end;
                    words.push(word);
                    if text[at.end..].trim_start().starts_with('}') {
                        hashes.add_words(&mut words, text, &span)?;
                    }
                } else if is_hex && digits.len() >= 2 * WORD_DIGITS && digits.len() % WORD_DIGITS == 0 {
                    hashes.0.insert(digits.to_owned());
                } else if token.ends_with(':') || token.contains(['.', '/', '\\']) {
                    label.get_or_insert(at);
                    continue;
                } else {
                    return Err(not_a_hash(text, at));
                }
                has_hash = true;
            }
            if let Some(at) = label.filter(|_| !has_hash) {
                return Err(not_a_hash(text, at));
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

fn is_separator(character: char) -> bool {
    character.is_whitespace() || "\u{feff},;{}[]()\"'".contains(character)
}

fn not_a_hash(text: &str, at: Range<usize>) -> Diagnostic {
    Diagnostic::new("expected a shader hash: hex digits as eggshade prints them, or Mesa's `{0x..., ...}`", text, at)
}

/// Where a slice of `text` lies in it.
fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
