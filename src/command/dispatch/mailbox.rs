//! [`Mailbox`]: how anyone sends a client a message that it did not ask for, or hangs up on it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use parking_lot::{Mutex, MutexGuard};

use crate::command::Reply;

/// A client that leaves more than this unread is cut off, as a subscriber of Redis's is.
const LIMIT_BYTES: usize = 32 << 20;

/// Posting never waits for the client, and may be done under any lock.
#[derive(Default)]
pub(crate) struct Mailbox {
    /// Lets the client look before each command without locking.
    has_mail: AtomicBool,
    closed: AtomicBool,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    messages: VecDeque<Reply>,
    bytes: usize,
    wakers: Vec<Waker>,
}

impl Mailbox {
    /// Queues a message. A client that speaks RESP2 gets a [`Reply::Push`] as an array.
    pub(crate) fn post(&self, message: Reply) {
        let mut contents = self.contents.lock();
        if self.is_closed() {
            return;
        }
        contents.bytes += message.approximate_len();
        if contents.bytes > LIMIT_BYTES {
            (contents.messages, contents.bytes) = (VecDeque::new(), 0);
            self.closed.store(true, Ordering::Release);
        } else {
            contents.messages.push_back(message);
            self.has_mail.store(true, Ordering::Release);
        }
        wake(contents);
    }

    /// Ends the connection. It runs no more commands, and gets the replies of those that ran.
    pub(crate) fn close(&self) {
        let contents = self.contents.lock();
        self.closed.store(true, Ordering::Release);
        wake(contents);
    }

    #[inline(always)]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    /// Takes the oldest message.
    #[inline]
    pub(crate) fn take(&self) -> Option<Reply> {
        if !self.has_mail.load(Ordering::Acquire) {
            return None;
        }
        let mut contents = self.contents.lock();
        let message = contents.messages.pop_front();
        contents.bytes -= message.as_ref().map_or(0, Reply::approximate_len);
        self.has_mail.store(!contents.messages.is_empty(), Ordering::Release);
        message
    }

    /// Wakes `waker` once, at the next message or at closing. Call this first, and then look.
    pub(crate) fn watch(&self, waker: &Waker) {
        let wakers = &mut self.contents.lock().wakers;
        if !wakers.iter().any(|known| known.will_wake(waker)) {
            wakers.push(waker.clone());
        }
    }
}

fn wake(mut contents: MutexGuard<'_, Contents>) {
    let wakers = std::mem::take(&mut contents.wakers);
    drop(contents);
    wakers.into_iter().for_each(Waker::wake);
}

impl Reply {
    /// About how many bytes it takes on the wire.
    fn approximate_len(&self) -> usize {
        const FRAMING: usize = 8;
        FRAMING
            + match self {
                Self::Status(text) | Self::Bulk(text) => text.len(),
                Self::Array(items) | Self::Push(items) => {
                    items.iter().map(Self::approximate_len).sum()
                }
                _ => 0,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unread_messages_count_towards_the_limit() {
        let mailbox = Mailbox::default();
        let message = || Reply::Push(vec![Reply::bulk(vec![0; LIMIT_BYTES / 3])]);
        for _ in 0..4 {
            mailbox.post(message());
            assert!(mailbox.take().is_some());
        }
        (0..2).for_each(|_| mailbox.post(message()));
        assert!(!mailbox.is_closed());
        mailbox.post(message());
        assert!(mailbox.is_closed() && mailbox.take().is_none());
    }
}
