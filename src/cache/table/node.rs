//! One entry's allocation.
//!
//! ```text
//! | id | uses | shape | owners | key | value | field | field | ...
//! ```
//!
//! A node has only the fields that its entry needs, so a cache pays nothing for a kind of deadline
//! that it does not use. Its shape says which those are, and whether there is a value.

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU16};

use super::hash::Id;
use crate::engine::wake::contain_panic;
use crate::prefetch::{prefetch_pointees, prefetch_to_write};

/// A number that an entry may have. Times are milliseconds since 1970.
#[derive(Clone, Copy)]
pub(in crate::cache) enum Field {
    /// When its TTL ends.
    Expires,
    /// When it will have gone unread for too long.
    Idle,
    /// When it is next to be refreshed.
    Refresh,
    Weight,
}

/// See [`Owned::drop_all`].
const FEWEST_TO_MERGE: usize = 32;
const LARGE_BLOCK: usize = 2048;

const FIELDS: usize = 4;
const ALL_FIELDS: u8 = (1 << FIELDS) - 1;
const NO_VALUE: u8 = 1 << FIELDS;

/// How many fields a shape has. Not every x86-64 has an instruction for counting bits.
#[inline]
fn count_fields(shape: u8) -> usize {
    const COUNTS: [u8; 1 << FIELDS] = [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4];
    COUNTS[usize::from(shape & ALL_FIELDS)].into()
}

/// The fields of a node that is yet to be made.
#[derive(Clone, Copy, Default)]
pub(in crate::cache) struct Fields {
    present: u8,
    values: [i64; FIELDS],
}

impl Fields {
    pub(in crate::cache) const NONE: Self = Self { present: 0, values: [0; FIELDS] };

    #[inline]
    pub(in crate::cache) fn get(&self, field: Field) -> Option<i64> {
        (self.present & 1 << field as u8 != 0).then(|| self.values[field as usize])
    }

    #[inline]
    pub(in crate::cache) fn set(&mut self, field: Field, value: Option<i64>) {
        self.present =
            self.present & !(1 << field as u8) | u8::from(value.is_some()) << field as u8;
        self.values[field as usize] = value.unwrap_or(0);
    }
}

/// What a node is made from. An entry with no value remembers that its key is absent.
pub(in crate::cache) struct Draft<'a, K, V> {
    pub(in crate::cache) key: K,
    pub(in crate::cache) value: Option<V>,
    pub(in crate::cache) fields: &'a Fields,
}

impl<K, V> Draft<'_, K, V> {
    #[inline]
    fn shape(&self) -> u8 {
        self.fields.present | if self.value.is_none() { NO_VALUE } else { 0 }
    }
}

pub(super) struct Node<K, V> {
    id: Id,
    uses: AtomicU8,
    shape: u8,
    /// The table is one owner until no reader can see the node. Each other is a thread or a notice.
    owners: AtomicU16,
    key: K,
    /// Initialized unless the shape has `NO_VALUE`.
    value: MaybeUninit<V>,
}

impl<K, V> Node<K, V> {
    const FIELDS_AT: usize = size_of::<Self>().next_multiple_of(align_of::<AtomicI64>());

    #[inline]
    fn layout(shape: u8) -> Layout {
        let size = Self::FIELDS_AT + count_fields(shape) * size_of::<AtomicI64>();
        Layout::from_size_align(size, align_of::<(Self, AtomicI64)>()).expect("a node fits")
    }

    /// # Safety
    ///
    /// `node` must have the layout for the draft's shape, and nothing else may be using it.
    #[inline(always)]
    unsafe fn write(node: NonNull<Self>, id: Id, uses: u8, draft: Draft<'_, K, V>) {
        let (shape, Draft { key, value, fields }) = (draft.shape(), draft);
        let value = value.map_or(MaybeUninit::uninit(), MaybeUninit::new);
        // SAFETY: The layout starts with a `Node`.
        unsafe { node.write(Self { id, uses: uses.into(), shape, owners: 1.into(), key, value }) };
        if fields.present != 0 {
            let present = (0..FIELDS).filter(|field| fields.present & 1 << field != 0);
            for (at, field) in present.enumerate() {
                // SAFETY: The layout has room for each field that is present.
                unsafe { Self::field(node, at).write(fields.values[field].into()) };
            }
        }
    }

    /// # Safety
    ///
    /// `node` must be allocated with more than `at` fields.
    #[inline]
    unsafe fn field(node: NonNull<Self>, at: usize) -> NonNull<AtomicI64> {
        // SAFETY: The offset is within the allocation.
        unsafe { node.byte_add(Self::FIELDS_AT + at * size_of::<AtomicI64>()).cast() }
    }

