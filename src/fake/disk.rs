//! Where a fake saves, and coming back from that.

use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::{FakeBuilder, FakeRedis, Outage};
use crate::command::session::Server;
use crate::command::session::served::{Disk, Level};
use crate::command::table::TABLE;
use crate::error::Result;
use crate::handle::Store;
use crate::keyspace::{DATABASES, Scope, Shards};

impl FakeBuilder {
    /// Loads this RDB file at the start, if it exists, and has `SAVE` and `BGSAVE` write it.
    /// Without a file, they save to memory.
    ///
    /// # Examples
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// let builder = keyloft::FakeRedis::builder().snapshot_file(folder.path().join("dump.rdb"));
    ///
    /// let first = builder.clone().start();
    /// first.store().string("name").set("Mina")?;
    /// first.store().connect().execute(["SAVE"]);
    /// assert_eq!(builder.start().store().len(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "dir", alias = "dbfilename")]
    pub fn snapshot_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.snapshot_file = Some(path.into());
        self
    }
}

/// Gives the store's server somewhere to save.
pub(super) fn attach(store: &Store, file: Option<&Path>) -> io::Result<()> {
    let server = Server::of(store);
    match (file, &mut server.served.persistence.lock().disk) {
        (Some(file), disk) => *disk = Disk::File(path::absolute(file)?),
        (None, disk @ Disk::None) => *disk = Disk::Memory(Arc::default()),
        (None, _) => {}
    }
    Ok(())
}

/// Has a node save where the store's own server does. Whichever node saves, saves the whole store.
pub(super) fn share(store: &Store, node: &Server) {
    let disk = Server::of(store).served.persistence.lock().disk.clone();
    node.served.persistence.lock().disk = disk;
}

impl FakeRedis {
    /// Loads the snapshot file, if it exists. Fails if it has keys that no client could reach.
    pub(crate) fn load_at_start(&self) -> io::Result<()> {
        let (server, start) = (&self.services[0].server, Instant::now());
        if !self.load().map_err(io::Error::other)? {
            return Ok(());
        }
        let databases = server.databases.load(Relaxed);
        let is_used = |&db: &usize| !Store { db: db as u8, ..self.store().clone() }.is_empty();
        if let Some(db) = (databases..DATABASES).find(is_used) {
            let last = databases - 1;
            let why = format!("the snapshot has database {db}, and this server's last is {last}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, why));
        }
        let line = format!("DB loaded from disk: {:.3} seconds", start.elapsed().as_secs_f64());
        server.served.log.write(Level::Notice, line);
        Ok(())
    }

    /// Returns whether there was anything to load.
    fn load(&self) -> Result<bool> {
        let load = |scope: &Scope<'_>| self.services[0].server.load(scope, &TABLE.commands);
        self.store().keyspace.with_scope(Shards::ALL, load)?
    }
}

impl Outage<'_> {
    /// Comes back with what was last saved, as after a crash. If nothing was, that is no data.
    ///
    /// # Panics
    ///
    /// If the [snapshot file](FakeBuilder::snapshot_file) cannot be loaded, or if only one of
    /// several nodes is down, since a save is of them all.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// fake.store().string("kept").set(1)?;
    /// fake.store().connect().execute(["BGSAVE"]);
    /// fake.store().string("lost").set(2)?;
    ///
    /// fake.go_down().end_with_last_save();
    /// assert_eq!(fake.store().keys("*")?, ["kept"]);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[track_caller]
    pub fn end_with_last_save(self) {
        assert!(self.only_node().is_none(), "keyloft: only a whole fake can go back to a save");
        match self.fake.load() {
            Ok(true) => self.end(),
            Ok(false) => self.end_without_data(),
            Err(error) => panic!("keyloft: the fake Redis cannot come back: {error}"),
        }
    }
}
