//! Finding cheaper terms that compute the same as a site, by enumeration.
//!
//! before: `(a >> 4) << 4`
//! after:  `a & (-1 << 4)`
//!
//! The atoms are the site's variables, its own parts, and constants that follow from its constants. Every operation on
//! atoms is run on a few inputs, and of those with the same *fingerprint* of results only the cheapest is kept. One
//! more operation on top is then tried in every way, mostly on a single input. What fits all of the few inputs is run
//! on many.

use std::hash::BuildHasher;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::census::Site;
use super::formulas::{formulas, literal, units};
use super::price::{self, LEAST_SAVING, Source};
use super::samples::{Column, Samples, apply, is_ordinary, lane, stands_for};
use super::term::Term;
use crate::ir::{Op, Properties, Scalar, Type};
use crate::target::Model;

/// The inputs that make a fingerprint, and those on which a match is confirmed.
const FEW_ROWS: usize = 24;
const MANY_ROWS: usize = 192;
/// The most constants among the atoms, the simplest first.
const MAX_CONSTANTS: usize = 28;
/// The most terms that are tried on top, for one site.
const MAX_TRIES: usize = 400_000;
/// The most matches that are confirmed, for one site. Where a result is nearly always the same, very many match.
const MAX_CONFIRMATIONS: usize = 200;
/// The most results for one site. The cheapest may need a freedom that the site lacks.
const MAX_RESULTS: usize = 2;

/// Terms that are cheaper than a site's and agree with it on sample inputs, the cheapest first. Their constants are
/// still formulas.
pub fn cheaper_terms(site: &Site, model: &Model, seed: u64) -> Vec<Term> {
    let shared = site.shared_parts();
    let limit = price::of_term(&site.term, &shared, model) - LEAST_SAVING;
    let many = Samples::draw(&site.term, &site.ranges, &[], MANY_ROWS, seed);
    let Some(few) = telling_rows(&site.term, &many).filter(|_| limit >= 0.0) else { return Vec::new() };
    let mut search = Search {
        site,
        model,
        limit,
        target: few.run(&site.term),
        entries: Vec::new(),
        by_fingerprint: FxHashMap::default(),
        results: Vec::new(),
        confirmations: 0,
        ops: operations(&site.term, model),
        shared,
        few,
        many,
    };
    search.add_atoms();
    let atoms = search.entries.len();
    search.add_operations_on_atoms();
    search.try_entries();
    search.try_selects();
    search.try_inverses();
    search.try_operations_on(atoms);
    search.results.into_iter().map(|(_, term)| term).collect()
}

/// A few rows in which the term is ordinary, and that take each way through its comparisons and clamps.
fn telling_rows(term: &Term, many: &Samples) -> Option<Samples> {
    let mut ways = vec![0u32; many.rows];
    for part in term.parts().filter(|part| part.ty().is_bool() || !part.operands().is_empty()) {
        let (own, first) = (many.run(part), part.operands().first().map(|operand| many.run(operand)));
        for (row, way) in ways.iter_mut().enumerate() {
            let value = own[row * many.lanes];
            let is_passed = first.as_ref().is_some_and(|first| first[row * many.lanes] == value);
            *way = *way << 1
                | u32::from(if part.ty().is_bool() { value.is_some_and(|it| it.bits == 1) } else { is_passed });
        }
    }
    let (results, mut seen) = (many.run(term), FxHashMap::<u32, usize>::default());
    let ordinary = results.chunks(many.lanes).enumerate().filter(|(_, lanes)| lanes.iter().all(|&it| is_ordinary(it)));
    // Each row is numbered among those of its way, so that all ways take turns.
    let turn = |(row, _): (usize, _)| (*seen.entry(ways[row]).and_modify(|turn| *turn += 1).or_default(), row);
    let mut rows: Vec<(usize, usize)> = ordinary.map(turn).collect();
    rows.sort_unstable();
    // The rare ways come last, since a zero or a bound tells few terms apart.
    let rows: Vec<usize> = rows.get(..FEW_ROWS)?.iter().rev().map(|&(_, row)| row).collect();
    Some(many.selecting(&rows))
}

