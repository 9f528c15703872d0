//! [`Account`]: one shard's part in keeping the bounds.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use super::budget::Budget;
use super::limits::Eviction;
use super::tickets::{Candidate, Ticket, Ticketed};
use crate::encoding::table::Position;
use crate::engine::policy::{Entries, Policy, Verdict};
use crate::keyspace::database::{Database, Usage, marks};

/// What a smaller shard looks at is likely to be in the processor's cache already.
const PREFETCH_FROM_KEYS: usize = 1500;

/// Where a call stands in having its writes let in.
///
/// A call on several keys is let in once, as a whole. It must not be refused halfway, because its
/// own first write, or another thread's, has taken the room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::keyspace) enum Admission {
    EachWrite,
    /// The first write will decide for all.
    Pending,
    Granted,
    /// What a caller took and never received is going back. To refuse it would be to lose it.
    PutBack,
}

/// What a shard holds, as far as its bounds care.
#[derive(Clone, Copy, Default)]
pub(in crate::keyspace) struct Tally {
    /// The bytes are 0 unless they are bounded.
    usage: Usage,
    /// Zero unless only these may be evicted.
    expiring: Usage,
    /// How many of the keys may be evicted.
    pub(in crate::keyspace) candidates: usize,
}

/// A store with no bounds has no accounts. The methods take the shard's databases.
pub(in crate::keyspace) struct Account {
    budget: Arc<Budget>,
    /// What the budget has been told that this shard uses.
    reported: Usage,
    reported_expiring: Usage,
    /// Of the call that has a key of this shard open.
    pub(in crate::keyspace) admission: Admission,
    /// That call is not to be refused for its bytes.
    pub(in crate::keyspace) waives_memory: bool,
    /// What the shard takes besides its databases and the policy.
    pub(in crate::keyspace) other_bytes: usize,
    policy: Policy<Ticket>,
    last_serial: u8,
    /// The bytes let in since the last check of resident memory.
    written: usize,
}

impl Account {
    pub(in crate::keyspace) fn new(budget: Arc<Budget>) -> Box<Self> {
        Box::new(Self {
            budget,
            reported: Usage::default(),
            reported_expiring: Usage::default(),
            admission: Admission::EachWrite,
            waives_memory: false,
            policy: Policy::default(),
            last_serial: 0,
            other_bytes: 0,
            written: 0,
        })
    }

    /// Moves to another budget that evicts the same keys, with all that the policy has learnt.
    pub(in crate::keyspace) fn move_to(&mut self, budget: Arc<Budget>) {
        debug_assert_eq!(budget.eviction, self.budget.eviction);
        (self.budget, self.reported, self.reported_expiring) =
            (budget, Usage::default(), Usage::default());
    }

    #[inline]
    pub(in crate::keyspace) fn budget(&self) -> &Arc<Budget> {
        &self.budget
    }

    /// What the policy takes.
    #[inline]
    pub(in crate::keyspace) fn bytes(&self) -> usize {
        self.policy.bytes()
    }

    #[inline]
    pub(in crate::keyspace) fn tally(&self, databases: &[Database]) -> Tally {
        let ([database], true) = (databases, self.budget.counts_only_keys()) else {
            return self.tally_all(databases);
        };
        let keys = database.table().len();
        Tally { usage: Usage { keys, bytes: 0 }, expiring: Usage::default(), candidates: keys }
    }

    #[inline(never)]
    fn tally_all(&self, databases: &[Database]) -> Tally {
        let mut tally = Tally::default();
        let counts_bytes = self.budget.bounds_memory();
        for database in databases {
            tally.usage.keys += database.table().len();
            if counts_bytes {
                tally.usage.bytes += database.usage().bytes;
            }
        }
        if counts_bytes {
            tally.usage.bytes += self.bytes() + self.other_bytes;
        }
        match self.budget.eviction {
            Eviction::AnyKey => tally.candidates = tally.usage.keys,
            Eviction::WithDeadline => {
                tally.expiring =
                    databases.iter().fold(Usage::default(), |sum, db| sum + db.expiring());
                tally.candidates = tally.expiring.keys;
            }
            Eviction::Never => {}
        }
        tally
    }

