//! A fake's periodic work: closing idle clients, and saving at the save points.
//!
//! Both are off unless a setting turns them on, and until then no thread wakes for them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::clock::{Alarm, Sleeper};
use crate::command::session::Server;
use crate::command::table::TABLE;
use crate::engine::background::Task;
use crate::handle::Store;
use crate::keyspace::{Scope, Shards};

const PERIOD: Duration = Duration::from_millis(100);

/// Runs in the background, and whenever the clock jumps, until it is dropped.
pub(super) struct Cron {
    store: Store,
    server: Arc<Server>,
    task: Arc<Task>,
}

impl Cron {
    pub(super) fn start(store: &Store, server: &Arc<Server>) -> Arc<Self> {
        let cron = Arc::<Self>::new_cyclic(|this| {
            let this = this.clone();
            let task = Task::new(move || this.upgrade()?.run().then(|| Instant::now() + PERIOD));
            Self { store: store.clone(), server: Arc::clone(server), task: Arc::new(task) }
        });
        cron.server.served.add_cron(Arc::downgrade(&cron.task));
        store.keyspace.clock().attach(Alarm(Arc::<Self>::downgrade(&cron)));
        if cron.has_work() {
            cron.task.run_now();
        }
        cron
    }

    fn has_work(&self) -> bool {
        self.server.served.settings.idle_timeout_seconds.is_on() || self.server.has_save_points()
    }

    /// Returns whether to run again.
    fn run(&self) -> bool {
        let (server, keyspace) = (&self.server, &self.store.keyspace);
        if !self.has_work() {
            return false;
        }
        if !keyspace.is_periodic_work_paused() && !server.scripts.is_running() {
            server.close_idle_clients(keyspace.now_ms());
            let is_due = || server.has_reached_save_point(&TABLE.commands, keyspace.now_ms());
            // A failure is logged, and shows in `INFO`.
            let save = |scope: &Scope<'_>| is_due().then(|| server.save(scope, &TABLE.commands));
            if is_due() {
                let has_script_begun = || server.scripts.is_running().then_some(());
                _ = keyspace.with_scope_unless(Shards::ALL, has_script_begun, save);
            }
        }
        true
    }
}

impl Sleeper for Cron {
    fn catch_up(&self) {
        self.run();
    }
}
