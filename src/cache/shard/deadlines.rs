//! Finding the entries whose time has come, with no record for each.
//!
//! A tournament tree has a leaf for each bucket of the table, with a time before which none of its
//! entries leaves. Removing or renewing an entry does not update the tree, so a leaf may be early.
//! It is corrected when it comes due.

use crate::cache::settings::NEVER;

/// Node 1 is the root, node `n` has the earlier time of `2n` and `2n + 1`, and the second half are
/// the leaves. It is empty until an entry has a deadline.
#[derive(Default)]
pub(in crate::cache) struct Deadlines(Box<[i64]>);

impl Deadlines {
    #[inline]
    pub(in crate::cache) fn earliest(&self) -> i64 {
        self.0.get(1).copied().unwrap_or(NEVER)
    }

    /// The bucket that has the earliest time. There must be one.
    pub(super) fn first_bucket(&self) -> usize {
        let (buckets, mut at) = (self.0.len() / 2, 1);
        while at < buckets {
            at = 2 * at + usize::from(self.0[2 * at] != self.0[at]);
        }
        at - buckets
    }

    /// Notes a deadline in one of so many buckets.
    #[inline]
    pub(super) fn add(&mut self, bucket: usize, buckets: usize, deadline: i64) {
        if deadline == NEVER {
            return;
        }
        if self.0.is_empty() {
            self.0 = vec![NEVER; 2 * buckets].into();
        }
        let mut at = buckets + bucket;
        while at > 0 && self.0[at] > deadline {
            self.0[at] = deadline;
            at /= 2;
        }
    }

    /// Sets a bucket's time.
    pub(super) fn correct(&mut self, bucket: usize, deadline: i64) {
        let mut at = self.0.len() / 2 + bucket;
        self.0[at] = deadline;
        while at > 1 {
            self.0[at / 2] = self.0[at].min(self.0[at ^ 1]);
            at /= 2;
        }
    }
}
