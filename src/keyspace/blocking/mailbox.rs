//! [`Mailbox`]: how anyone sends a reader what it did not ask for, or hangs up on it.

use std::collections::{BTreeMap, VecDeque};
use std::future;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use super::wait::Wait;
use super::waiters::Terms;
use crate::error::Result;
use crate::keyspace::Keyspace;
use crate::keyspace::key::Shards;
use crate::keyspace::notify::Message;
use crate::kind::Kind;

/// A reader that leaves more than this unread is cut off, as a subscriber of Redis's is.
pub(crate) const MAX_UNREAD_BYTES: usize = 32 << 20;

/// What each letter counts for, besides its text.
const ENVELOPE_BYTES: usize = 64;

/// What a mailbox holds.
pub(crate) trait Letter {
    /// About how many bytes of text it has.
    fn text_len(&self) -> usize;
}

impl Letter for Arc<Message> {
    #[inline]
    fn text_len(&self) -> usize {
        self.channel.len() + self.payload.len() + self.pattern.as_ref().map_or(0, |text| text.len())
    }
}

/// Posting never waits for the reader, and may be done under any lock.
pub(crate) struct Mailbox<L> {
    /// Lets the reader look without locking.
    has_mail: AtomicBool,
    closed: AtomicBool,
    contents: Mutex<Contents<L>>,
}

struct Contents<L> {
    letters: VecDeque<L>,
    bytes: usize,
    most_bytes: usize,
    taken: u64,
    /// The reader that polls by itself. Any letter wakes it.
    watcher: Option<Waker>,
    /// The calls that wait, by their ids. Each letter wakes the first.
    waiters: BTreeMap<u64, Waker>,
}

impl<L> Contents<L> {
    fn take_all_wakers(&mut self) -> impl Iterator<Item = Waker> + use<L> {
        self.watcher.take().into_iter().chain(std::mem::take(&mut self.waiters).into_values())
    }

    fn take_first_waiter(&mut self) -> Option<Waker> {
        self.waiters.pop_first().map(|(_, waker)| waker)
    }
}

impl<L> Default for Mailbox<L> {
    fn default() -> Self {
        let contents = Contents {
            letters: VecDeque::new(),
            bytes: 0,
            most_bytes: MAX_UNREAD_BYTES,
            taken: 0,
            watcher: None,
            waiters: BTreeMap::new(),
        };
        Self { has_mail: false.into(), closed: false.into(), contents: Mutex::new(contents) }
    }
}

impl<L: Letter> Mailbox<L> {
    /// Queues a letter, and adds to `wakers` those that the caller must wake.
    ///
    /// One letter too many closes the mailbox, and leaves only the `farewell` in it. Returns
    /// whether the mailbox was open.
    #[inline]
    pub(crate) fn post(
        &self,
        letter: L,
        farewell: impl FnOnce() -> Option<L>,
        wakers: &mut Vec<Waker>,
    ) -> bool {
        let mut contents = self.contents.lock();
        if self.is_closed() {
            return false;
        }
        contents.bytes += ENVELOPE_BYTES + letter.text_len();
        if contents.bytes > contents.most_bytes {
            (contents.letters, contents.bytes) = (farewell().into_iter().collect(), 0);
            self.has_mail.store(true, Ordering::Release);
            self.closed.store(true, Ordering::Release);
            wakers.extend(contents.take_all_wakers());
        } else {
            contents.letters.push_back(letter);
            self.has_mail.store(true, Ordering::Release);
            wakers.extend(contents.watcher.take());
            wakers.extend(contents.take_first_waiter());
        }
        true
    }

    /// Replaces [`MAX_UNREAD_BYTES`].
    #[cfg(feature = "fake")]
    pub(crate) fn set_limit(&self, most_bytes: usize) {
        self.contents.lock().most_bytes = most_bytes;
    }

    #[cfg(feature = "fake")]
    pub(crate) fn unread_bytes(&self) -> usize {
        if self.has_mail.load(Ordering::Acquire) { self.contents.lock().bytes } else { 0 }
    }

    /// Has the reader look again, with nothing posted.
    pub(crate) fn nudge(&self, wakers: &mut Vec<Waker>) {
        wakers.extend(self.contents.lock().take_all_wakers());
    }

