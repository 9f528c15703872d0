//! Changing one shard of the table, and freeing what has left it.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::{iter, mem};

use super::Index;
use super::bucket::{self, Bucket, SIZES, Tag};
use super::hash::{Code, Id};
use super::node::{Draft, Leftover, Node, Owned, Ref};
use crate::prefetch::{prefetch_address, prefetch_to_write};

/// The entries for each bucket at which a table is full. With more, probes for absent keys get long.
const LOAD: usize = 5;
/// How many buckets ahead a walk asks for the nodes.
const AHEAD: usize = 4;

/// Where a node is linked, until the table is next resized: a bucket, and a lane in the low bits.
#[derive(Clone, Copy)]
pub(in crate::cache) struct Place(u32);

impl Place {
    #[inline]
    fn new(bucket: usize, lane: usize) -> Self {
        Self((8 * bucket + lane) as u32)
    }

    #[inline]
    pub(in crate::cache) fn bucket(self) -> usize {
        self.0 as usize / 8
    }

    #[inline]
    fn lane(self) -> usize {
        self.0 as usize % 8
    }
}

/// What the eviction queues hold for an entry: its place, and above that as much of its id as fits,
/// to tell it from a later entry there.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cache) struct Handle(u32);

/// The bits that places take in a table of so many buckets.
fn place_bits(buckets: usize) -> u32 {
    (8 * buckets).next_power_of_two().ilog2()
}

impl Handle {
    #[inline]
    fn new(place: Place, id: Id, place_bits: u32) -> Self {
        Self((u64::from(id.0) << place_bits) as u32 | place.0)
    }

    #[inline]
    fn place(self, place_bits: u32) -> Place {
        Place(self.0 & ((1_u64 << place_bits) - 1) as u32)
    }
}

/// The old and the new handle of the entry at each place that a resize has emptied.
pub(in crate::cache) struct Moves {
    handles: Vec<Option<(Handle, Handle)>>,
    place_bits: u32,
}

impl Moves {
    /// Returns `None` if the handle was stale.
    pub(in crate::cache) fn new_handle(&self, handle: Handle) -> Option<Handle> {
        let (old, new) = (*self.handles.get(handle.place(self.place_bits).0 as usize)?)?;
        (old == handle).then_some(new)
    }
}

/// A node that readers may still see, and the address of the bucket that it was in.
struct Retired<K, V>(NonNull<Node<K, V>>, usize);

/// The only one that changes its shard. Nothing here but its destructor drops a key or a value.
///
/// It owns a share in each node that is in `buckets`, `cleared` or `retired`.
#[repr(C)] // What every write uses comes first.
pub(in crate::cache) struct Writer<K, V> {
    buckets: Vec<Bucket<K, V>>,
    place_bits: u32,
    len: usize,
    retired: Vec<Retired<K, V>>,
    /// Nodes that no reader can see. An insert takes one's memory, and passes on what it held.
    spare: Vec<Owned<K, V>>,
    /// Tables that were taken out whole, each with the number of buckets that still own nodes.
    cleared: Vec<(Vec<Bucket<K, V>>, usize)>,
    /// Tables that own no nodes, and that readers may still see.
    replaced: Vec<Vec<Bucket<K, V>>>,
    hazards: Vec<usize>,
    index: Arc<Index<K, V>>,
    shard: usize,
}

// SAFETY: Its pointers stand for `Owned` nodes, which may be sent on the same terms.
unsafe impl<K: Send + Sync, V: Send + Sync> Send for Writer<K, V> {}

impl<K, V> Writer<K, V> {
    /// How much of its start most writes change.
    pub(in crate::cache) const WRITTEN_BYTES: usize = mem::offset_of!(Self, cleared);

    pub(in crate::cache) fn new(index: Arc<Index<K, V>>, shard: usize) -> Self {
        assert!(!index.has_writer[shard].swap(true, Relaxed), "a shard has one writer");
        Self {
            buckets: Vec::new(),
            place_bits: 0,
            len: 0,
            retired: Vec::new(),
            spare: Vec::new(),
            cleared: Vec::new(),
            replaced: Vec::new(),
            hazards: Vec::new(),
            index,
            shard,
        }
    }

    #[inline]
    pub(in crate::cache) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(in crate::cache) fn bucket_count(&self) -> usize {
        self.buckets.len()
    }

    #[inline]
    pub(in crate::cache) fn capacity(&self) -> usize {
        self.buckets.len() * LOAD
    }

