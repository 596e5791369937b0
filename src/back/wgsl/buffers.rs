//! Keeping every member of a buffer where it was.
//!
//! naga writes a structure without `@size` or `@align`, so a member that follows padding would move. The text is
//! therefore read back and compared with the module that it was written from.

use std::collections::BTreeMap;

use naga::{AddressSpace, Handle, Module, Type, TypeInner};

/// A module, and the one that its text reads back as.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub wanted: &'a Module,
    pub written: &'a Module,
}

/// The first thing that differs in two layouts, and the sizes that would mend them.
#[derive(Default)]
struct Differences {
    first: Option<String>,
    /// By where a structure starts in the text, the size that each of its members needs, if not its own.
    sizes: BTreeMap<usize, BTreeMap<usize, u32>>,
}

impl Pair<'_> {
    /// The text of `written`, with `@size` on each member that padding follows.
    pub fn padded(self, text: &str) -> String {
        let (mut padded, mut done) = (String::new(), 0);
        for (start, sizes) in self.differences().sizes {
            // naga gives each member a line, after that of the structure's name.
            let lines = text[start..].match_indices('\n').map(|(end, _)| start + end + 1);
            for (index, line) in lines.enumerate().take(sizes.keys().last().map_or(0, |last| last + 1)) {
                let Some(size) = sizes.get(&index) else { continue };
                let member = text.len() - text[line..].trim_start().len();
                padded += &format!("{}@size({size}) ", &text[done..member]);
                done = member;
            }
        }
        padded + &text[done..]
    }

    /// Fails if anything in a buffer lies elsewhere in `written`.
    pub fn check(self) -> Result<(), String> {
        self.differences().first.map_or(Ok(()), |difference| Err(format!("WGSL cannot express {difference}")))
    }

    fn differences(self) -> Differences {
        let mut found = Differences::default();
        let buffers = |module: &Module| -> Vec<Handle<Type>> {
            let is_buffer =
                |space| matches!(space, AddressSpace::Uniform | AddressSpace::Storage { .. } | AddressSpace::Immediate);
            let variables = module.global_variables.iter().map(|(_, variable)| variable);
            let mut buffers: Vec<_> = variables.filter(|variable| is_buffer(variable.space)).collect();
            buffers.sort_by_key(|buffer| buffer.binding.map(|binding| (binding.group, binding.binding)));
            buffers.iter().map(|buffer| buffer.ty).collect()
        };
        for (wanted, written) in buffers(self.wanted).into_iter().zip(buffers(self.written)) {
            self.compare(wanted, written, None, &mut found);
        }
        found
    }

    /// `stride` is that of the array whose element this is.
    fn compare(self, wanted: Handle<Type>, written: Handle<Type>, stride: Option<u32>, found: &mut Differences) {
        match (&self.wanted.types[wanted].inner, &self.written.types[written].inner) {
            (TypeInner::BindingArray { base, .. }, TypeInner::BindingArray { base: new_base, .. }) => {
                self.compare(*base, *new_base, None, found);
            }
            (TypeInner::Array { base, stride, .. }, TypeInner::Array { base: new_base, stride: new_stride, .. }) => {
                if stride != new_stride {
                    found
                        .first
                        .get_or_insert(format!("an array of {new_stride}-byte elements with a stride of {stride}"));
                }
                self.compare(*base, *new_base, Some(*stride), found);
            }
            (TypeInner::Struct { members, .. }, TypeInner::Struct { members: new_members, .. }) => {
                let start = self.written.types.get_span(written).to_range().map_or(0, |span| span.start);
                for (index, (member, new)) in members.iter().zip(new_members).enumerate() {
                    if member.offset != new.offset {
                        let name = new.name.as_deref().unwrap_or_default();
                        found.first.get_or_insert(format!("the offset {} of member `{name}`", member.offset));
                    }
                    let end = members.get(index + 1).map(|next| next.offset).or(stride);
                    let size = end.and_then(|end| end.checked_sub(member.offset));
                    let own_size = self.written.types[new.ty].inner.size(self.written.to_ctx());
                    if let Some(size) = size.filter(|&size| size > own_size) {
                        found.sizes.entry(start).or_default().insert(index, size);
                    }
                    self.compare(member.ty, new.ty, None, found);
                }
            }
            _ => {}
        }
    }
}