/// The operations of one or two operands that are tried: the term's own, the common ones, and those that its types and
/// its choices suggest.
fn operations(term: &Term, model: &Model) -> Vec<Op> {
    use Op::{Fadd, Fdot, Feq, Fge, Flt, Fmax, Fmin, Fmul, Fneu, Iadd, Iand, Ieq, Ige, Ilt, Imax, Imin, Imul, Ine};
    use Op::{Ior, Ishl, Ishr, Ixor, Uge, Ult, Umax, Umin, Ushr};
    let (compares, extremes) =
        ([Flt, Fge, Feq, Fneu, Ieq, Ine, Ilt, Ige, Ult, Uge], [Fmin, Fmax, Imin, Imax, Umin, Umax]);
    let has_booleans = term.parts().any(|part| part.ty().is_bool());
    let chooses =
        has_booleans || term.ops().any(|op| extremes.contains(&op) || op == Op::Fsat || op.divides_integers());
    let has_type = |ty: Type| term.parts().any(|part| part.ty().scalar() == ty);
    let is_useful_alone = |op: &Op| {
        let results = term.parts().filter_map(|part| op.result_type(&[part.ty().scalar()]));
        op.is_lanewise() && !op.has(Properties::GUARDED) && *op != Op::Bitcast && { results }.any(has_type)
    };
    let all = term.ops().chain([Fadd, Fmul, Iadd, Imul, Iand, Ior, Ixor, Ishl, Ushr, Ishr]);
    let all = all.chain(compares.into_iter().filter(|_| has_booleans)).chain(extremes.into_iter().filter(|_| chooses));
    let all: IndexSet<Op> = all.chain(Op::ALL.iter().copied().filter(is_useful_alone)).collect();
    let is_tried = |&op: &Op| op == Fdot || (model.has(op) && !op.is_compound() && op.signature().operands.len() <= 2);
    all.into_iter().filter(is_tried).collect()
}

/// A term that the search can build on.
struct Entry {
    recipe: Recipe,
    source: Source,
    price: f64,
    column: Column,
}

enum Recipe {
    Atom(Term),
    /// Over earlier entries.
    Op(Op, SmallVec<[usize; 2]>),
}

struct Search<'a> {
    site: &'a Site,
    model: &'a Model,
    shared: Vec<&'a Term>,
    ops: Vec<Op>,
    few: Samples,
    many: Samples,
    target: Column,
    /// No result may cost more.
    limit: f64,
    entries: Vec<Entry>,
    by_fingerprint: FxHashMap<u64, usize>,
    results: Vec<(f64, Term)>,
    confirmations: usize,
}

/// Floats that differ by rounding have the same, but for rare luck.
fn fingerprint(ty: Type, column: &Column) -> u64 {
    let coarse =
        |value: Scalar| if value.ty.is_float() { (value.float() as f32 + 0.0).to_bits().into() } else { value.bits };
    FxBuildHasher.hash_one((ty, column.iter().map(|value| value.map(coarse)).collect::<Vec<Option<u64>>>()))
}

