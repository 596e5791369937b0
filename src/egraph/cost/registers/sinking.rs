//! Finding the values that hold a register long before anything needs them.
//!
//! ```text
//! before:  t = x * 2;  ...a long stretch that also needs x...;  use(t, x)
//! after:               ...a long stretch that also needs x...;  t = x * 2;  use(t, x)
//! ```
//!
//! A value sinks to its first use unless that keeps more lanes of its operands alive than it has itself. It enters no
//! loop. Users go first, so a whole expression sinks one step after another.

use super::{Time, Timeline};
use crate::ir::{BlockId, Cfg, Function, Schedule, Value};
use crate::target::Model;

/// Each value that `may_move` and is better computed at its first use, with the block of that use.
pub(crate) fn sinkings(
    function: &Function,
    cfg: &Cfg,
    schedule: &Schedule,
    model: &Model,
    may_move: &dyn Fn(Value) -> bool,
) -> Vec<(Value, BlockId)> {
    let mut moves = Vec::new();
    Timeline::new(function, cfg, schedule, model).use_all(&mut |timeline, value, block, time| {
        let sunk = may_move(value).then(|| timeline.sunk(value, block)).flatten();
        moves.extend(sunk.map(|(block, _)| (value, block)));
        sunk.unwrap_or((block, time))
    });
    moves
}

impl Timeline<'_> {
    /// Where a value that is now in `block` should go.
    fn sunk(&self, value: Value, block: BlockId) -> Option<(BlockId, Time)> {
        let mut home = self.needed_in[usize::from(value)]?;
        while let Some(header) = self.cfg.loop_header(home).filter(|&header| !self.cfg.dominates(header, block)) {
            home = self.cfg.before_loop(header)?;
        }
        // It may not leave its loop either: a divergent loop's uniform values would no longer be uniform.
        if self.cfg.loop_header(home) != self.cfg.loop_header(block) || !self.cfg.dominates(block, home) {
            return None;
        }
        let made = self.lanes_made(value);
        let own = || made.iter().filter_map(|&at| self.lane(value, at)).map(|lane| &self.lanes[lane as usize]);
        let time = own().filter_map(|lane| Some(lane.used?[0])).fold(self.block_ends[home.index()], Time::min);
        let mut read = self.lanes_read(value, &made);
        read.sort_unstable();
        read.dedup();
        let operands = read.iter().map(|&lane| &self.lanes[lane as usize]);
        let prolonged = operands.filter(|lane| lane.used.is_none_or(|[_, last]| last < time));
        (prolonged.map(|lane| lane.size).sum::<f32>() <= own().map(|lane| lane.size).sum()).then_some((home, time))
    }
}
