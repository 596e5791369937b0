//! The preshader's block: which term lies where, and the shader's loads of them.

use rustc_hash::FxHashMap;

use super::host::WORD_BYTES;
use super::terms::{Term, Terms};
use crate::ir::{
    Action, BlockId, Builder, DataType, Editor, Function, Global, Inst, InstKind, LineId, Member, Mode, Op, Point,
    Qualifiers, Scalar, Space, Type, Value, Variable, VariableId,
};

const LANES: usize = Type::MAX_LANES as usize;

/// The size of a member. Each is a `vec4` or a `uvec4`, which every layout rule and every back end takes.
pub const ROW_BYTES: u32 = WORD_BYTES * LANES as u32;

/// One member of the block.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Row {
    is_float: bool,
    /// Scalars. A condition lies there as 0 or 1.
    lanes: Vec<Term>,
}

/// The block so far.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The shader's variable for it, once there is a load.
    pub variable: Option<VariableId>,
    rows: Vec<Row>,
    /// The row that has each group of terms.
    places: FxHashMap<Vec<Term>, usize>,
}

impl Layout {
    pub fn bytes(&self) -> u32 {
        self.rows.len() as u32 * ROW_BYTES
    }

    /// Adds all groups of scalars, each within one row, unless the block would then pass `limit` bytes.
    pub fn add(&mut self, groups: &[Vec<Term>], terms: &Terms, limit: u32) -> bool {
        let (rows, mut added) = (self.rows.len(), Vec::new());
        for group in groups {
            if self.places.contains_key(group) {
                continue;
            }
            let is_float = terms.ty(group[0]).is_float();
            let has_room = |row: &Row| row.is_float == is_float && row.lanes.len() + group.len() <= LANES;
            let row = self.rows.iter().rposition(has_room).unwrap_or_else(|| {
                self.rows.push(Row { is_float, lanes: Vec::new() });
                self.rows.len() - 1
            });
            self.rows[row].lanes.extend(group);
            self.places.insert(group.clone(), row);
            added.push((group, row));
        }
        let fits = self.bytes() <= limit;
        if !fits {
            for (group, row) in added {
                let lanes = &mut self.rows[row].lanes;
                lanes.truncate(lanes.len() - group.len());
                self.places.remove(group);
            }
            self.rows.truncate(rows);
        }
        fits
    }

    /// Takes over the rows of another layout as they are, so that each term keeps its lane and its neighbours.
    pub fn append(&mut self, other: Self) {
        let adopt = |row: Row| {
            self.rows.iter().position(|own| *own == row).unwrap_or_else(|| {
                self.rows.push(row);
                self.rows.len() - 1
            })
        };
        let rows: Vec<usize> = other.rows.into_iter().map(adopt).collect();
        self.places.extend(other.places.into_iter().map(|(group, row)| (group, rows[row])));
    }

    /// What a load from the block gives.
    pub fn read(&self, terms: &mut Terms, path: &[Term]) -> Option<Term> {
        let &[row] = path else { return None };
        let row = self.rows.get(terms.graph[row].constant()?.bits as usize)?;
        let stored = |term: Term| if terms.ty(term).is_bool() { terms.apply(Op::B2i32, [term]) } else { term };
        let lanes: Vec<Term> = row.lanes.iter().copied().cycle().take(LANES).map(stored).collect();
        Some(terms.vec(&lanes))
    }

    /// The offset and the term of each scalar in the rows that these functions still load.
    pub fn values(&self, functions: &[Function]) -> Vec<(u32, Term)> {
        let mut is_loaded = vec![false; self.rows.len()];
        for function in functions {
            let is_ours =
                |root: Value| function.leaf(root).and_then(|leaf| leaf.global) == self.variable.map(Global::Variable);
            let addresses = function.insts().filter_map(Inst::address).filter(|_| self.variable.is_some());
            for address in addresses.filter(|address| is_ours(address[0])) {
                match address.get(1).and_then(|&row| function.constant_index(row)) {
                    Some(row) => is_loaded[row as usize] = true,
                    None => is_loaded.fill(true),
                }
            }
        }
        let rows = self.rows.iter().zip(0..).filter(|&(_, row)| is_loaded[row as usize]);
        let offsets = |row: u32| (row * ROW_BYTES..).step_by(WORD_BYTES as usize);
        rows.flat_map(|(Row { lanes, .. }, row)| offsets(row).zip(lanes.iter().copied())).collect()
    }

