//! [`Checker`]: summing a file as it is loaded, on another thread if it is large.

use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use super::format::Checksum;

/// A shorter file's checksum takes less time than starting a thread.
const IN_PARALLEL_FROM: usize = 1 << 20;
const PIECE_BYTES: usize = 256 << 10;

pub(super) enum Checker {
    Here {
        checksum: Checksum,
        bytes: usize,
    },
    /// The thread ends once the sender is dropped.
    Elsewhere(SyncSender<Vec<u8>>, JoinHandle<Checksum>),
}

impl Checker {
    pub(super) fn new() -> Self {
        Self::Here { checksum: Checksum::new(), bytes: 0 }
    }

    pub(super) fn update(&mut self, more: &[u8]) {
        if let Self::Here { checksum, bytes } = self
            && *bytes + more.len() >= IN_PARALLEL_FROM
            && let Some(elsewhere) = Self::spawn(checksum.clone())
        {
            *self = elsewhere;
        }
        match self {
            Self::Here { checksum, bytes } => {
                checksum.update(more);
                *bytes += more.len();
            }
            Self::Elsewhere(sender, _) => {
                more.chunks(PIECE_BYTES).for_each(|piece| _ = sender.send(piece.to_vec()));
            }
        }
    }

    fn spawn(mut checksum: Checksum) -> Option<Self> {
        let (sender, pieces) = mpsc::sync_channel::<Vec<u8>>(2);
        let thread = thread::Builder::new().spawn(move || {
            pieces.iter().for_each(|piece| checksum.update(&piece));
            checksum
        });
        Some(Self::Elsewhere(sender, thread.ok()?))
    }

    pub(super) fn finish(self) -> Checksum {
        match self {
            Self::Here { checksum, .. } => checksum,
            Self::Elsewhere(sender, thread) => {
                drop(sender);
                thread.join().expect("summing does not panic")
            }
        }
    }
}
