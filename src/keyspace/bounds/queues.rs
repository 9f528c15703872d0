//! Choosing which of a shard's keys to evict.
//!
//! ```text
//! new key --> trial queue --unused--> evicted, leaves a ghost
//!                  | used                  | returns, and outdoes the head of the main queue
//!                  v                       v
//!             main queue: a used key goes round again, an unused one is evicted
//! ```
//!
//! This is S3-FIFO, so a read only counts in two bits of the entry, and a scan passes through the
//! trial queue without disturbing the rest. Two things are added. A returning key must find an
//! unused one to displace, which keeps part of a loop that is larger than the store. And the trial
//! queue's share grows when keys return just after leaving it, and shrinks when they return just
//! after leaving the main queue, so that a workload which favours recent keys gets close to LRU.
//!
//! The queues hold tickets, not entries. A deleted key's ticket stays until it is met.

use std::collections::VecDeque;

use super::ghosts::Ghosts;
use crate::encoding::table::{Entry, Position};
use crate::keyspace::marks;
use crate::keyspace::shard::Database;
use crate::object::Object;

/// Shares are fractions of this.
const WHOLE: i64 = 1 << SHARE_BITS;
const SHARE_BITS: u32 = 30;
const LEAST_TRIAL_SHARE: i64 = WHOLE / 200;
const MOST_TRIAL_SHARE: i64 = WHOLE / 10 * 9;
/// Past this share, how recently a key was used says more than how often.
const RECENCY_SHARE: i64 = WHOLE / 100 * 12;
/// The trial queue grows or shrinks by four keys when one returns soon.
const STEP: i64 = 4 * WHOLE;
/// It shrinks by this part of a key with each that leaves it unused.
const LEAK: i64 = WHOLE / 100 * 3;
/// The most keys of the main queue that a returning key is compared with.
const MOST_RIVALS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Queue {
    Trial,
    Main,
}

/// The bits of a key's hash that its table uses, with its database's id and a serial in between.
///
/// The entry's marks hold the serial too, which tells a ticket from those of a key's earlier lives.
#[derive(Clone, Copy)]
struct Ticket(u64);

impl Ticket {
    const HASH: u64 = 0xffff_ffff_0000_ffff;

    #[inline]
    fn new(hash: u64, database_id: u8, serial: u8) -> Self {
        Self(hash & Self::HASH | u64::from(database_id) << 24 | u64::from(serial) << 16)
    }

    #[inline(always)]
    fn database(self, databases: &[Database]) -> Option<usize> {
        let id = (self.0 >> 24) as u8;
        let is_unswapped = databases.get(usize::from(id)).is_some_and(|database| database.id == id);
        if is_unswapped { Some(id.into()) } else { databases.iter().position(|db| db.id == id) }
    }

    #[inline(always)]
    fn find(self, databases: &[Database]) -> Option<Candidate> {
        let db = self.database(databases)?;
        let (table, mut hash) = (&databases[db].table, 0);
        let (at, entry) = table.find_where(
            self.0,
            #[inline(always)]
            |entry| {
                marks::serial(entry.marks()) == (self.0 >> 16) as u8 && {
                    hash = table.hash(entry.key());
                    (hash ^ self.0) & Self::HASH == 0
                }
            },
        )?;
        Some(Candidate::new(db, at, hash, entry))
    }
}

/// The entry that a ticket stands for.
pub(super) struct Candidate {
    pub(super) db: usize,
    pub(super) at: Position,
    /// As the table hashes it.
    pub(super) hash: u64,
    marks: u8,
    pub(super) has_deadline: bool,
}

impl Candidate {
    #[inline(always)]
    pub(super) fn new(db: usize, at: Position, hash: u64, entry: Entry<'_, Object>) -> Self {
        Self { db, at, hash, marks: entry.marks(), has_deadline: entry.deadline_ms().is_some() }
    }

    pub(super) fn has_ticket(&self) -> bool {
        marks::serial(self.marks) != 0
    }

