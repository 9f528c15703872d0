//! [`NewDeadline`]: what a write does to a deadline.

/// What a write does to the deadline of its key or field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NewDeadline {
    Keep,
    Never,
    /// In Unix milliseconds.
    At(i64),
}

impl NewDeadline {
    /// The deadline that takes the place of `old_ms`.
    #[inline]
    pub(crate) fn applied_to(self, old_ms: Option<i64>) -> Option<i64> {
        match self {
            Self::Keep => old_ms,
            Self::Never => None,
            Self::At(deadline_ms) => Some(deadline_ms),
        }
    }
}

impl From<Option<i64>> for NewDeadline {
    fn from(deadline_ms: Option<i64>) -> Self {
        deadline_ms.map_or(Self::Never, Self::At)
    }
}