    /// Declares the block as it now is, and starts to load from it.
    pub fn loader<'a>(&'a mut self, editor: &mut Editor<'_>, binding: (u32, u32)) -> Loader<'a> {
        let types = &mut editor.globals.types;
        let member = |(row, index): (&Row, u32)| Member {
            ty: types.number(row.ty(), false),
            name: Some(format!("row{index}").into()),
            qualifiers: Qualifiers::LAID_OUT,
            offset: index * ROW_BYTES,
            matrix_stride: 0,
        };
        let members = self.rows.iter().zip(0..).map(member).collect();
        let ty = types.add(DataType::Struct(members), 0);
        let declared =
            Variable { name: Some("preshader".into()), binding: Some(binding), ..Variable::new(Space::Uniform, ty) };
        let variable = *self.variable.get_or_insert_with(|| editor.globals.add_variable(declared));
        editor.globals.variables[variable.0 as usize].ty = ty;
        let (address, function) = (editor.variable(variable), &editor.function);
        let loads =
            function[BlockId(0)].insts.iter().take_while(|inst| inst.address().is_some_and(|it| it[0] == address));
        let row = |load: &Inst| Some((function.constant_index(*load.args.get(1)?)? as usize, load.result?));
        Loader { layout: self, address, rows: loads.filter_map(row).collect(), code: Vec::new() }
    }
}

impl Row {
    fn ty(&self) -> Type {
        if self.is_float { Type::F32 } else { Type::I32 }.with_lanes(Type::MAX_LANES)
    }
}

/// One function's loads from the block.
pub struct Loader<'a> {
    layout: &'a Layout,
    address: Value,
    rows: FxHashMap<usize, Value>,
    code: Vec<Inst>,
}

impl Loader<'_> {
    /// The scalars of groups that were added to the layout, as values of the function.
    pub fn load(&mut self, editor: &mut Editor<'_>, groups: &[Vec<Term>], terms: &Terms) -> Vec<Value> {
        let mut scalars = Vec::new();
        for group in groups {
            let row = self.layout.places[group];
            let loaded = self.row(editor, row);
            let first = self.layout.rows[row].lanes.windows(group.len()).position(|lanes| lanes == group);
            let graph = &mut editor.function.graph;
            for (&term, lane) in group.iter().zip(first.expect("a group lies in its row") as u8..) {
                let (word, zero) = (graph.lane(loaded, lane), graph.constant(Scalar::new(Type::I32, 0)));
                scalars.push(if terms.ty(term).is_bool() {
                    graph.op(Op::Ine, &[word, zero], Mode::FREE)
                } else {
                    word
                });
            }
        }
        scalars
    }

    fn row(&mut self, editor: &mut Editor<'_>, row: usize) -> Value {
        *self.rows.entry(row).or_insert_with(|| {
            let ty = editor.globals.types.number(self.layout.rows[row].ty(), false);
            let (address, loaded) = (vec![self.address, editor.index(row as u32)], editor.leaf(ty));
            let load = Inst::new(Action::Load, address, Some(loaded), LineId::default());
            self.code.push(Inst { kind: InstKind::LoadUniform, ..load });
            editor.function.leaf_mut(loaded).into_iter().for_each(|leaf| leaf.uniform = true);
            loaded
        })
    }

    /// Puts the loads at the start of the function. A driver moves each to where it is needed.
    pub fn finish(mut self, editor: &mut Editor<'_>) {
        let insts = &mut editor.function[BlockId(0)].insts;
        let earlier = insts.iter().take_while(|inst| inst.address().is_some_and(|it| it[0] == self.address)).count();
        self.code.push(Editor::marker(Point { block: BlockId(0), slot: earlier as u32 }));
        insts.splice(earlier..earlier, self.code);
    }
}
