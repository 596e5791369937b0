//! The cost of all packs together, kept up to date as they change.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::flow::{Flow, Id};
use super::packs::{Members, Packs};
use super::prices::{Charge, Form, Prices};

pub(super) struct Ledger<'a> {
    flow: &'a Flow,
    prices: Prices<'a>,
    pub total: i64,
    /// How many operands want each form.
    forms: FxHashMap<Form, i64>,
    /// How many operands read each pack into each form; `None` where they read it in place.
    reads: FxHashMap<(Id, Option<Form>), i64>,
    /// For each pack, in how many different ways it is read, and how many of them are moves.
    readers: Vec<(i64, i64)>,
}

impl<'a> Ledger<'a> {
    pub fn new(flow: &'a Flow, prices: Prices<'a>, packs: &Packs<'_>) -> Self {
        let (forms, reads) = Default::default();
        let mut ledger = Self { flow, prices, total: 0, forms, reads, readers: vec![(0, 0); flow.items.len()] };
        flow.ids().filter(|&id| packs.of(id) == id).for_each(|pack| ledger.book(packs, pack, 1));
        ledger
    }

    /// Makes packs of `groups`, which together hold all members of some present packs.
    pub fn regroup(&mut self, packs: &mut Packs<'_>, groups: &[Members]) {
        let mut touched: SmallVec<[Id; 16]> = SmallVec::new();
        for member in groups.iter().flatten() {
            touched.push(member.id);
            touched.extend_from_slice(&self.flow[member.id].users);
        }
        self.book_all(packs, &touched, -1);
        groups.iter().for_each(|members| packs.group(members));
        self.book_all(packs, &touched, 1);
    }

    fn book_all(&mut self, packs: &Packs<'_>, items: &[Id], sign: i64) {
        let mut touched: SmallVec<[Id; 16]> = items.iter().map(|&id| packs.of(id)).collect();
        touched.sort_unstable();
        touched.dedup();
        touched.into_iter().for_each(|pack| self.book(packs, pack, sign));
    }

    /// Adds a pack's charges, or with `sign` -1 takes them back.
    fn book(&mut self, packs: &Packs<'_>, pack: Id, sign: i64) {
        for charge in self.prices.charges(self.flow, packs, pack) {
            match charge {
                Charge::Own(price) => self.total += sign * price,
                Charge::Shared(form, price) => self.total += count(&mut self.forms, form, sign) * price,
                Charge::Read(source) => self.read(source, None, sign),
                Charge::Move(source, form) => self.read(source, Some(form), sign),
            }
        }
    }

    fn read(&mut self, source: Id, form: Option<Form>, sign: i64) {
        let change = count(&mut self.reads, (source, form), sign);
        let absorbs = self.prices.writes_anywhere(self.flow, source);
        let paid_moves = |(ways, moves): (i64, i64)| if absorbs && ways == 1 { 0 } else { moves };
        let old = self.readers[source as usize];
        let new = (old.0 + change, old.1 + change * i64::from(form.is_some()));
        self.readers[source as usize] = new;
        self.total += (paid_moves(new) - paid_moves(old)) * self.prices.moving();
    }
}

/// Counts one more or one less of `key`. Returns 1 for the first, -1 for the last, and 0 otherwise.
fn count<K: Hash + Eq>(counts: &mut FxHashMap<K, i64>, key: K, sign: i64) -> i64 {
    let count = counts.entry(key).or_default();
    *count += sign;
    i64::from(*count > 0) - i64::from(*count - sign > 0)
}
