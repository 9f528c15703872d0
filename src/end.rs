//! [`End`]: the front or the back of a list.

/// One end of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    /// Where index 0 is.
    #[doc(alias = "LEFT")]
    Front,
    /// Where index -1 is.
    #[doc(alias = "RIGHT")]
    Back,
}

impl End {
    #[inline]
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::Front => Self::Back,
            Self::Back => Self::Front,
        }
    }
}
