//! Seeded choices (SplitMix64). The product's generator is not used, so that a seed always names the same program.

pub struct Random(u64);

impl Random {
    pub fn new(keys: &[u64]) -> Self {
        Self(keys.iter().fold(0, |state, key| Self(state ^ key).bits()))
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Mostly small, so that comparisons go both ways and indices collide.
    pub fn number(&mut self) -> u32 {
        let (small, any) = (self.below(5) as u32, self.bits() as u32);
        self.pick(&[small, small, small, small, any & 0xff, any, any, small.wrapping_neg()])
    }
}