    /// # Safety
    ///
    /// `node` must be initialized and have no other user. It is not initialized afterwards.
    #[inline]
    unsafe fn take(node: NonNull<Self>) -> Leftover<K, V> {
        // SAFETY: The caller gives the contents up.
        let Self { shape, key, value, .. } = unsafe { node.read() };
        // SAFETY: The shape says that there is a value.
        let value = (shape & NO_VALUE == 0).then(|| unsafe { value.assume_init() });
        Leftover::new(key, value)
    }
}

/// A key and a value that have left, to be dropped once no lock is held.
///
/// They are seldom the dropping call's own, so a panic in their destructors goes no further.
#[must_use]
pub(in crate::cache) struct Leftover<K, V>(Option<(K, Option<V>)>);

impl<K, V> Leftover<K, V> {
    pub(in crate::cache) const NONE: Self = Self(None);

    #[inline]
    pub(in crate::cache) fn new(key: K, value: Option<V>) -> Self {
        Self(mem::needs_drop::<(K, V)>().then_some((key, value)))
    }
}

impl<K, V> Drop for Leftover<K, V> {
    #[inline]
    fn drop(&mut self) {
        if mem::needs_drop::<(K, V)>()
            && let Some((key, value)) = self.0.take()
        {
            contain_panic(|| drop(key));
            contain_panic(|| drop(value));
        }
    }
}

/// A borrowed node.
pub(in crate::cache) struct Ref<'a, K, V> {
    node: NonNull<Node<K, V>>,
    borrow: PhantomData<&'a Node<K, V>>,
}

impl<K, V> Clone for Ref<'_, K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Ref<'_, K, V> {}

impl<'a, K, V> Ref<'a, K, V> {
    /// # Safety
    ///
    /// The node must have an owner, and not be reused, for all of `'a`.
    #[inline]
    pub(super) unsafe fn new(node: NonNull<Node<K, V>>) -> Self {
        Self { node, borrow: PhantomData }
    }

    #[inline]
    fn get(self) -> &'a Node<K, V> {
        // SAFETY: The node lasts for `'a`, and only its atomics change.
        unsafe { self.node.as_ref() }
    }

    /// Tells the node from any other that exists at the same time.
    #[inline]
    pub(in crate::cache) fn address(self) -> usize {
        self.node.addr().get()
    }

    #[inline]
    pub(in crate::cache) fn id(self) -> Id {
        self.get().id
    }

    #[inline]
    pub(in crate::cache) fn key(self) -> &'a K {
        &self.get().key
    }

    #[inline]
    pub(in crate::cache) fn value(self) -> Option<&'a V> {
        let node = self.get();
        // SAFETY: The shape says that there is a value.
        (node.shape & NO_VALUE == 0).then(|| unsafe { node.value.assume_init_ref() })
    }

    /// The policy's count. Threads that race may lose a use.
    #[inline]
    pub(in crate::cache) fn uses(self) -> &'a AtomicU8 {
        &self.get().uses
    }

    /// Whether it has any field that is a time.
    #[inline]
    pub(in crate::cache) fn is_timed(self) -> bool {
        self.get().shape & ALL_FIELDS & !(1 << Field::Weight as u8) != 0
    }

    /// When its TTL ends, if it has one and no idle limit.
    #[inline]
    pub(in crate::cache) fn fixed_deadline(self) -> Option<i64> {
        self.load(Field::Expires).filter(|_| self.field(Field::Idle).is_none())
    }

    #[inline]
    pub(in crate::cache) fn field(self, field: Field) -> Option<&'a AtomicI64> {
        let (shape, bit) = (self.get().shape, 1 << field as u8);
        // SAFETY: The node has this field, after those with lower bits, and lasts for `'a`.
        (shape & bit != 0)
            .then(|| unsafe { Node::field(self.node, count_fields(shape & (bit - 1))).as_ref() })
    }

    #[inline]
    pub(in crate::cache) fn load(self, field: Field) -> Option<i64> {
        self.field(field).map(|field| field.load(Relaxed))
    }

    /// Keeps the node for longer than it is borrowed.
    pub(in crate::cache) fn to_owned(self) -> Owned<K, V> {
        let counted = self.get().owners.fetch_update(Relaxed, Relaxed, |n| n.checked_add(1));
        counted.expect("fewer than 65,535 threads hold one entry");
        Owned { node: self.node, contents: PhantomData }
    }
}

/// A share in a node, as an `Arc` is. The last one drops the key and the value.
pub(in crate::cache) struct Owned<K, V> {
    node: NonNull<Node<K, V>>,
    contents: PhantomData<(K, V)>,
}

// SAFETY: As for `Arc`: owners on several threads share the contents, and any may drop them.
unsafe impl<K: Send + Sync, V: Send + Sync> Send for Owned<K, V> {}
// SAFETY: The same, since a borrow can make another owner.
unsafe impl<K: Send + Sync, V: Send + Sync> Sync for Owned<K, V> {}

