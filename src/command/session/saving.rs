//! Saving a served store to its disk, and loading it back.
//!
//! The callers of a save or a load hold every shard, so no two overlap.

use std::fs;
use std::io::ErrorKind;
use std::time::{Instant, UNIX_EPOCH};

use super::served::{Disk, Level};
use super::server::Server;
use super::server_modes::ServerMode;
use crate::command::protocol::{CommandError, Commands, Flag, Outcome};
use crate::error::{Error, Result};
use crate::keyspace::Scope;
use crate::snapshot::{Snapshot, load};

const CANNOT_SAVE: CommandError = CommandError::new(
    "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to \
     disk. Commands that may modify the data set are disabled, because this instance is configured \
     to report errors during writes if RDB snapshotting fails (stop-writes-on-bgsave-error option). \
     Please check the Redis logs for details about the RDB error.",
);

impl Server {
    /// Does nothing if there is no disk.
    pub(crate) fn save(&self, scope: &Scope<'_>, commands: &Commands) -> Result<()> {
        let (disk, start) = (self.served.persistence.lock().disk.clone(), Instant::now());
        let saved = match disk {
            Disk::None => return Ok(()),
            Disk::Memory(last) => Snapshot::of_scope(scope).map(|saved| *last.lock() = Some(saved)),
            Disk::File(path) => Snapshot::of_scope(scope).and_then(|saved| saved.save(path)),
        };
        let (writes, now_ms) = (self.writes(commands), scope.now().unix_ms());
        let mut state = self.served.persistence.lock();
        (state.tried_ms, state.took) = (now_ms, Some(start.elapsed()));
        state.saves += 1;
        state.failures_in_a_row += 1;
        let saved = saved.map(|()| {
            (state.saved_ms, state.saved_writes) = (Some(now_ms), writes);
            state.failures_in_a_row = 0;
        });
        drop(state);
        self.review_saving();
        match &saved {
            Ok(()) => self.served.log.write(Level::Notice, "DB saved on disk"),
            Err(error) => self.served.log.write(Level::Warning, error.to_string()),
        }
        saved
    }

    /// Replaces the data with what was last saved. Returns `false` if nothing was.
    pub(crate) fn load(&self, scope: &Scope<'_>, commands: &Commands) -> Result<bool> {
        let disk = self.served.persistence.lock().disk.clone();
        let keys = match disk {
            Disk::None => return Ok(false),
            Disk::Memory(last) => match &*last.lock() {
                Some(saved) => load::load_in_scope(scope, saved.as_bytes())?,
                None => return Ok(false),
            },
            Disk::File(path) => match fs::read(&path) {
                Ok(file) => load::load_in_scope(scope, &file)?,
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
                Err(error) => return Err(Error::io("load", Some(&path), error)),
            },
        };
        let writes = self.writes(commands);
        let mut state = self.served.persistence.lock();
        (state.loaded_keys, state.saved_writes) = (keys, writes);
        Ok(true)
    }

    /// How many write commands have succeeded since the statistics were reset.
    pub(crate) fn writes(&self, commands: &Commands) -> u64 {
        let counted = commands.all().iter().zip(self.totals().commands);
        let writes = counted.filter(|(command, _)| command.is(Flag::Write));
        writes.map(|(_, stats)| stats.calls.saturating_sub(stats.failed)).sum()
    }

    /// A write that was blocked at the save may since have failed, which lowers the count.
    pub(crate) fn changes_since_save(&self, commands: &Commands) -> u64 {
        let writes = self.writes(commands);
        (writes.wrapping_sub(self.served.persistence.lock().saved_writes) as i64).max(0) as u64
    }

    fn started_ms(&self) -> i64 {
        self.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
    }

    /// Redis: a server that has never saved gives the time of its start.
    pub(crate) fn last_save_unix_seconds(&self) -> i64 {
        self.served.persistence.lock().saved_ms.unwrap_or(self.started_ms()) / 1000
    }

    pub(crate) fn has_save_points(&self) -> bool {
        !self.served.persistence.lock().save_points.is_empty()
    }

    pub(crate) fn has_reached_save_point(&self, commands: &Commands, now_ms: i64) -> bool {
        self.has_save_points() && {
            let changes = self.changes_since_save(commands);
            self.served.persistence.lock().is_due(changes, self.started_ms(), now_ms)
        }
    }

    /// Decides anew whether writes must stop, after a save or a change of the settings.
    pub(crate) fn review_saving(&self) {
        let has_failed = self.served.persistence.lock().failures_in_a_row > 0;
        let stops = self.served.settings.stops_writes_unless_saved.is_on();
        self.modes.set(ServerMode::CannotSave, has_failed && stops && self.has_save_points());
    }

    /// Fails if writes must stop.
    pub(crate) fn check_saving(&self) -> Outcome<()> {
        if self.modes.has(ServerMode::CannotSave) { Err(CANNOT_SAVE) } else { Ok(()) }
    }
}
