//! Each thread's record in one cache: its hazard pointer, and its counts of hits and misses.
//!
//! A thread leases the lowest free number until it ends, and has the record with that number in
//! every cache. So short-lived threads take no more records than ever ran at once. A read inside
//! another read of the same cache leases a second number while it lasts.

use std::cell::{Cell, RefCell};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{self, AtomicU64};

use crate::engine::sync::{self, AtomicUsize};

/// The records on the first page. Each page has twice as many as the last.
const FIRST_PAGE: usize = 4;
const PAGES: usize = 24;

const IDLE: usize = 0;
/// Marks a hazard as the address of a bucket, and not of a node.
const BUCKET: usize = 1;
/// A hazard that is in use, but is the address of nothing.
const NOTHING: usize = 2;
/// How often a writer looks again at a reader that is probing, which takes it nanoseconds.
const LOOKS: usize = 4;

/// Which numbers are leased: a word of bits, and then the next.
struct Numbers {
    taken: atomic::AtomicU32,
    next: OnceLock<Box<Numbers>>,
}

impl Numbers {
    const fn new() -> Self {
        Self { taken: atomic::AtomicU32::new(0), next: OnceLock::new() }
    }
}

struct Lease {
    numbers: &'static Numbers,
    number: u32,
}

impl Lease {
    fn new() -> Self {
        static NUMBERS: Numbers = Numbers::new();
        let (mut numbers, mut first) = (&NUMBERS, 0);
        loop {
            let take_lowest = |taken: u32| Some(taken | taken.checked_add(1)?);
            if let Ok(taken) = numbers.taken.fetch_update(Acquire, Relaxed, take_lowest) {
                return Self { numbers, number: first + taken.trailing_ones() };
            }
            numbers = numbers.next.get_or_init(|| Box::new(Numbers::new()));
            first += u32::BITS;
        }
    }

    /// The record's page, and its place there.
    fn position(&self) -> (usize, usize) {
        let number = self.number as usize + FIRST_PAGE;
        let page = (number / FIRST_PAGE).ilog2() as usize;
        (page, number - (FIRST_PAGE << page))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.numbers.taken.fetch_and(!(1 << (self.number % u32::BITS)), Release);
    }
}

/// The lease that a thread keeps.
struct ThreadLease(Lease);

impl Drop for ThreadLease {
    fn drop(&mut self) {
        _ = POSITION.try_with(|position| position.set(NOWHERE));
    }
}

const NOWHERE: (usize, usize) = (PAGES, 0);

sync::thread_local! {
    /// Apart from the lease, since a thread-local with no destructor is quicker to reach.
    static POSITION: Cell<(usize, usize)> = const { Cell::new(NOWHERE) };
    static LEASE: RefCell<Option<ThreadLease>> = const { RefCell::new(None) };
}

/// Only the thread that has leased its number writes to it.
#[derive(Default)]
#[repr(align(128))]
struct Record {
    hazard: AtomicUsize,
    /// Misses, and hits.
    counts: [AtomicU64; 2],
}

#[derive(Default)]
pub(super) struct Readers {
    pages: [OnceLock<Box<[Record]>>; PAGES],
    /// No page from this one on exists.
    page_count: atomic::AtomicUsize,
}

impl Readers {
    /// Returns a hazard that nothing else is using. It must be set before the next is asked for.
    #[inline(always)]
    pub(super) fn hazard(&self) -> Hazard<'_> {
        let (page, at) = POSITION.get();
        match self.pages.get(page).and_then(|page| page.get()?.get(at)) {
            Some(record) if record.hazard.load(Relaxed) == IDLE => Hazard { record, _lease: None },
            _ => {
                let (record, lease) = self.find_record();
                Hazard { record, _lease: lease }
            }
        }
    }

    /// For a thread's first read, a nested read, and one from a thread-local's destructor.
    #[cold]
    fn find_record(&self) -> (&Record, Option<Box<Lease>>) {
        let own = LEASE.try_with(|lease| {
            let position =
                lease.borrow_mut().get_or_insert_with(|| ThreadLease(Lease::new())).0.position();
            POSITION.set(position);
            self.record(position)
        });
        if let Some(record) = own.ok().filter(|record| record.hazard.load(Relaxed) == IDLE) {
            return (record, None);
        }
        let lease = Box::new(Lease::new());
        (self.record(lease.position()), Some(lease))
    }

    fn record(&self, (page, at): (usize, usize)) -> &Record {
        let records = self.pages[page].get_or_init(|| {
            self.page_count.fetch_max(page + 1, SeqCst);
            (0..FIRST_PAGE << page).map(|_| Record::default()).collect()
        });
        // A writer that misses the page has unlinked its nodes before this thread looks for any.
        sync::fence(SeqCst);
        &records[at]
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        self.pages[..self.page_count.load(SeqCst)].iter().filter_map(OnceLock::get).flatten()
    }

    /// About how many records a scan reads.
    pub(super) fn len(&self) -> usize {
        FIRST_PAGE << self.page_count.load(Relaxed)
    }

    /// Finds the addresses that readers may be using, of all that was unlinked before this call.
    pub(super) fn scan(&self, addresses: &mut Vec<usize>) {
        addresses.clear();
        // Pairs with `cover_bucket`: either the reader sees the unlinking, or this sees its hazard.
        sync::fence(SeqCst);
        for record in self.records() {
            let mut hazard = record.hazard.load(Acquire);
            // Otherwise many readers of one key would keep its bucket covered between them.
            for _ in 0..LOOKS {
                if hazard & BUCKET != 0 {
                    hazard = record.hazard.load(Acquire);
                }
            }
            if hazard != IDLE {
                addresses.push(hazard & !BUCKET);
            }
        }
        addresses.sort_unstable();
    }

    /// Hits, and misses.
    pub(super) fn counts(&self) -> (u64, u64) {
        let sum = |at: usize| self.records().map(|record| record.counts[at].load(Relaxed)).sum();
        (sum(1), sum(0))
    }
}

/// One reader's hazard pointer.
pub(super) struct Hazard<'a> {
    record: &'a Record,
    _lease: Option<Box<Lease>>,
}

impl Hazard<'_> {
    /// Covers a bucket, its table, and each node that a `SeqCst` load finds in it from now on.
    #[inline]
    pub(super) fn cover_bucket(&self, address: usize) {
        self.record.hazard.swap(address | BUCKET, SeqCst);
    }

    /// Covers only this node, which must be covered already.
    #[inline]
    pub(super) fn narrow_to(&self, address: usize) {
        self.record.hazard.store(address, Release);
    }

    #[inline]
    pub(super) fn cover_nothing(&self) {
        self.narrow_to(NOTHING);
    }

    #[inline]
    pub(super) fn count(&self, is_hit: bool) {
        let count = &self.record.counts[usize::from(is_hit)];
        count.store(count.load(Relaxed) + 1, Relaxed);
    }
}

impl Drop for Hazard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.record.hazard.store(IDLE, Release);
    }
}
