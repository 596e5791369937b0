//! What a rewrite may assume about a float operation.

bitflags::bitflags! {
    /// Ways in which a rewritten float result may differ from the original.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Freedoms: u8 {
        /// The sign of a zero does not matter.
        const NSZ = 1;
        /// No operand or result is NaN.
        const NNAN = 1 << 1;
        /// No operand or result is infinite.
        const NINF = 1 << 2;
        /// A multiply and an add may be fused or split.
        const CONTRACT = 1 << 3;
        /// Any identity of the real numbers may be used.
        const REASSOC = 1 << 4;
    }
}

impl Freedoms {
    /// The freedoms about signed zeros, infinities and NaN, which `SignedZeroInfNanPreserve` takes away.
    pub const SPECIAL_VALUES: Self = Self::NSZ.union(Self::NNAN).union(Self::NINF);
}

/// The float mode of one operation. It is part of a node's identity, and a rule matches only nodes of one
/// mode, so a loose form never stands in for a strict one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mode {
    /// What the source allows. Writers spell this out again.
    pub granted: Freedoms,
    /// The part of `granted` that is also safe to use here.
    pub usable: Freedoms,
    /// Whether the source asked for `RelaxedPrecision`.
    pub relaxed: bool,
}

impl Mode {
    /// Vulkan's default, and the mode of every operation that has none of its own.
    pub const FREE: Self = Self::granting(Freedoms::all());

    /// Full precision, with these freedoms.
    pub const fn granting(freedoms: Freedoms) -> Self {
        Self { granted: freedoms, usable: freedoms, relaxed: false }
    }

    /// The same mode, with these freedoms left unused.
    pub fn withholding(self, freedoms: Freedoms) -> Self {
        Self { usable: self.usable - freedoms, ..self }
    }

    /// The same mode, with these freedoms taken from the driver too.
    pub fn revoking(self, freedoms: Freedoms) -> Self {
        Self { granted: self.granted - freedoms, ..self.withholding(freedoms) }
    }

    /// Whether it is the mode that `SignedZeroInfNanPreserve` leaves. Vulkan holds a driver to that in a plain add or
    /// multiply, and not in a mix, a dot product, a multiply-add or a matrix product.
    pub fn preserves_special_values(self) -> bool {
        self.granted == !Freedoms::SPECIAL_VALUES
    }
}
