//! The types of what memory holds: numbers, and arrays and structures of them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Type;

/// An index into [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(u32);

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// In one call of a function.
    Function,
    /// In one invocation.
    Private,
    /// A stage's input, or a built-in that it reads.
    Input,
    /// A stage's output.
    Output,
    /// A uniform block.
    Uniform,
    /// The push constants.
    PushConstant,
    /// A storage buffer, or a texel of an image.
    Storage,
    /// Shared by a workgroup.
    Workgroup,
    /// An image, a sampler or the like.
    Handle,
    /// Anywhere else, such as a ray's payload.
    Other,
}

impl Space {
    /// Whether no shader can write it.
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Input | Self::Uniform | Self::PushConstant | Self::Handle)
    }

    /// Whether no other invocation sees it.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Function | Self::Private)
    }
}

bitflags::bitflags! {
    /// What the source says of a variable or a member.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Qualifiers: u8 {
        /// It is the `Position` built-in.
        const POSITION = 1;
        /// Other shaders must compute the very same bits for it.
        const INVARIANT = 1 << 1;
        /// Two reads may differ with no write between them.
        const VOLATILE = 1 << 2;
        /// It is declared `readonly`.
        const READ_ONLY = 1 << 3;
        /// Its matrices lie in memory row by row.
        const ROW_MAJOR = 1 << 4;
        /// It has an offset or a stride, which the type of a local variable must not.
        const LAID_OUT = 1 << 5;
        /// What an aggregate takes on from its parts.
        const INHERITED = Self::POSITION.bits() | Self::INVARIANT.bits() | Self::VOLATILE.bits() | Self::LAID_OUT.bits();
    }
}

/// How many elements an array has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// This many.
    Fixed(u32),
    /// As many as a specialization constant says: this many by default, if that is known.
    Specialized(Option<u32>),
    /// As many as the buffer holds.
    Runtime,
}

/// One member of a structure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its type.
    pub ty: TypeId,
    /// Its name in the source.
    pub name: Option<Arc<str>>,
    /// What the source says of it.
    pub qualifiers: Qualifiers,
    /// In a block, where it starts, in bytes.
    pub offset: u32,
    /// In a block, how far apart the columns of its matrices are, or their rows if it is row-major.
    pub matrix_stride: u32,
}

/// A type as it is declared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DataType {
    /// A scalar, a vector or a matrix that the graph can compute with.
    Number {
        /// Its form in the graph.
        ty: Type,
        /// Whether its integers are declared signed, which changes no meaning.
        signed: bool,
    },
    /// An array.
    Array {
        /// The type of each element.
        element: TypeId,
        /// How many there are.
        length: Length,
        /// In a block, how far apart they are, in bytes.
        stride: Option<u32>,
    },
    /// A structure.
    Struct(Vec<Member>),
    /// A pointer.
    Pointer {
        /// Where it points.
        space: Space,
        /// What it points to, if it says.
        pointee: Option<TypeId>,
    },
    /// An image, a sampler, both in one, or an acceleration structure.
    Handle,
    /// Anything else, such as a number that the module may only store.
    Opaque,
}

#[derive(Clone, Debug)]
struct Entry {
    data: DataType,
    qualifiers: Qualifiers,
    scalars: Option<u32>,
    holds_handle: bool,
    /// The type of a matrix's columns or a vector's lanes.
    part: Option<TypeId>,
    tag: u32,
}

/// The types of a module.
#[derive(Clone, Debug, Default)]
pub struct Types {
    entries: Vec<Entry>,
    numbers: FxHashMap<(Type, bool), TypeId>,
}

impl Types {
    /// Adds a type whose parts are known. `tag` is the front end's own, and 0 for a type that a pass makes.
    pub fn add(&mut self, data: DataType, tag: u32) -> TypeId {
        let entry = |ty: &TypeId| &self.entries[ty.0 as usize];
        let (mut qualifiers, mut holds_handle) = (Qualifiers::empty(), data == DataType::Handle);
        let scalars = match &data {
            &DataType::Number { ty, signed } => return self.number(ty, signed),
            DataType::Array { element, length, stride } => {
                (qualifiers, holds_handle) = (entry(element).qualifiers, entry(element).holds_handle);
                qualifiers.set(Qualifiers::LAID_OUT, stride.is_some() || qualifiers.contains(Qualifiers::LAID_OUT));
                if let Length::Fixed(count) = length {
                    entry(element).scalars.and_then(|each| each.checked_mul(*count))
                } else {
                    None
                }
            }
            DataType::Struct(members) => {
                qualifiers = members.iter().map(|member| member.qualifiers | entry(&member.ty).qualifiers).collect();
                holds_handle = members.iter().any(|member| entry(&member.ty).holds_handle);
                members.iter().try_fold(0_u32, |sum, member| sum.checked_add(entry(&member.ty).scalars?))
            }
            DataType::Pointer { .. } | DataType::Handle | DataType::Opaque => None,
        };
        let (qualifiers, scalars) = (qualifiers & Qualifiers::INHERITED, scalars.filter(|&count| count > 0));
        self.push(Entry { data, qualifiers, scalars, holds_handle, part: None, tag })
    }