impl<K, V> Owned<K, V> {
    #[inline]
    pub(in crate::cache) fn new(id: Id, uses: u8, draft: Draft<'_, K, V>) -> Self {
        let layout = Node::<K, V>::layout(draft.shape());
        // SAFETY: A node has an id, so its size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc(layout) });
        let node = memory.unwrap_or_else(|| alloc::handle_alloc_error(layout)).cast();
        // SAFETY: The memory is new, and has the draft's layout.
        unsafe { Node::write(node, id, uses, draft) };
        Self { node, contents: PhantomData }
    }

    #[inline]
    pub(in crate::cache) fn get(&self) -> Ref<'_, K, V> {
        // SAFETY: `self` is an owner, and reuse takes the only owner by value.
        unsafe { Ref::new(self.node) }
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch_to_write(self.node.as_ptr().cast());
    }

    /// Starts fetching what the key and the value point at, if dropping them is likely to go there.
    #[inline]
    pub(super) fn prefetch_contents(&mut self) {
        if mem::needs_drop::<(K, V)>() && self.get().get().owners.load(Acquire) == 1 {
            // SAFETY: `self` is the only owner, and no reader can see a node that is `Owned` alone.
            let node = unsafe { self.node.as_mut() };
            prefetch_pointees(&mut node.key);
            prefetch_pointees(&mut node.value);
        }
    }

    /// Whether [`Owned::reuse`] can put the draft in this node's memory.
    #[inline]
    pub(super) fn can_hold(&self, draft: &Draft<'_, K, V>) -> bool {
        let node = self.get().get();
        (node.shape ^ draft.shape()) & ALL_FIELDS == 0 && node.owners.load(Acquire) == 1
    }

    /// # Safety
    ///
    /// [`Owned::can_hold`] must have accepted the draft.
    #[inline(always)]
    pub(super) unsafe fn reuse(
        self,
        id: Id,
        uses: u8,
        draft: Draft<'_, K, V>,
    ) -> (Self, Leftover<K, V>) {
        // SAFETY: `self` is the only owner, and the node is written again at once.
        let leftover = unsafe { Node::take(self.node) };
        // SAFETY: It has the same fields as the draft, and so the same layout.
        unsafe { Node::write(self.node, id, uses, draft) };
        (self, leftover)
    }

    #[inline]
    pub(super) fn into_raw(self) -> NonNull<Node<K, V>> {
        mem::ManuallyDrop::new(self).node
    }

    /// # Safety
    ///
    /// `node` must be from [`Owned::into_raw`], once, and out of the reach of readers.
    #[inline]
    pub(super) unsafe fn from_raw(node: NonNull<Node<K, V>>) -> Self {
        Self { node, contents: PhantomData }
    }

    /// Drops nodes, and has the allocator merge their memory now.
    ///
    /// glibc puts that off until a large block is next wanted from the heap that they came from.
    /// After millions of nodes, whichever call that is would stall for half a second. Growing the
    /// last node's memory is such a request.
    pub(in crate::cache) fn drop_all(mut nodes: Vec<Self>) {
        let last = (nodes.len() >= FEWEST_TO_MERGE).then(|| nodes.pop()).flatten();
        drop(nodes);
        if let Some(last) = last {
            // SAFETY: The node is not dropped as well.
            unsafe { mem::ManuallyDrop::new(last).release(LARGE_BLOCK) };
        }
    }

    /// Gives up the share. If it is the last, grows the memory to `size` bytes and frees it.
    ///
    /// # Safety
    ///
    /// `self` must not be used or dropped afterwards.
    #[inline]
    unsafe fn release(&self, size: usize) {
        let (owners, shape) = (&self.get().get().owners, self.get().get().shape);
        if owners.load(Acquire) != 1 && owners.fetch_sub(1, AcqRel) != 1 {
            return;
        }
        // SAFETY: This was the last owner.
        let leftover = unsafe { Node::take(self.node) };
        let (mut memory, mut layout) = (self.node.as_ptr().cast(), Node::<K, V>::layout(shape));
        if size > layout.size()
            && let Ok(larger) = Layout::from_size_align(size, layout.align())
            // SAFETY: The node was allocated with `layout`, and `size` makes a valid one too.
            && let Some(grown) = NonNull::new(unsafe { alloc::realloc(memory, layout, size) })
        {
            // The compiler may leave out an allocation that nothing uses.
            (memory, layout) = (std::hint::black_box(grown.as_ptr()), larger);
        }
        // SAFETY: The memory is allocated with `layout`.
        unsafe { alloc::dealloc(memory, layout) };
        drop(leftover);
    }
}

impl<K, V> Drop for Owned<K, V> {
    fn drop(&mut self) {
        // SAFETY: Nothing uses `self` after this.
        unsafe { self.release(0) };
    }
}
