//! Where a fake saves, and coming back from that.

use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use super::{FakeBuilder, Outage};
use crate::command::session::Server;
use crate::command::session::served::{Disk, Level};
use crate::command::table::TABLE;
use crate::error::Result;
use crate::handle::Store;
use crate::keyspace::{Scope, Shards};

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

/// Gives the store's server somewhere to save, and loads the file if there is one.
pub(super) fn attach(store: &Store, file: Option<&Path>) -> io::Result<()> {
    let server = Server::of(store);
    let Some(file) = file.map(path::absolute).transpose()? else {
        if let disk @ Disk::None = &mut server.served.persistence.lock().disk {
            *disk = Disk::Memory(Arc::default());
        }
        return Ok(());
    };
    server.served.persistence.lock().disk = Disk::File(file);
    if load(store).map_err(io::Error::other)? {
        server.served.log.write(Level::Notice, "DB loaded from disk");
    }
    Ok(())
}

/// Has a node save where the store's own server does. Whichever node saves, saves the whole store.
pub(super) fn share(store: &Store, node: &Server) {
    let disk = Server::of(store).served.persistence.lock().disk.clone();
    node.served.persistence.lock().disk = disk;
}

/// Returns whether there was anything to load.
fn load(store: &Store) -> Result<bool> {
    let load = |scope: &Scope<'_>| Server::of(store).load(scope, &TABLE.commands);
    store.keyspace.with_scope(Shards::ALL, load)?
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
        match load(self.fake.store()) {
            Ok(true) => self.end(),
            Ok(false) => self.end_without_data(),
            Err(error) => panic!("keyloft: the fake Redis cannot come back: {error}"),
        }
    }
}
