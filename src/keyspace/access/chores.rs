//! Work for a destructor that needs the store's locks, and may be running under one.

use std::mem;
use std::sync::{Arc, Weak};

use crate::engine::background::Task;
use crate::engine::sync::Mutex;
use crate::keyspace::Keyspace;

type Chore = Box<dyn FnOnce(&Arc<Keyspace>) + Send>;

pub(super) struct Chores {
    queue: Mutex<Vec<Chore>>,
    task: Task,
}

impl Chores {
    pub(super) fn new(keyspace: &Weak<Keyspace>) -> Self {
        let task = Keyspace::task(keyspace, |keyspace| {
            let chores = mem::take(&mut *keyspace.chores.queue.lock());
            chores.into_iter().for_each(|chore| chore(keyspace));
            None
        });
        Self { queue: Mutex::default(), task }
    }
}

impl Keyspace {
    /// Runs `chore` now, or in the background if this thread holds one of the store's locks.
    pub(crate) fn when_unlocked(&self, chore: impl FnOnce(&Arc<Self>) + Send + 'static) {
        if self.check_reentry().is_ok() {
            return chore(&self.to_arc());
        }
        self.chores.queue.lock().push(Box::new(chore));
        self.chores.task.run_now();
    }
}