    /// Refuses any more letters. Those that are here can still be taken.
    pub(crate) fn close(&self) {
        let mut contents = self.contents.lock();
        self.closed.store(true, Ordering::Release);
        let wakers = contents.take_all_wakers();
        drop(contents);
        wakers.for_each(Waker::wake);
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    /// Takes the oldest letter.
    #[inline]
    pub(crate) fn take(&self) -> Option<L> {
        if !self.has_mail.load(Ordering::Acquire) {
            return None;
        }
        let Contents { letters, bytes, taken, .. } = &mut *self.contents.lock();
        let letter = letters.pop_front();
        *taken += u64::from(letter.is_some());
        *bytes = bytes.saturating_sub(letter.as_ref().map_or(0, L::text_len) + ENVELOPE_BYTES);
        if letters.is_empty() {
            self.has_mail.store(false, Ordering::Release);
            letters.shrink_to(1024);
        }
        letter
    }

    /// The places of the waiting letters, among all that were ever posted.
    pub(crate) fn places(&self) -> Range<u64> {
        let contents = self.contents.lock();
        contents.taken..contents.taken + contents.letters.len() as u64
    }

    /// Wakes `waker` once, at the next letter or at closing, in place of any that was given before.
    /// Call this first, and then look.
    pub(crate) fn watch(&self, waker: &Waker) {
        let mut contents = self.contents.lock();
        if !contents.watcher.as_ref().is_some_and(|known| known.will_wake(waker)) {
            let _old = contents.watcher.replace(waker.clone());
            // Dropping a waker may drop its task, and so call back.
            drop(contents);
        }
    }

    /// Like [`Mailbox::watch`], for one of several calls that wait.
    fn enqueue(&self, id: u64, waker: &Waker) {
        let _old = self.contents.lock().waiters.insert(id, waker.clone());
    }

    /// Sleeps until `look` finds something. Returns `None` after a timeout.
    pub(crate) fn wait<R>(
        &self,
        keyspace: &Keyspace,
        timeout: Option<Duration>,
        mut look: impl FnMut() -> Option<R>,
    ) -> Result<Option<R>> {
        let mut found = look();
        if found.is_none() && timeout != Some(Duration::ZERO) {
            let mut wait = MailWait::begin(self, keyspace, timeout)?;
            let id = wait.timer.id();
            wait.timer.block_unless(keyspace, |waker| {
                self.enqueue(id, waker);
                found = look();
                found.is_some()
            });
        }
        Ok(found)
    }

    /// Like [`Mailbox::wait`], as a future.
    pub(crate) async fn wait_async<R>(
        &self,
        keyspace: &Keyspace,
        timeout: Option<Duration>,
        mut look: impl FnMut() -> Option<R>,
    ) -> Result<Option<R>> {
        match look() {
            None if timeout != Some(Duration::ZERO) => {}
            found => return Ok(found),
        }
        let mut wait = MailWait::begin(self, keyspace, timeout)?;
        let found = future::poll_fn(|cx| {
            self.enqueue(wait.timer.id(), cx.waker());
            match look() {
                None => wait.timer.poll(keyspace, cx).map(|_| None),
                found => Poll::Ready(found),
            }
        });
        Ok(found.await)
    }
}

/// One wait on a mailbox. However it ends, it leaves no timer and no waker behind.
struct MailWait<'a, L> {
    mailbox: &'a Mailbox<L>,
    keyspace: &'a Keyspace,
    /// A wait on no key, which only its timeout ends.
    timer: Wait<()>,
}

impl<'a, L> MailWait<'a, L> {
    fn begin(
        mailbox: &'a Mailbox<L>,
        keyspace: &'a Keyspace,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let terms = Terms::new(Kind::String, []);
        let timer = keyspace.with_scope(Shards::NONE, |scope| scope.wait(terms, timeout, |_| None));
        Ok(Self { mailbox, keyspace, timer: timer?? })
    }
}

impl<L> Drop for MailWait<'_, L> {
    fn drop(&mut self) {
        let mut contents = self.mailbox.contents.lock();
        let _own = contents.waiters.remove(&self.timer.id());
        // It may have been woken for a letter that it did not take.
        let next = if contents.letters.is_empty() { None } else { contents.take_first_waiter() };
        drop(contents);
        next.into_iter().for_each(Waker::wake);
        self.timer.withdraw(self.keyspace);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keyspace::Settings;

    impl Letter for usize {
        fn text_len(&self) -> usize {
            *self
        }
    }

    #[test]
    fn only_unread_letters_count_towards_the_limit() {
        let mailbox = Mailbox::default();
        let post = || mailbox.post(MAX_UNREAD_BYTES / 3, || Some(1), &mut Vec::new());
        for _ in 0..4 {
            assert!(post() && mailbox.take().is_some());
        }
        assert!(post() && post() && !mailbox.is_closed());
        assert!(post() && mailbox.is_closed() && !post());
        assert_eq!([mailbox.take(), mailbox.take()], [Some(1), None]);
    }

    #[test]
    fn a_wait_that_times_out_leaves_no_waker() {
        let (mailbox, keyspace) = (Mailbox::<usize>::default(), Keyspace::new(Settings::default()));
        let found = mailbox.wait(&keyspace, Some(Duration::from_millis(1)), || mailbox.take());
        assert_eq!(found, Ok(None));
        assert!(mailbox.contents.lock().waiters.is_empty());
    }
}
