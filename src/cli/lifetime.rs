//! A running program: its pid file, and the signals and commands that end it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, io, process, thread};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::plan::Plan;
use crate::command::session::served::Level;
use crate::command::table::TABLE;
use crate::fake::FakeRedis;
use crate::keyspace::{Scope, Shards};

/// A signal's handler can only set a flag, so the main thread looks this often.
const PERIOD: Duration = Duration::from_millis(20);

/// The file is removed when this is dropped.
pub(super) struct PidFile(PathBuf);

impl PidFile {
    pub(super) fn write(path: PathBuf) -> io::Result<Self> {
        fs::write(&path, format!("{}\n", process::id())).map(|()| Self(path))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

pub(super) struct Signal {
    name: &'static str,
    has_come: Arc<AtomicBool>,
    /// `None` to save only if there are save points.
    saves: Option<bool>,
    /// Whether to end even if saving fails.
    forces: bool,
}

pub(super) fn catch_signals(plan: &Plan) -> Result<Vec<Signal>, String> {
    // Redis: a terminal that closes does not end it.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::default())
        .map_err(|why| why.to_string())?;
    let catch = |(number, name): (_, &'static str)| {
        let mut signal = Signal { name, has_come: Arc::default(), saves: None, forces: false };
        if let Some(setting) = plan.get(&format!("shutdown-on-{}", name.to_ascii_lowercase())) {
            for word in setting.texts()?.iter().flat_map(|text| text.split_whitespace()) {
                match &*word.to_ascii_lowercase() {
                    word @ ("save" | "nosave") => signal.saves = Some(word == "save"),
                    "force" => signal.forces = true,
                    "default" | "now" => {}
                    _ => {
                        return Err(
                            setting.complaint("it takes default, save, nosave, now and force")
                        );
                    }
                }
            }
        }
        signal_hook::flag::register(number, Arc::clone(&signal.has_come))
            .map_err(|why| why.to_string())?;
        Ok(signal)
    };
    [(SIGINT, "SIGINT"), (SIGTERM, "SIGTERM")].into_iter().map(catch).collect()
}

impl Signal {
    /// Saves, if it should. Returns whether the program may end.
    fn prepare_to_end(&self, fake: &FakeRedis) -> bool {
        let server = fake.node(0).server();
        server.served.log.write(Level::Warning, format!("Received {}, shutting down", self.name));
        let save = |scope: &Scope<'_>| server.save(scope, &TABLE.commands);
        !self.saves.unwrap_or_else(|| server.has_save_points())
            || fake.store().keyspace.with_scope(Shards::ALL, save).flatten().is_ok()
            || self.forces
    }
}

/// Returns after a signal, or once every node has been sent `SHUTDOWN`.
pub(super) fn wait_for_the_end(fake: &FakeRedis, signals: &[Signal]) {
    let nodes = [fake.nodes(), fake.sentinels()].concat();
    while nodes.iter().any(|node| node.is_up()) {
        thread::sleep(PERIOD);
        if signals.iter().any(|it| it.has_come.swap(false, Relaxed) && it.prepare_to_end(fake)) {
            return;
        }
    }
}
