//! [`Mailbox`]: how anyone sends a reader what it did not ask for, or hangs up on it.

use std::collections::VecDeque;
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
    taken: u64,
    wakers: Vec<Waker>,
}

impl<L> Default for Mailbox<L> {
    fn default() -> Self {
        let contents =
            Contents { letters: VecDeque::new(), bytes: 0, taken: 0, wakers: Vec::new() };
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
        if contents.bytes > MAX_UNREAD_BYTES {
            (contents.letters, contents.bytes) = (farewell().into_iter().collect(), 0);
            self.has_mail.store(true, Ordering::Release);
            self.closed.store(true, Ordering::Release);
        } else {
            contents.letters.push_back(letter);
            self.has_mail.store(true, Ordering::Release);
        }
        if !contents.wakers.is_empty() {
            wakers.append(&mut contents.wakers);
        }
        true
    }

    /// Has the reader look again, with nothing posted.
    pub(crate) fn nudge(&self, wakers: &mut Vec<Waker>) {
        wakers.append(&mut self.contents.lock().wakers);
    }

    /// Refuses any more letters. Those that are here can still be taken.
    pub(crate) fn close(&self) {
        let mut contents = self.contents.lock();
        self.closed.store(true, Ordering::Release);
        let wakers = std::mem::take(&mut contents.wakers);
        drop(contents);
        wakers.into_iter().for_each(Waker::wake);
    }

    #[inline(always)]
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

    /// Wakes `waker` once, at the next letter or at closing. Call this first, and then look.
    pub(crate) fn watch(&self, waker: &Waker) {
        let wakers = &mut self.contents.lock().wakers;
        if !wakers.iter().any(|known| known.will_wake(waker)) {
            wakers.push(waker.clone());
        }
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
            let MailWait { timer, watcher, .. } = &mut wait;
            timer.block_unless(keyspace, |waker| {
                self.watch(watcher.insert(waker.clone()));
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
            wait.unwatch();
            self.watch(wait.watcher.insert(cx.waker().clone()));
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
    watcher: Option<Waker>,
}

impl<'a, L> MailWait<'a, L> {
    fn begin(
        mailbox: &'a Mailbox<L>,
        keyspace: &'a Keyspace,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let terms = Terms::new(Kind::String, []);
        let timer = keyspace.with_scope(Shards::NONE, |scope| scope.wait(terms, timeout, |_| None));
        Ok(Self { mailbox, keyspace, timer: timer??, watcher: None })
    }

    fn unwatch(&mut self) {
        if let Some(waker) = self.watcher.take() {
            self.mailbox.contents.lock().wakers.retain(|known| !known.will_wake(&waker));
        }
    }
}

impl<L> Drop for MailWait<'_, L> {
    fn drop(&mut self) {
        self.unwatch();
        self.timer.withdraw(self.keyspace, |_, ()| {});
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
        assert!(mailbox.contents.lock().wakers.is_empty());
    }
}
