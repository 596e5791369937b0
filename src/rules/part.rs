//! Walking what the reader made of a text.

use std::ops::Range;

use smallvec::SmallVec;

use super::reader::{Item, Mistake};
use crate::diagnostic::Diagnostic;

/// A list or a word.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    text: &'a str,
    /// Its own item, then all inside it.
    items: &'a [Item],
}

impl<'a> Part<'a> {
    /// The parts that `items` holds side by side.
    pub fn all(text: &'a str, mut items: &'a [Item]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Some(Self { text, items: items.split_off(..items.first()?[2] as usize)? }))
    }

    pub fn span(self) -> Range<usize> {
        self.items[0][0] as usize..self.items[0][1] as usize
    }

    /// The line on which it opens, from 1.
    pub fn line(self) -> usize {
        1 + self.text[..self.span().start].matches('\n').count()
    }

    /// The first word of every list in it, at any depth.
    pub fn heads(self) -> impl Iterator<Item = &'a str> {
        let inner = (0..self.items.len()).map(move |at| Self { items: &self.items[at..], ..self });
        inner.clone().zip(inner.skip(1)).filter(|(list, _)| list.is_list()).map(|(_, head)| head.word())
    }

    /// How many words and lists it is made of.
    pub fn size(self) -> usize {
        self.items.len()
    }

    pub fn is_list(self) -> bool {
        self.text.as_bytes()[self.span().start] == b'('
    }

    /// The text of a word; empty for a list.
    pub fn word(self) -> &'a str {
        if self.is_list() { "" } else { &self.text[self.span()] }
    }

    /// The parts of a list; none for a word.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        Self::all(self.text, &self.items[1..])
    }

    /// The same, to match on.
    pub fn list(self) -> SmallVec<[Self; 4]> {
        self.parts().collect()
    }

    /// A list's first part, or the list itself if it is empty.
    pub fn head(self) -> Self {
        self.parts().next().unwrap_or(self)
    }

    /// A list's parts after the first.
    pub fn operands(self) -> impl Iterator<Item = Self> {
        self.parts().skip(1)
    }

    /// Fails, with this part as the place.
    pub fn wrong<T>(self, message: impl Into<String>) -> Result<T, Mistake> {
        Err(Mistake { message: message.into(), span: self.span() })
    }
}

impl Mistake {
    pub(super) fn in_text(self, text: &str) -> Diagnostic {
        Diagnostic::new(self.message, text, self.span)
    }
}
