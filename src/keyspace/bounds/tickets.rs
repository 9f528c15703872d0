//! How the eviction policy names a shard's keys.
//!
//! Entries move, so its queues hold tickets, from which an entry can be found again.

use crate::encoding::table::{Entry, Header, Position};
use crate::engine::policy::Entries;
use crate::keyspace::database::{Database, marks};
use crate::object::Object;

/// The bits of a key's hash that its table uses, with its database's id and a serial in between.
///
/// The entry's marks hold the serial too, which tells a ticket from those of a key's earlier lives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ticket(u64);

impl Ticket {
    const HASH: u64 = 0xffff_ffff_0000_ffff;

    #[inline]
    pub(super) fn new(hash: u64, database_id: u8, serial: u8) -> Self {
        Self(hash & Self::HASH | u64::from(database_id) << 24 | u64::from(serial) << 16)
    }

    /// As good as the key's own, for its table and for the ghosts.
    #[inline]
    pub(super) fn hash(self) -> u64 {
        self.0
    }

    #[inline]
    fn is_for(self, hash: u64) -> bool {
        (hash ^ self.0) & Self::HASH == 0
    }

    #[inline]
    fn is_on(self, entry: Entry<'_, Object>) -> bool {
        marks::serial(entry.marks()) == (self.0 >> 16) as u8
    }

    #[inline]
    fn database(self, databases: &[Database]) -> Option<usize> {
        let id = (self.0 >> 24) as u8;
        let is_unswapped =
            databases.get(usize::from(id)).is_some_and(|database| database.id() == id);
        if is_unswapped { Some(id.into()) } else { databases.iter().position(|db| db.id() == id) }
    }

    /// Starts fetching the entry of one ticket. It is found through the index, so this also starts
    /// fetching that part of it which a later ticket will need.
    #[inline]
    pub(super) fn prefetch([soon, later]: [Option<Self>; 2], databases: &[Database]) {
        let table =
            |ticket: Self| Some((databases[ticket.database(databases)?].table(), ticket.hash()));
        soon.and_then(table).inspect(|(table, hash)| table.prefetch_entry(*hash));
        later.and_then(table).inspect(|(table, hash)| table.prefetch_index(*hash));
    }
}

/// The entry that a ticket stands for.
pub(in crate::keyspace) struct Candidate {
    /// With the header, it leaves no padding, whose copies would stall.
    pub(in crate::keyspace) db: u32,
    pub(in crate::keyspace) header: Header,
    pub(in crate::keyspace) at: Position,
    /// As the table hashes it.
    pub(in crate::keyspace) hash: u64,
}

/// A shard's databases, as the policy sees them.
pub(super) struct Ticketed<'a> {
    pub(super) databases: &'a mut [Database],
    pub(super) last_serial: &'a mut u8,
    /// Keys without a deadline are not to be evicted.
    pub(super) needs_deadline: bool,
}

impl Ticketed<'_> {
    #[inline]
    fn mark(&mut self, entry: &Candidate, serial: u8, uses: u8) {
        let marks = marks::queued(entry.header.marks(), serial, uses);
        self.databases[entry.db as usize].entry_mut(entry.at).set_marks(marks);
    }
}

impl Entries for Ticketed<'_> {
    type Handle = Ticket;
    type Entry = Candidate;

    #[inline]
    fn find(&mut self, ticket: Ticket) -> Option<Candidate> {
        let db = ticket.database(self.databases)?;
        let table = self.databases[db].table();
        let (mut at, mut entry) =
            table.find_expected(ticket.hash(), |entry| ticket.is_on(entry))?;
        let mut hash = table.hash(entry.key());
        if !ticket.is_for(hash) {
            (at, entry) = table.find_where(ticket.hash(), |entry| {
                ticket.is_on(entry) && ticket.is_for(table.hash(entry.key()))
            })?;
            hash = table.hash(entry.key());
        }
        let candidate = Candidate { db: db as u32, header: entry.header(), at, hash };
        if self.needs_deadline && !entry.has_deadline() {
            self.mark(&candidate, 0, self.uses(&candidate));
            return None;
        }
        Some(candidate)
    }

    #[inline]
    fn hash(&self, entry: &Candidate) -> u64 {
        entry.hash
    }

    #[inline]
    fn uses(&self, entry: &Candidate) -> u8 {
        entry.header.marks() & marks::USES
    }

    /// A new serial each time makes stale any old ticket that had the same one by chance.
    #[inline]
    fn requeue(&mut self, entry: &Candidate, uses: u8) -> Ticket {
        *self.last_serial = if *self.last_serial == 15 { 1 } else { *self.last_serial + 1 };
        self.mark(entry, *self.last_serial, uses);
        Ticket::new(entry.hash, self.databases[entry.db as usize].id(), *self.last_serial)
    }

    /// This does not hash the key to be sure of it: clearing another's count now and then is harmless.
    #[inline]
    fn clear_uses(&mut self, ticket: Ticket) {
        let Some(db) = ticket.database(self.databases) else { return };
        let database = &mut self.databases[db];
        if let Some((at, entry)) =
            database.table().find_expected(ticket.hash(), |entry| ticket.is_on(entry))
            && let marks = entry.marks()
            && marks & marks::USES != 0
        {
            database.entry_mut(at).set_marks(marks & !marks::USES);
        }
    }
}
