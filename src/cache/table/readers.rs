//! Each thread's record in one cache: its hazard pointer, and its counts of hits and misses.
//!
//! A thread has the record with its number in every cache. A read that cannot use that one, as when
//! it is inside another read of the same cache, borrows a spare record while it lasts.

use std::iter;
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{self, AtomicU64};

use crate::engine::sync::{self, AtomicUsize};
use crate::engine::threads;

/// The records on a page. Threads whose numbers are past the last page use spare records.
const PAGE: usize = 8;
const PAGES: usize = 64;

const IDLE: usize = 0;
/// Marks a hazard as the address of a bucket, and not of a node.
const BUCKET: usize = 1;
/// A hazard that is in use, but is the address of nothing.
const NOTHING: usize = 2;
/// How often a writer looks again at a reader that is probing, which takes it nanoseconds.
const LOOKS: usize = 4;

/// One thread at a time writes to it.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Record {
    hazard: AtomicUsize,
    /// Misses, and hits.
    counts: [AtomicU64; 2],
}

/// There are as many as were ever in use at once.
#[derive(Default)]
struct Spare {
    record: Record,
    next: OnceLock<Box<Spare>>,
}

pub(super) struct Readers {
    pages: [OnceLock<Box<[Record; PAGE]>>; PAGES],
    /// No page from this one on exists.
    page_count: atomic::AtomicUsize,
    spares: OnceLock<Box<Spare>>,
}

impl Readers {
    pub(super) fn new() -> Self {
        let pages = [const { OnceLock::new() }; PAGES];
        Self { pages, page_count: 0.into(), spares: OnceLock::new() }
    }

    /// Returns a hazard that nothing else is using. It must be set before the next is asked for.
    #[inline]
    pub(super) fn hazard(&self) -> Hazard<'_> {
        let number = threads::known_number();
        let page = self.pages.get(number / PAGE).and_then(OnceLock::get);
        match page.map(|page| &page[number % PAGE]) {
            Some(record) if record.hazard.load(Relaxed) == IDLE => Hazard { record },
            _ => Hazard { record: self.find_record() },
        }
    }

    /// For a thread's first read, a nested read, and one from a thread-local's destructor.
    #[cold]
    fn find_record(&self) -> &Record {
        let number = threads::number();
        let own = self.pages.get(number / PAGE).map(|page| {
            let records = page.get_or_init(|| {
                self.page_count.fetch_max(number / PAGE + 1, SeqCst);
                Box::default()
            });
            &records[number % PAGE]
        });
        let own = own.filter(|record| record.hazard.load(Relaxed) == IDLE);
        let record = own.unwrap_or_else(|| self.borrow_spare());
        // A writer that misses a new record has unlinked its nodes before this thread looks for any.
        sync::fence(SeqCst);
        record
    }

    fn borrow_spare(&self) -> &Record {
        let mut link = &self.spares;
        loop {
            let Spare { record, next } = &**link.get_or_init(Box::default);
            if record.hazard.compare_exchange(IDLE, NOTHING, Acquire, Relaxed).is_ok() {
                return record;
            }
            link = next;
        }
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        let pages = self.pages[..self.page_count.load(SeqCst)].iter().filter_map(OnceLock::get);
        let spares = iter::successors(self.spares.get(), |spare| spare.next.get());
        pages.flat_map(|page| &**page).chain(spares.map(|spare| &spare.record))
    }

    /// About how many records a scan reads.
    pub(super) fn len(&self) -> usize {
        PAGE * self.page_count.load(Relaxed).max(1)
    }

    /// Finds the addresses that readers may be using, of all that was unlinked before this call.
    pub(super) fn scan(&self, addresses: &mut Vec<usize>) {
        addresses.clear();
        // Pairs with `cover_bucket`: either the reader sees the unlinking, or this sees its hazard.
        sync::fence(SeqCst);
        self.records().for_each(|record| {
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
        });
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
}

impl Deref for Hazard<'_> {
    type Target = Record;

    #[inline]
    fn deref(&self) -> &Record {
        self.record
    }
}

impl Record {
    /// Covers a bucket, its table, and each node that a `SeqCst` load finds in it from now on.
    #[inline]
    pub(super) fn cover_bucket(&self, address: usize) {
        self.hazard.swap(address | BUCKET, SeqCst);
    }

    /// Covers only this node, which must be covered already.
    #[inline]
    pub(super) fn narrow_to(&self, address: usize) {
        self.hazard.store(address, Release);
    }

    #[inline]
    pub(super) fn cover_nothing(&self) {
        self.narrow_to(NOTHING);
    }

    #[inline]
    pub(super) fn count(&self, is_hit: bool) {
        let count = &self.counts[usize::from(is_hit)];
        count.store(count.load(Relaxed) + 1, Relaxed);
    }
}

impl Drop for Hazard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.record.hazard.store(IDLE, Release);
    }
}