    /// Says what a pointer points to, which a structure that holds one to itself could not say before.
    pub fn complete_pointer(&mut self, pointer: TypeId, data: DataType) {
        if let (old @ DataType::Pointer { .. }, DataType::Pointer { .. }) =
            (&mut self.entries[pointer.0 as usize].data, &data)
        {
            *old = data;
        }
    }

    /// The one type for these numbers.
    pub fn number(&mut self, ty: Type, signed: bool) -> TypeId {
        let signed = signed && !ty.is_float() && !ty.is_bool();
        if let Some(&known) = self.numbers.get(&(ty, signed)) {
            return known;
        }
        let part = if ty.is_matrix() { ty.with_columns(1) } else { ty.scalar() };
        let part = (!ty.is_scalar()).then(|| self.number(part, signed));
        let (data, scalars) = (DataType::Number { ty, signed }, Some(ty.size() as u32));
        let id = self.push(Entry { data, qualifiers: Qualifiers::empty(), scalars, holds_handle: false, part, tag: 0 });
        self.numbers.insert((ty, signed), id);
        id
    }

    fn push(&mut self, entry: Entry) -> TypeId {
        self.entries.push(entry);
        TypeId(self.entries.len() as u32 - 1)
    }

    fn entry(&self, ty: TypeId) -> &Entry {
        &self.entries[ty.0 as usize]
    }

    /// The front end's own name for a type that is no number; 0 if a pass made it.
    pub fn tag(&self, ty: TypeId) -> u32 {
        self.entry(ty).tag
    }

    /// The form in the graph of a value of this type.
    pub fn numeric(&self, ty: TypeId) -> Type {
        if let DataType::Number { ty, .. } = self[ty] { ty } else { Type::OPAQUE }
    }

    /// Whether it holds integers that are declared signed.
    pub fn is_signed(&self, ty: TypeId) -> bool {
        matches!(self[ty], DataType::Number { signed: true, .. })
    }

    /// Whether it is a structure or an array.
    pub fn is_aggregate(&self, ty: TypeId) -> bool {
        matches!(self[ty], DataType::Struct(_) | DataType::Array { .. })
    }

    /// Whether it is an image or a sampler, or has one as a part.
    pub fn holds_handle(&self, ty: TypeId) -> bool {
        self.entry(ty).holds_handle
    }

    /// What it takes on from its parts.
    pub fn qualifiers(&self, ty: TypeId) -> Qualifiers {
        self.entry(ty).qualifiers
    }

    /// How many scalars it holds, if it has a fixed size and holds nothing else.
    pub fn scalars(&self, ty: TypeId) -> Option<u32> {
        self.entry(ty).scalars
    }

    /// Whether a function can have a variable of this type.
    pub fn is_storable(&self, ty: TypeId) -> bool {
        self.scalars(ty).is_some() && !self.qualifiers(ty).contains(Qualifiers::LAID_OUT)
    }

    /// How many members, elements, columns or lanes it has, if that is fixed.
    pub fn part_count(&self, ty: TypeId) -> Option<u32> {
        match self[ty] {
            DataType::Struct(ref members) => Some(members.len() as u32),
            DataType::Array { length: Length::Fixed(count), .. } => Some(count),
            DataType::Number { ty, .. } if ty.is_matrix() => Some(ty.columns.into()),
            DataType::Number { ty, .. } if !ty.is_scalar() => Some(ty.lanes.into()),
            _ => None,
        }
    }

    /// The type of one part. Only a structure needs the index.
    pub fn part(&self, ty: TypeId, index: Option<u32>) -> Option<TypeId> {
        match &self[ty] {
            DataType::Struct(members) => Some(members.get(index? as usize)?.ty),
            DataType::Array { element, .. } => Some(*element),
            _ => self.entry(ty).part,
        }
    }

    /// The type that a path of indices leads to. `None` is an index that is not constant.
    pub fn walk(&self, ty: TypeId, path: impl IntoIterator<Item = Option<u32>>) -> Option<TypeId> {
        path.into_iter().try_fold(ty, |ty, index| self.part(ty, index))
    }

    /// How many scalars come before one part of a type that has [`scalars`](Self::scalars).
    pub fn scalars_before(&self, ty: TypeId, index: u32) -> Option<u32> {
        match &self[ty] {
            DataType::Struct(members) => members.get(..index as usize)?.iter().map(|it| self.scalars(it.ty)).sum(),
            _ => self.scalars(self.part(ty, None)?)?.checked_mul(index),
        }
    }
}

impl std::ops::Index<TypeId> for Types {
    type Output = DataType;

    fn index(&self, ty: TypeId) -> &DataType {
        &self.entry(ty).data
    }
}