    /// Drops up to `steps` stale tickets of each queue if there are many, and tells the budget what
    /// the shard uses.
    #[inline]
    pub(in crate::keyspace) fn report(
        &mut self,
        databases: &mut [Database],
        mut tally: Tally,
        steps: usize,
    ) {
        if self.policy.has_many_stale(tally.candidates) {
            tally = self.drop_stale(databases, tally, steps);
        }
        let Self { budget, reported, reported_expiring, .. } = self;
        let mut usage = tally.usage;
        if reported.bytes.wrapping_sub(usage.bytes) <= budget.credit && !budget.exceeds_memory() {
            usage.bytes = reported.bytes;
        } else {
            // Credit is taken, and kept, only where there is room for it.
            let room = budget.limit.less(budget.used.get().less(*reported) + usage).bytes;
            usage.bytes += room.min(budget.credit / 2);
        }
        budget.used.update(mem::replace(reported, usage), usage);
        if *reported_expiring != tally.expiring {
            budget.expiring.update(mem::replace(reported_expiring, tally.expiring), tally.expiring);
        }
    }

    #[cold]
    fn drop_stale(&mut self, databases: &mut [Database], tally: Tally, steps: usize) -> Tally {
        if tally.usage.keys == 0 {
            self.policy = Policy::default();
        } else {
            let (policy, mut entries) = self.policy_over(databases);
            policy.drop_stale(steps, &mut entries);
        }
        self.tally(databases)
    }

    /// Takes out the queues of a shard that has been emptied, to be freed elsewhere.
    pub(in crate::keyspace) fn take_queues(&mut self) -> impl Send + use<> {
        mem::take(&mut self.policy)
    }

    /// Counts bytes that are written, and returns whether it is time to check resident memory.
    #[inline]
    pub(in crate::keyspace) fn count_written(&mut self, bytes: usize) -> bool {
        self.written = self.written.saturating_add(bytes);
        let is_time = self.written > self.budget.written_between_trims;
        if is_time {
            self.written = 0;
        }
        is_time
    }

    pub(in crate::keyspace) fn add_other_bytes(&mut self, bytes: usize) {
        self.other_bytes += bytes;
        if self.budget.bounds_memory() {
            self.reserve(Usage { keys: 0, bytes });
        }
    }

    /// Reports `growth` ahead of the write, so that two writers cannot both take the last of the room.
    #[inline]
    pub(in crate::keyspace) fn reserve(&mut self, growth: Usage) {
        self.budget.used.update(self.reported, self.reported + growth);
        self.reported = self.reported + growth;
    }

    /// Whether the store is over a bound, with what this shard has not yet reported.
    #[inline]
    pub(in crate::keyspace) fn is_over(&self, Tally { usage, .. }: Tally) -> bool {
        let (used, reported) = (self.budget.used.get(), self.reported);
        let keys = used.keys - reported.keys + usage.keys;
        Usage { keys, bytes: used.bytes - reported.bytes + usage.bytes }.exceeds(self.budget.limit)
    }

    /// Whether the shard has about its share of the keys that may be evicted, or more.
    ///
    /// Keys hash evenly, so equal shards are what one queue for the whole store would give.
    #[inline]
    pub(in crate::keyspace) fn has_its_share(&self, tally: Tally) -> bool {
        tally.candidates * self.budget.shards * 16 >= self.budget.candidates() * 15
    }