    fn uses(&self) -> u8 {
        self.marks & marks::USES
    }

    #[inline(always)]
    fn mark(&self, databases: &mut [Database], serial: u8, uses: u8) {
        let marks = marks::queued(self.marks, serial, uses);
        databases[self.db].table.entry_mut(self.at).set_marks(marks);
    }
}

/// What one look at the head of a queue came to.
pub(super) enum Verdict {
    Evict(Candidate),
    /// A key had another chance, or a ticket was out of date.
    Spared,
    /// The key is being written, and went round again as it was.
    Protected,
}

pub(super) struct Queues {
    tickets: [VecDeque<Ticket>; 2],
    ghosts: Ghosts,
    trial_share: i64,
    last_serial: u8,
    /// Keys without a deadline are not to be evicted.
    needs_deadline: bool,
}

impl Queues {
    pub(super) fn new(needs_deadline: bool) -> Self {
        let (tickets, ghosts) = Default::default();
        Self { tickets, ghosts, trial_share: LEAST_TRIAL_SHARE, last_serial: 0, needs_deadline }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.tickets[0].len() + self.tickets[1].len()
    }

    /// Their memory, with the room that they are about to take, so that it grows smoothly.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        let slots = |queue: &VecDeque<_>| queue.capacity().max(queue.len() + queue.len() / 8);
        (slots(&self.tickets[0]) + slots(&self.tickets[1])) * size_of::<Ticket>()
            + self.ghosts.bytes(self.len())
    }

    #[inline(always)]
    fn pop(&mut self, queue: Queue) -> Option<Ticket> {
        let tickets = &mut self.tickets[queue as usize];
        if tickets.capacity() > tickets.len() + tickets.len() / 2 + 16 {
            tickets.shrink_to(tickets.len() + tickets.len() / 8);
        }
        tickets.pop_front()
    }

    /// Gives the entry a new ticket, at the back of a queue.
    #[inline(always)]
    fn push(&mut self, queue: Queue, databases: &mut [Database], entry: &Candidate, uses: u8) {
        self.last_serial = self.last_serial % 15 + 1;
        entry.mark(databases, self.last_serial, uses);
        let tickets = &mut self.tickets[queue as usize];
        if tickets.len() == tickets.capacity() {
            tickets.reserve_exact(tickets.len() / 8 + 2);
        }
        tickets.push_back(Ticket::new(entry.hash, databases[entry.db].id, self.last_serial));
    }

    /// What is left of a key's uses when it goes round the main queue again.
    #[inline]
    fn aged(&self, entry: &Candidate) -> u8 {
        if self.trial_share > RECENCY_SHARE { 0 } else { entry.uses() - 1 }
    }

    #[inline(always)]
    fn trial_len(&self) -> usize {
        ((self.len() as i64 * self.trial_share) >> SHARE_BITS) as usize
    }

    #[inline]
    fn grow_trial(&mut self, keys: i64) {
        let share = self.trial_share + keys / (self.len() + 1) as i64;
        self.trial_share = share.clamp(LEAST_TRIAL_SHARE, MOST_TRIAL_SHARE);
    }

    /// Starts fetching what adding the key with this hash, and evicting another, will look at.
    #[inline]
    pub(super) fn prefetch(&self, databases: &[Database], hash: u64) {
        self.ghosts.prefetch(hash);
        if let Some(ticket) = self.tickets[Queue::Trial as usize].front()
            && let Some(db) = ticket.database(databases)
        {
            self.ghosts.prefetch(ticket.0);
            databases[db].table.prefetch_entry(ticket.0);
        }
    }

    /// Queues an entry that has no ticket, if it may be evicted.
    #[inline(always)]
    pub(super) fn enrol(
        &mut self,
        databases: &mut [Database],
        entry: &Candidate,
        is_nearly_full: impl FnOnce() -> bool,
    ) {
        if self.needs_deadline && !entry.has_deadline {
            return;
        }
        let is_main = if self.ghosts.is_empty() {
            !is_nearly_full()
        } else {
            self.ghosts.recall(entry.hash).is_some_and(|ghost| self.readmits(databases, ghost))
        };
        self.push(if is_main { Queue::Main } else { Queue::Trial }, databases, entry, entry.uses());
    }

    /// Learns from a key that has returned, and says whether it goes straight to the main queue.
    fn readmits(&mut self, databases: &mut [Database], (queue, age): (Queue, usize)) -> bool {
        // If keys from the main queue displaced each other, a loop would never stop missing.
        let wins = queue == Queue::Trial && age < 2 * self.len() && self.finds_room(databases, age);
        if age * 10 < self.len() && (wins || queue == Queue::Main) {
            self.grow_trial(if wins { STEP } else { -STEP });
        }
        wins
    }

    /// Looks for an unused key at the head of the main queue.
    ///
    /// In a loop, `age` keys return in each turn. Together they must look at less than the whole
    /// queue, or they would catch up with keys that have had no chance to be used.
    fn finds_room(&mut self, databases: &mut [Database], age: usize) -> bool {
        let rivals = self.tickets[Queue::Main as usize].len() * 7 / (10 * (age + 1));
        for _ in 0..rivals.clamp(1, MOST_RIVALS) {
            let head = self.tickets[Queue::Main as usize].front();
            let rival = head.and_then(|ticket| ticket.find(databases));
            let Some(rival) = rival.filter(|rival| rival.uses() > 0) else { return true };
            self.pop(Queue::Main);
            self.push(Queue::Main, databases, &rival, self.aged(&rival));
        }
        false
    }

    /// Looks at the head of the queue that is over its share.
    #[inline(always)]
    pub(super) fn judge_next(
        &mut self,
        databases: &mut [Database],
        is_protected: impl Fn(u64) -> bool,
    ) -> Verdict {
        let trial = self.tickets[Queue::Trial as usize].len();
        let is_trial = trial == self.len() || trial > self.trial_len().max(1);
        let queue = if is_trial { Queue::Trial } else { Queue::Main };
        let Some(ticket) = self.pop(queue) else { return Verdict::Spared };
        let Some(entry) = ticket.find(databases) else { return Verdict::Spared };
        if self.needs_deadline && !entry.has_deadline {
            entry.mark(databases, 0, entry.uses());
        } else if is_protected(entry.hash) {
            self.push(Queue::Main, databases, &entry, entry.uses());
            return Verdict::Protected;
        } else if entry.uses() > 0 {
            let uses = if is_trial { u8::from(entry.uses() > 1) } else { self.aged(&entry) };
            self.push(Queue::Main, databases, &entry, uses);
        } else {
            if is_trial && self.trial_share > LEAST_TRIAL_SHARE {
                self.grow_trial(-LEAK);
            }
            self.ghosts.fit(self.len() + 1);
            self.ghosts.remember(entry.hash, queue);
            return Verdict::Evict(entry);
        }
        Verdict::Spared
    }

    /// Whether many tickets must be out of date, when there are `live` keys to queue.
    #[inline(always)]
    pub(super) fn has_many_stale(&self, live: usize) -> bool {
        self.len() > live + live / 4 + 4 || live == 0
    }

    /// Looks at up to `steps` tickets of each queue, and drops those that are out of date.
    pub(super) fn drop_stale(&mut self, databases: &mut [Database], live: usize, steps: usize) {
        if live == 0 {
            *self = Self::new(self.needs_deadline);
        }
        for queue in [Queue::Trial, Queue::Main] {
            for _ in 0..steps.min(self.tickets[queue as usize].len()) {
                match self.pop(queue).and_then(|ticket| ticket.find(databases)) {
                    Some(entry) if self.needs_deadline && !entry.has_deadline => {
                        entry.mark(databases, 0, entry.uses());
                    }
                    Some(entry) => self.push(queue, databases, &entry, entry.uses()),
                    None => {}
                }
            }
        }
        self.ghosts.shrink(live);
    }
}
