//! A load from a uniform block, as reads of its bytes.
//!
//! ```text
//! before:  load lights[i].color
//! after:   vec3(read(16 + i * 48), read(20 + i * 48), read(24 + i * 48))
//! ```

use super::host::{Block, WORD_BYTES};
use super::terms::{Source, Term, Terms};
use crate::ir::{
    Builder, DataType, Length, Member, Op, Qualifiers, Space, Type, TypeId, Types, Variable, lane_letters,
};

/// The block that a variable is, if the host can be given its bytes. An array of descriptors is none.
pub fn block_of(variable: &Variable, types: &Types) -> Option<Block> {
    let block = match variable.space {
        Space::Uniform => variable.binding.map(|(set, binding)| Block::Uniform { set, binding })?,
        Space::PushConstant => Block::PushConstants,
        _ => return None,
    };
    matches!(types[variable.ty], DataType::Struct(_)).then_some(block)
}

/// How far apart the columns of a matrix lie, and the lanes of a vector or a column.
#[derive(Clone, Copy)]
struct Strides {
    column: u32,
    lane: u32,
}

impl Strides {
    const PACKED: Self = Self { column: 0, lane: WORD_BYTES };

    fn of(member: &Member) -> Self {
        let Member { matrix_stride, qualifiers, .. } = *member;
        match qualifiers.contains(Qualifiers::ROW_MAJOR) && matrix_stride != 0 {
            true => Self { column: WORD_BYTES, lane: matrix_stride },
            false => Self { column: matrix_stride, lane: WORD_BYTES },
        }
    }

    fn offset(self, column: u8, lane: u8) -> Option<u32> {
        self.column.checked_mul(column.into())?.checked_add(self.lane.checked_mul(lane.into())?)
    }
}

/// What `path` leads to in a variable, and its name. `None` unless that is 32-bit numbers in a block.
pub fn read(terms: &mut Terms, types: &Types, variable: &Variable, path: &[Term]) -> Option<(Term, String)> {
    let block = block_of(variable, types)?;
    let block_name = variable.name.as_deref().unwrap_or_default();
    let (mut ty, mut name, mut strides) = (variable.ty, block_name.to_owned(), Strides::PACKED);
    let (mut offset, mut plus) = (0_u32, None);
    for &index in path {
        let constant = terms.graph[index].constant().map(|index| index.bits as u32);
        if constant.is_some_and(|index| types.part_count(ty).is_none_or(|count| index >= count)) {
            return None;
        }
        let stride = match &types[ty] {
            DataType::Struct(members) => {
                let member = &members[constant? as usize];
                let own = member.name.as_deref().map_or(format!("_m{}", constant?), str::to_owned);
                name = if name.is_empty() { own } else { format!("{name}.{own}") };
                (ty, offset, strides) = (member.ty, offset.checked_add(member.offset)?, Strides::of(member));
                continue;
            }
            DataType::Array { stride, .. } => (*stride)?,
            DataType::Number { ty, .. } if ty.is_matrix() => strides.column,
            _ => strides.lane,
        };
        let is_lane = matches!(types[ty], DataType::Number { ty, .. } if !ty.is_matrix());
        ty = types.part(ty, None)?;
        name += &match constant {
            Some(lane) if is_lane => format!(".{}", lane_letters(&[lane as u8], Type::MAX_LANES)),
            Some(index) => format!("[{index}]"),
            None => format!("[{}]", terms.leaf_names.get(&index).map_or("...", String::as_str)),
        };
        if let Some(index) = constant {
            offset = offset.checked_add(index.checked_mul(stride)?)?;
        } else {
            let stride = terms.integer(stride);
            let bytes = terms.apply(Op::Imul, [index, stride]);
            plus = Some(plus.map_or(bytes, |earlier| terms.apply(Op::Iadd, [earlier, bytes])));
        }
    }
    let ty = Some(types.numeric(ty)).filter(|ty| ty.bits == 32)?;
    let whole = if plus.is_some() { size(types, variable.ty)? } else { 0 };
    let mut lanes = Vec::new();
    for (column, lane) in (0..ty.columns).flat_map(|column| (0..ty.lanes).map(move |lane| (column, lane))) {
        let offset = offset.checked_add(strides.offset(column, lane)?)?;
        let end = whole.max(offset.checked_add(WORD_BYTES)?);
        let term = terms.leaf(ty.scalar(), Source::Read { block, offset, plus, end });
        terms.leaf_names.entry(term).or_insert_with(|| name.clone() + &lane_suffix(ty, lanes.len()));
        lanes.push(term);
    }
    terms.block_names.entry(block).or_insert_with(|| block_name.to_owned());
    Some((terms.gather(ty, &lanes), name))
}

/// How GLSL picks one of a type's scalars, counted column by column.
pub fn lane_suffix(ty: Type, scalar: usize) -> String {
    let (column, lane) = (scalar as u8 / ty.lanes, lane_letters(&[scalar as u8 % ty.lanes], Type::MAX_LANES));
    match ty {
        _ if ty.is_matrix() => format!("[{column}].{lane}"),
        _ if ty.is_scalar() => String::new(),
        _ => format!(".{lane}"),
    }
}

/// Where a block's last number ends, if that is fixed.
fn size(types: &Types, mut ty: TypeId) -> Option<u32> {
    let (mut start, mut strides) = (0_u32, Strides::PACKED);
    loop {
        let (last, offset) = match &types[ty] {
            DataType::Struct(members) => {
                let last = members.iter().max_by_key(|member| member.offset)?;
                strides = Strides::of(last);
                (last.ty, last.offset)
            }
            &DataType::Array { element, length: Length::Fixed(count), stride } => {
                (element, count.checked_sub(1)?.checked_mul(stride?)?)
            }
            DataType::Number { ty, .. } if ty.bits == 32 => {
                return start.checked_add(strides.offset(ty.columns - 1, ty.lanes - 1)?)?.checked_add(WORD_BYTES);
            }
            _ => return None,
        };
        (ty, start) = (last, start.checked_add(offset)?);
    }
}