    #[inline]
    fn policy_over<'a>(
        &'a mut self,
        databases: &'a mut [Database],
    ) -> (&'a mut Policy<Ticket>, Ticketed<'a>) {
        let needs_deadline = self.budget.eviction == Eviction::WithDeadline;
        (
            &mut self.policy,
            Ticketed { databases, last_serial: &mut self.last_serial, needs_deadline },
        )
    }

    /// Queues an entry, if it may be evicted and has no ticket yet.
    #[inline]
    pub(in crate::keyspace) fn enrol(
        &mut self,
        databases: &mut [Database],
        db: usize,
        at: Position,
        hash: u64,
    ) {
        let entry = databases[db].table().entry(at);
        if marks::serial(entry.marks()) == 0 && self.may_evict(entry.deadline_ms()) {
            let entry = Candidate { db: db as u32, header: entry.header(), at, hash };
            let (policy, mut entries) = self.policy_over(databases);
            let ticket = entries.requeue(&entry, entries.uses(&entry));
            policy.insert(ticket, hash, &mut entries);
            if self.reported.keys > PREFETCH_FROM_KEYS {
                self.prefetch_settling(databases);
            }
        }
    }

    #[inline]
    pub(in crate::keyspace) fn may_evict(&self, deadline_ms: Option<i64>) -> bool {
        match self.budget.eviction {
            Eviction::AnyKey => true,
            Eviction::WithDeadline => deadline_ms.is_some(),
            Eviction::Never => false,
        }
    }

    /// Tells the policy that a read has missed.
    #[inline(never)]
    pub(in crate::keyspace) fn note_miss(&mut self, hash: u64) {
        self.policy.note_miss(hash);
    }

    /// Starts fetching the ghosts that adding the key with this hash will look at.
    #[inline]
    pub(in crate::keyspace) fn prefetch_ghosts(&self, hash: u64) {
        self.policy.prefetch(hash);
    }

    /// Starts fetching what a later step of eviction will look at.
    #[inline(never)]
    fn prefetch_candidates(&self, databases: &[Database]) {
        let tickets @ [soon, _] = self.policy.next_but([2, 4]);
        soon.inspect(|ticket| self.policy.prefetch(ticket.hash()));
        Ticket::prefetch(tickets, databases);
    }

    /// Starts fetching what a later enrolment will look at.
    #[inline(never)]
    fn prefetch_settling(&self, databases: &[Database]) {
        Ticket::prefetch([1, 2].map(|ahead| self.policy.settling_in(ahead)), databases);
    }

    /// Takes one step towards an eviction. Returns `None` if there is nothing but pinned keys.
    #[inline]
    pub(in crate::keyspace) fn judge_next(
        &mut self,
        databases: &mut [Database],
        is_pinned: impl Fn(u64) -> bool,
    ) -> Option<Verdict<Candidate>> {
        if self.reported.keys > PREFETCH_FROM_KEYS {
            self.prefetch_candidates(databases);
        }
        let (policy, mut entries) = self.policy_over(databases);
        for _ in 0..2 * policy.len() {
            match policy.judge_next(&mut entries, |entry| is_pinned(entry.hash)) {
                Verdict::Pinned => {}
                verdict => return Some(verdict),
            }
        }
        None
    }

    /// Panics unless the budget has been told the truth, and each key that may be evicted is
    /// queued. Returns the usage that it has reported, of all keys and of those with deadlines.
    pub(in crate::keyspace) fn validate(&self, databases: &[Database]) -> [Usage; 2] {
        let (tally, reported) = (self.tally(databases), self.reported);
        assert_eq!((reported.keys, self.reported_expiring), (tally.usage.keys, tally.expiring));
        let bytes = tally.usage.bytes..=tally.usage.bytes + self.budget.credit;
        assert!(bytes.contains(&reported.bytes), "{reported:?} were reported for {bytes:?} bytes");

        let tickets: HashSet<_> = self.policy.handles().collect();
        for database in databases {
            database.table().for_each(|entry| {
                let hash = database.table().hash(entry.key());
                let ticket = Ticket::new(hash, database.id(), marks::serial(entry.marks()));
                assert!(
                    !self.may_evict(entry.deadline_ms()) || tickets.contains(&ticket),
                    "a key is not queued for eviction"
                );
            });
        }
        [reported, self.reported_expiring]
    }

    /// What the budget has from all shards, in the order of [`Account::validate`].
    pub(in crate::keyspace) fn reported_by_all(&self) -> [Usage; 2] {
        [self.budget.used.get(), self.budget.expiring.get()]
    }
}