    #[inline]
    fn node_in(&self, bucket: &Bucket<K, V>, lane: usize) -> Option<Ref<'_, K, V>> {
        // SAFETY: Callers pass buckets that own their nodes. Freeing or reusing one takes
        // `&mut self`.
        bucket.node(lane).map(|node| unsafe { Ref::new(node) })
    }

    #[inline]
    pub(in crate::cache) fn get(&self, place: Place) -> Ref<'_, K, V> {
        self.node_in(&self.buckets[place.bucket()], place.lane()).expect("the place is full")
    }

    #[inline]
    pub(in crate::cache) fn handle(&self, place: Place, id: Id) -> Handle {
        Handle::new(place, id, self.place_bits)
    }

    /// Returns `None` if the handle's entry has gone.
    #[inline]
    pub(in crate::cache) fn follow(&self, handle: Handle) -> Option<(Place, Ref<'_, K, V>)> {
        let place = handle.place(self.place_bits);
        let node = self.node_in(self.buckets.get(place.bucket())?, place.lane())?;
        (self.handle(place, node.id()) == handle).then_some((place, node))
    }

    /// Finds a node that `is_it` accepts, among those that may have this code.
    #[inline(always)]
    pub(in crate::cache) fn find(
        &self,
        code: Code,
        is_it: impl Fn(Ref<'_, K, V>) -> bool,
    ) -> Option<(Place, Ref<'_, K, V>)> {
        let home = code.home(self.buckets.len());
        let (mut at, mut tag) = (home, Tag::at_home(code));
        loop {
            let bucket = self.buckets.get(at)?;
            let tags = bucket.tags();
            for lane in tags.matching(tag) {
                if let Some(node) = self.node_in(bucket, lane).filter(|&node| is_it(node)) {
                    return Some((Place::new(at, lane), node));
                }
            }
            (at, tag) = (bucket::after(at, self.buckets.len()), tag.displaced());
            if !tags.has_overflowed(tag) || at == home {
                return None;
            }
        }
    }

    pub(in crate::cache) fn in_bucket(
        &self,
        at: usize,
    ) -> impl Iterator<Item = (Place, Ref<'_, K, V>)> {
        let bucket = &self.buckets[at];
        let entry = move |lane| Some((Place::new(at, lane), self.node_in(bucket, lane)?));
        bucket.tags().full().filter_map(entry)
    }

    /// The nodes whose codes are in a range that is not empty.
    pub(in crate::cache) fn in_range(
        &self,
        codes: Range<Code>,
    ) -> impl Iterator<Item = Ref<'_, K, V>> {
        let count = self.buckets.len();
        let (first, last) = (codes.start.home(count), Code(codes.end.0 - 1).home(count));
        let is_needed = move |&at: &usize| {
            at <= last || self.buckets[(at - 1) % count].tags().has_any_overflowed()
        };
        let buckets = (first..first + count).take_while(is_needed);
        let nodes = buckets.flat_map(move |at| self.in_bucket(at % count)).map(|(_, node)| node);
        nodes.filter(move |node| codes.contains(&node.id().code()))
    }

    #[inline]
    pub(in crate::cache) fn prefetch_bucket(&self, handle: Handle) {
        let at = handle.place(self.place_bits).bucket();
        prefetch_address(self.buckets.as_ptr().wrapping_add(at).cast());
    }

    /// The bucket should be cached by now.
    #[inline]
    pub(in crate::cache) fn prefetch_node(&self, handle: Handle) {
        let place = handle.place(self.place_bits);
        self.buckets.get(place.bucket()).inspect(|bucket| prefetch_lane(bucket, place.lane()));
    }

    /// Starts fetching the ends of the lists of nodes, and a node that is about to be removed.
    #[inline]
    pub(in crate::cache) fn prefetch_for_write(&self, victim: Option<Handle>) {
        prefetch_to_write(self.retired.as_ptr_range().end.cast());
        self.spare.last().inspect(|next| next.prefetch());
        if let Some(place) = victim.map(|handle| handle.place(self.place_bits)) {
            prefetch_to_write(self.buckets.as_ptr().wrapping_add(place.bucket()).cast());
        }
    }

    /// Starts fetching what dropping the contents of the spare node after the next will touch.
    #[inline]
    pub(in crate::cache) fn prefetch_leftover(&mut self) {
        if let [.., far, near, _] = &mut self.spare[..] {
            far.prefetch();
            near.prefetch_contents();
        }
    }

    #[inline(always)]
    fn make(
        &mut self,
        id: Id,
        uses: u8,
        draft: Draft<'_, K, V>,
    ) -> (NonNull<Node<K, V>>, Leftover<K, V>) {
        let (node, leftover) = match self.spare.pop_if(|node| node.can_hold(&draft)) {
            // SAFETY: `can_hold` has accepted the draft.
            Some(node) => unsafe { node.reuse(id, uses, draft) },
            None => (Owned::new(id, uses, draft), Leftover::NONE),
        };
        self.spare.last().inspect(|next| next.prefetch());
        (node.into_raw(), leftover)
    }

    /// Adds a key that is not there. The table must be below its capacity.
    #[inline(always)]
    pub(in crate::cache) fn insert(
        &mut self,
        id: Id,
        draft: Draft<'_, K, V>,
    ) -> (Place, Leftover<K, V>) {
        let (node, leftover) = self.make(id, 0, draft);
        self.len += 1;
        (link(&self.buckets, id.code(), node), leftover)
    }

    /// Puts a node with the same id in the place of another.
    #[inline(always)]
    pub(in crate::cache) fn replace(
        &mut self,
        place: Place,
        uses: impl FnOnce(Ref<'_, K, V>) -> u8,
        draft: Draft<'_, K, V>,
    ) -> (Id, Leftover<K, V>) {
        let old = self.get(place);
        let id = old.id();
        let (node, leftover) = self.make(id, uses(old), draft);
        let bucket = &self.buckets[place.bucket()];
        self.retired.push(retire(bucket, place.lane()));
        bucket.replace(place.lane(), node);
        (id, leftover)
    }

    #[inline]
    pub(in crate::cache) fn remove(&mut self, place: Place) {
        let bucket = &self.buckets[place.bucket()];
        let (retired, tag) = (retire(bucket, place.lane()), bucket.vacate(place.lane()));
        if tag.is_displaced() {
            clear_overflows(&self.buckets, place.bucket(), tag);
        }
        self.len -= 1;
        self.retired.push(retired);
    }

    /// Moves to the smallest table for `capacity` entries, and says which bucket each node is in.
    pub(in crate::cache) fn resize(
        &mut self,
        capacity: usize,
        mut placed: impl FnMut(usize, usize, Ref<'_, K, V>),
    ) -> Moves {
        let wanted = capacity.max(self.len).div_ceil(LOAD);
        let size = SIZES.partition_point(|&size| (size as usize) < wanted);
        let count = if wanted == 0 { 0 } else { SIZES[size] as usize };
        let new: Vec<_> = iter::repeat_with(Bucket::empty).take(count).collect();
        let (mut handles, new_bits) = (vec![None; 8 * self.buckets.len()], place_bits(count));
        for (at, bucket) in self.buckets.iter().enumerate() {
            self.buckets.get(at + AHEAD).inspect(|ahead| prefetch_nodes(ahead));
            for lane in bucket.tags().full() {
                if let Some((node, raw)) = self.node_in(bucket, lane).zip(bucket.node(lane)) {
                    let (from, to, id) =
                        (Place::new(at, lane), link(&new, node.id().code(), raw), node.id());
                    handles[from.0 as usize] =
                        Some((self.handle(from, id), Handle::new(to, id, new_bits)));
                    placed(to.bucket(), count, node);
                }
            }
        }
        let moves = Moves { handles, place_bits: self.place_bits };
        let old = self.publish(new, size);
        self.replaced.push(old);
        moves
    }

    fn publish(&mut self, new: Vec<Bucket<K, V>>, size: usize) -> Vec<Bucket<K, V>> {
        let root = match new.is_empty() {
            true => ptr::null_mut(),
            false => new.as_ptr().cast_mut().map_addr(|address| address | size),
        };
        self.index.roots[self.shard].store(root, Release);
        self.place_bits = place_bits(new.len());
        mem::replace(&mut self.buckets, new)
    }

    /// Unlinks every node, in O(1) time. [`Writer::retire_cleared`] goes on from there.
    pub(in crate::cache) fn clear(&mut self) {
        let (count, old) = (self.buckets.len(), self.publish(Vec::new(), 0));
        self.cleared.extend((count > 0).then_some((old, count)));
        self.len = 0;
    }

    #[inline]
    pub(in crate::cache) fn has_cleared(&self) -> bool {
        !self.cleared.is_empty()
    }

    /// Retires the nodes of up to so many buckets that were cleared, and shows each to `visit`.
    pub(in crate::cache) fn retire_cleared(
        &mut self,
        buckets: usize,
        mut visit: impl FnMut(Ref<'_, K, V>),
    ) {
        let Some((table, end)) = self.cleared.last_mut() else { return };
        let (start, first) = (end.saturating_sub(buckets), self.retired.len());
        for bucket in &table[start..mem::replace(end, start)] {
            prefetch_nodes(bucket);
            self.retired.extend(bucket.tags().full().map(|lane| retire(bucket, lane)));
        }
        if start == 0 {
            self.replaced.extend(self.cleared.pop().map(|(table, _)| table));
        }
        for &Retired(node, _) in &self.retired[first..] {
            // SAFETY: The writer owns a retired node.
            visit(unsafe { Ref::new(node) });
        }
    }

    #[inline]
    pub(in crate::cache) fn retired(&self) -> usize {
        self.retired.len()
    }

    /// About how many hazards [`Writer::reclaim`] has to read.
    pub(in crate::cache) fn readers(&self) -> usize {
        self.index.readers.len()
    }

    /// Makes spare the retired nodes that no reader can see, and frees such tables.
    pub(in crate::cache) fn reclaim(&mut self) {
        self.index.readers.scan(&mut self.hazards);
        let hazards = &self.hazards;
        self.replaced.retain(|table| {
            let Range { start, end } = table.as_ptr_range();
            hazards.iter().any(|hazard| (start.addr()..end.addr()).contains(hazard))
        });
        // A reader of an old table may reach nodes that were retired from other buckets since.
        if !self.replaced.is_empty() {
            return;
        }
        let is_covered = |address: usize| hazards.binary_search(&address).is_ok();
        self.spare.reserve_exact(self.retired.len());
        self.retired.retain(|&Retired(node, bucket)| {
            let is_held = is_covered(bucket) || is_covered(node.addr().get());
            if !is_held {
                // SAFETY: The node was unlinked before the scan, and no hazard covers it. This is
                // the table's share, which leaves `retired` here.
                self.spare.push(unsafe { Owned::from_raw(node) });
            }
            is_held
        });
    }

    /// Hands over the spare nodes, to be dropped.
    pub(in crate::cache) fn take_spare(&mut self) -> Vec<Owned<K, V>> {
        if self.retired.is_empty() {
            self.retired = Vec::new();
        }
        mem::take(&mut self.spare)
    }

    #[inline]
    pub(in crate::cache) fn spare(&self) -> usize {
        self.spare.len()
    }

    /// Whether it still has a node or a table that has left.
    pub(in crate::cache) fn has_garbage(&self) -> bool {
        self.retired.len() + self.spare.len() + self.cleared.len() + self.replaced.len() > 0
    }
}

impl<K, V> Drop for Writer<K, V> {
    /// It leaks what a hazard covers. Only one of a thread that was lost to a `fork` can remain.
    fn drop(&mut self) {
        self.clear();
        while self.has_cleared() {
            self.retire_cleared(usize::MAX, |_| {});
        }
        self.reclaim();
        self.replaced.drain(..).for_each(mem::forget);
    }
}

#[inline]
fn retire<K, V>(bucket: &Bucket<K, V>, lane: usize) -> Retired<K, V> {
    Retired(bucket.node(lane).expect("the lane is full"), ptr::from_ref(bucket).addr())
}

/// There must be an empty lane somewhere.
#[inline]
fn link<K, V>(buckets: &[Bucket<K, V>], code: Code, node: NonNull<Node<K, V>>) -> Place {
    let (mut at, mut tag) = (code.home(buckets.len()), Tag::at_home(code));
    loop {
        let bucket = &buckets[at];
        if let Some(lane) = bucket.tags().first_empty() {
            bucket.fill(lane, tag, node);
            return Place::new(at, lane);
        }
        bucket.set_overflow(tag);
        (at, tag) = (bucket::after(at, buckets.len()), tag.displaced());
    }
}

/// Clears the overflow bits that only a key which has left the bucket `at` needed.
#[inline(never)]
fn clear_overflows<K, V>(buckets: &[Bucket<K, V>], mut at: usize, tag: Tag) {
    loop {
        let before = at.checked_sub(1).unwrap_or(buckets.len() - 1);
        if buckets[at].tags().needs_overflow_before(tag)
            || !buckets[before].tags().has_overflowed(tag)
        {
            return;
        }
        buckets[before].clear_overflow(tag);
        at = before;
    }
}

fn prefetch_nodes<K, V>(bucket: &Bucket<K, V>) {
    bucket.tags().full().for_each(|lane| prefetch_lane(bucket, lane));
}

#[inline]
fn prefetch_lane<K, V>(bucket: &Bucket<K, V>, lane: usize) {
    prefetch_address(bucket.node(lane).map_or(ptr::null_mut(), NonNull::as_ptr).cast());
}