impl Search<'_> {
    fn add_atoms(&mut self) {
        let term = &self.site.term;
        let parts: IndexSet<&Term> = term.parts().skip(1).filter(|part| part.variable_count() > 0).collect();
        let negated = parts.iter().filter(|part| !part.ty().is_bool()).map(|&part| {
            Term::Op(if part.ty().is_float() { Op::Fneg } else { Op::Ineg }, part.ty(), vec![part.clone()])
        });
        let own: Vec<_> = term.constants().map(literal).collect();
        let types: IndexSet<Type> = term.parts().map(|part| part.ty().scalar()).collect();
        let plain = types.into_iter().flat_map(|ty| [literal(Scalar::new(ty, 0))].into_iter().chain(units(ty)));
        let mut constants = IndexMap::new();
        for (formula, value) in own.iter().cloned().chain(plain).chain(formulas(&own, &own, term, 1)) {
            constants.entry((formula.ty(), value)).or_insert(formula);
        }
        let constants = constants.into_iter().filter(|((_, value), _)| is_ordinary(Some(*value))).take(MAX_CONSTANTS);
        let mut atoms: Vec<(f64, Term)> = constants.map(|(_, formula)| (0.0, formula)).collect();
        let varying = parts.iter().copied().cloned().chain(negated);
        atoms.extend(varying.map(|atom| (price::of_term(&atom, &self.shared, self.model), atom)));
        atoms.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (price, atom) in atoms {
            let mut source = Source::of(&atom, &self.shared);
            source.producer = if atom.variable_count() == 0 { Some(Op::Const) } else { source.producer };
            self.keep(Entry { column: self.few.run(&atom), recipe: Recipe::Atom(atom), source, price });
        }
    }

    /// Booleans are all kept, since a few rows cannot tell them apart.
    fn keep(&mut self, entry: Entry) {
        let index = self.entries.len();
        let known = self.by_fingerprint.entry(fingerprint(entry.source.ty, &entry.column)).or_insert(index);
        let is_cheaper = *known == index || entry.price < self.entries[*known].price;
        if is_cheaper {
            *known = index;
        }
        let varies = entry.column.iter().any(|&value| value != entry.column[0]);
        if entry.price <= self.limit && (is_cheaper || (entry.source.ty.is_bool() && varies)) {
            self.entries.push(entry);
        } else if *known == index {
            self.by_fingerprint.remove(&fingerprint(entry.source.ty, &entry.column));
        }
    }

    fn is_constant(&self, entry: usize) -> bool {
        self.entries[entry].source.producer == Some(Op::Const)
    }

    /// The type and the price of an operation on entries, if it is well typed and cheap enough.
    fn quote(&self, op: Op, args: &[usize]) -> Option<(Type, f64)> {
        let sources: SmallVec<[Source; 3]> = args.iter().map(|&arg| self.entries[arg].source).collect();
        let ty = op.result_type(&sources.iter().map(|source| source.ty).collect::<SmallVec<[_; 3]>>())?;
        let operands = args.iter().enumerate().filter(|&(place, arg)| !args[..place].contains(arg));
        let price = operands.map(|(_, &arg)| self.entries[arg].price).sum::<f64>()
            + price::of_operation(op, &sources, self.model);
        (price <= self.limit && (op != Op::Fdot || !sources[0].ty.is_scalar())).then_some((ty, price))
    }

    fn run(&self, op: Op, ty: Type, args: &[usize]) -> Column {
        apply(op, ty, &args.iter().map(|&arg| &self.entries[arg].column).collect::<SmallVec<[_; 3]>>(), self.few.lanes)
    }

    fn add_operations_on_atoms(&mut self) {
        let atoms = 0..self.entries.len();
        let pairs = || atoms.clone().flat_map(|a| atoms.clone().map(move |b| (a, b)));
        let mut recipes: Vec<(Op, SmallVec<[usize; 2]>)> = Vec::new();
        for &op in &self.ops {
            match op.signature().operands.len() {
                1 => recipes.extend(atoms.clone().map(|a| (op, [a][..].into()))),
                _ => recipes.extend(
                    pairs()
                        .filter(|(a, b)| a >= b || !op.has(Properties::COMMUTATIVE))
                        .map(|(a, b)| (op, [a, b].into())),
                ),
            }
        }
        let conditions =
            atoms.clone().filter(|&atom| self.entries[atom].source.ty.is_bool() && !self.is_constant(atom));
        recipes.extend(
            conditions
                .flat_map(|c| pairs().filter(|(a, b)| a != b).map(move |(a, b)| (Op::Bcsel, [c, a, b][..].into()))),
        );
        for (op, args) in recipes {
            let Some((ty, price)) = self.quote(op, &args).filter(|_| !args.iter().all(|&arg| self.is_constant(arg)))
            else {
                continue;
            };
            let (source, column) = (Source { ty, producer: Some(op) }, self.run(op, ty, &args));
            self.keep(Entry { recipe: Recipe::Op(op, args), source, price, column });
        }
    }

    fn term(&self, entry: usize) -> Term {
        match &self.entries[entry].recipe {
            Recipe::Atom(term) => term.clone(),
            Recipe::Op(op, args) => self.term_of(*op, self.entries[entry].source.ty, args),
        }
    }

    fn term_of(&self, op: Op, ty: Type, args: &[usize]) -> Term {
        Term::Op(op, ty, args.iter().map(|&arg| self.term(arg)).collect())
    }

    fn fits(&self, column: &Column) -> bool {
        column.iter().zip(&self.target).all(|(&found, &wanted)| stands_for(found, wanted))
    }

    /// Takes a term that fits the few rows, if it also fits the many.
    fn confirm(&mut self, term: Term) {
        let price = price::of_term(&super::formulas::folded(&term), &self.shared, self.model);
        if price > self.limit || self.confirmations == MAX_CONFIRMATIONS || self.results.iter().any(|it| it.1 == term) {
            return;
        }
        self.confirmations += 1;
        if self.many.agree(&self.site.term, &term) {
            self.results.insert(self.results.partition_point(|(other, _)| *other <= price), (price, term));
            self.results.truncate(MAX_RESULTS);
            // A dearer form of the same is this one with something needless around it.
            self.limit = self.results[0].0 + LEAST_SAVING / 100.0;
        }
    }

    fn try_operation(&mut self, op: Op, args: &[usize]) {
        if let Some((ty, _)) = self.quote(op, args).filter(|&(ty, _)| ty == self.site.term.ty())
            && self.fits(&self.run(op, ty, args))
        {
            self.confirm(self.term_of(op, ty, args));
        }
    }

    fn of_type(&self, ty: Type) -> Vec<usize> {
        (0..self.entries.len()).filter(|&entry| self.entries[entry].source.ty == ty).collect()
    }

    fn try_entries(&mut self) {
        let mut fitting = self.of_type(self.site.term.ty());
        fitting.retain(|&entry| self.fits(&self.entries[entry].column));
        fitting.sort_by(|&a, &b| self.entries[a].price.total_cmp(&self.entries[b].price));
        fitting.into_iter().for_each(|entry| self.confirm(self.term(entry)));
    }

    /// A select fits if each arm fits in the rows in which it is taken.
    fn try_selects(&mut self) {
        let rows_where =
            |holds: &dyn Fn(usize) -> bool| (0..self.target.len()).map(|at| u128::from(holds(at)) << at).sum();
        let fitting =
            |entry: usize| (entry, rows_where(&|at| stands_for(self.entries[entry].column[at], self.target[at])));
        let mut arms: Vec<(usize, u128)> =
            self.of_type(self.site.term.ty()).into_iter().map(fitting).filter(|arm| arm.1 != 0).collect();
        arms.sort_by(|a, b| self.entries[a.0].price.total_cmp(&self.entries[b.0].price));
        let (all, arm) = (rows_where(&|_| true), |rows: u128| arms.iter().find(|arm| rows != 0 && rows & !arm.1 == 0));
        let select = |condition: usize| {
            let taken = rows_where(&|at| self.entries[condition].column[at].is_some_and(|truth| truth.bits == 1));
            Some([condition, arm(taken)?.0, arm(all & !taken)?.0])
        };
        let selects: Vec<[usize; 3]> = self.of_type(Type::BOOL).into_iter().filter_map(select).collect();
        selects.iter().for_each(|args| self.try_operation(Op::Bcsel, args));
    }

    /// One operand of a sum or a product says what the other must be, which is then looked up by its fingerprint.
    fn try_inverses(&mut self) {
        let ty = self.site.term.ty();
        let inverses = if ty.is_float() {
            [(Op::Fadd, Op::Fsub), (Op::Fmul, Op::Fdiv)]
        } else {
            [(Op::Iadd, Op::Isub), (Op::Ixor, Op::Ixor)]
        };
        for (entry, (op, inverse)) in self.of_type(ty).into_iter().flat_map(|entry| inverses.map(|pair| (entry, pair)))
        {
            if !ty.is_bool() && self.quote(op, &[entry, entry]).is_some() {
                let wanted = apply(inverse, ty, &[&self.target, &self.entries[entry].column], self.few.lanes);
                if let Some(&other) = self.by_fingerprint.get(&fingerprint(ty, &wanted)) {
                    self.try_operation(op, &[entry, other]);
                }
            }
        }
    }

    /// Each operation on an entry, or on an entry and one of the first `atoms`.
    fn try_operations_on(&mut self, atoms: usize) {
        let (ty, mut tries) = (self.site.term.ty(), 0);
        let mut inner: Vec<usize> = (atoms..self.entries.len()).collect();
        inner.sort_by(|&a, &b| self.entries[a].price.total_cmp(&self.entries[b].price));
        let (unary, binary): (Vec<Op>, Vec<Op>) = self.ops.iter().partition(|op| op.signature().operands.len() == 1);
        // For each type of entry, the operations and atoms that give the site's type, with the place of the entry.
        let mut partners: FxHashMap<Type, Vec<(Op, usize, bool)>> = FxHashMap::default();
        for entry in inner {
            let Entry { source, price, ref column, .. } = self.entries[entry];
            let (Some(first), true) = (column[0], tries < MAX_TRIES) else { continue };
            let partners = partners.entry(source.ty).or_insert_with(|| self.partners(&binary, source.ty, atoms));
            let is_promising = |&&(op, atom, is_first): &&(Op, usize, bool)| {
                let other = self.entries[atom].column[0].filter(|_| price + self.entries[atom].price <= self.limit);
                let found = other.map(|other| if is_first { [first, other] } else { [other, first] });
                op == Op::Fdot || found.is_some_and(|args| stands_for(lane(op, ty, &args), self.target[0]))
            };
            // Unless an addition takes in a product, the operation on top costs a whole instruction.
            let has_room = price + LEAST_SAVING <= self.limit || source.producer == Some(Op::Fmul);
            let promising: Vec<_> = partners.iter().filter(|_| has_room).filter(is_promising).copied().collect();
            tries += if has_room { partners.len() + promising.len() } else { 0 };
            for (op, atom, is_first) in promising {
                let args = if is_first { [entry, atom] } else { [atom, entry] };
                if op == Op::Fdot || self.fits_row_by_row(op, &args) {
                    self.try_operation(op, &args);
                }
            }
            for &op in &unary {
                if op.result_type(&[source.ty]) == Some(ty) && self.fits_row_by_row(op, &[entry]) {
                    self.try_operation(op, &[entry]);
                }
            }
        }
    }

    fn partners(&self, ops: &[Op], inner: Type, atoms: usize) -> Vec<(Op, usize, bool)> {
        let all = ops.iter().flat_map(|&op| (0..atoms).flat_map(move |atom| [(op, atom, true), (op, atom, false)]));
        let gives_type = |&(op, atom, is_first): &(Op, usize, bool)| {
            let other = self.entries[atom].source.ty;
            let types = if is_first { [inner, other] } else { [other, inner] };
            (is_first || !op.has(Properties::COMMUTATIVE)) && op.result_type(&types) == Some(self.site.term.ty())
        };
        all.filter(gives_type).collect()
    }

    /// Like [`fits`](Self::fits), but it ends at the first row that does not.
    fn fits_row_by_row(&self, op: Op, args: &[usize]) -> bool {
        self.target.iter().enumerate().all(|(at, &wanted)| {
            let values = self.entries[args[0]].column[at].zip(self.entries[args[args.len() - 1]].column[at]);
            stands_for(values.and_then(|(a, b)| lane(op, self.site.term.ty(), &[a, b][..args.len()])), wanted)
        })
    }
}
