//! Replacing a file atomically: whatever happens, its path has the old contents or the new.
//!
//! The contents go to a temporary file in the same folder, which is synced and renamed. Of saves
//! to one file that overlap in time, the one with the newest [`Revision`] is left in it.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tempfile::NamedTempFile;

const TEMP_PREFIX: &str = ".keyloft-";
const TEMP_SUFFIX: &str = ".tmp";

/// When some contents were captured, relative to all others in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Revision(u64);

impl Revision {
    /// Returns a revision above all earlier ones. Call it under the locks that guard the contents.
    pub(crate) fn next() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

/// A save that has begun and not ended.
struct InProgress {
    started: Revision,
    path: PathBuf,
    /// The newest contents that other saves have put at `path` since this one began.
    newest_written: Option<Revision>,
}

fn in_progress() -> MutexGuard<'static, Vec<InProgress>> {
    static SAVES: Mutex<Vec<InProgress>> = Mutex::new(Vec::new());
    SAVES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One save. Begin it before capturing the contents, so that it hears of any that overtakes it.
pub(crate) struct AtomicFile {
    /// Identifies this save among those in progress.
    started: Revision,
    /// Absolute, and free of symbolic links.
    path: PathBuf,
}

impl AtomicFile {
    /// Begins a save to `path`, or to where its symbolic links lead, even if nothing is there yet.
    pub(crate) fn begin(path: &Path) -> io::Result<Self> {
        let (path, started) = (resolve(path)?, Revision::next());
        in_progress().push(InProgress { started, path: path.clone(), newest_written: None });
        Ok(Self { started, path })
    }

    /// Has `write` fill a temporary file, and puts that in place. If another save has meanwhile
    /// put a newer revision there, that stays, as if this one had come just before it.
    ///
    /// A file that is replaced keeps its owner and permissions. A new one is for its owner alone.
    pub(crate) fn commit(
        self,
        revision: Revision,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let old = fs::metadata(&self.path).ok();
        let folder = self.path.parent().filter(|_| old.as_ref().is_none_or(Metadata::is_file));
        let folder = folder.ok_or_else(not_a_file)?;
        remove_abandoned_temp_files(folder);
        let mut temp = create_temp_file(folder)?;
        if let Some(old) = old {
            copy_access(&old, temp.as_file())?;
        }
        write(temp.as_file_mut())?;
        temp.as_file().sync_all()?;
        self.rename_unless_overtaken(temp, revision)?;
        // The new name lasts only once the folder is synced too, where folders can be opened.
        if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
    }

    fn rename_unless_overtaken(&self, temp: NamedTempFile, revision: Revision) -> io::Result<()> {
        let mut saves = in_progress();
        let this = saves.iter().find(|save| save.started == self.started);
        if this.is_some_and(|save| save.newest_written > Some(revision)) {
            return Ok(());
        }
        // Unlike tempfile's, `std`'s rename can replace a file that is being read on Windows.
        let (_in_use, temp) = temp.keep()?;
        rename(&temp, &self.path).inspect_err(|_| _ = fs::remove_file(&temp))?;
        for save in saves.iter_mut().filter(|save| save.path == self.path) {
            save.newest_written = save.newest_written.max(Some(revision));
        }
        Ok(())
    }
}

impl Drop for AtomicFile {
    fn drop(&mut self) {
        in_progress().retain(|save| save.started != self.started);
    }
}

/// On Windows, a virus scanner or another reader may keep a file from being replaced for a moment.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let mut tries_left = if cfg!(windows) { 1000 } else { 0 };
    loop {
        match fs::rename(from, to) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied && tries_left > 0 => {
                tries_left -= 1;
                crate::clock::sleep(Duration::from_millis(1));
            }
            outcome => return outcome,
        }
    }
}

fn not_a_file() -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, "it is not a file")
}

/// Like [`fs::canonicalize`], but the file need not exist. That reports any cycle of links.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match fs::canonicalize(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        resolved => return resolved,
    }
    let path = path::absolute(path)?;
    // `file_name` ignores a final slash, which says that a folder is meant.
    let spelled = path.as_os_str().as_encoded_bytes();
    let name = path.file_name().filter(|name| spelled.ends_with(name.as_encoded_bytes()));
    let (folder, name) = path.parent().zip(name).ok_or_else(not_a_file)?;
    let folder = fs::canonicalize(folder)?;
    match fs::read_link(&path) {
        Ok(target) => resolve(&folder.join(target)),
        Err(_) => Ok(folder.join(name)),
    }
}

/// Creates a temporary file, which is in use for as long as it is open.
fn create_temp_file(folder: &Path) -> io::Result<NamedTempFile> {
    loop {
        let temp =
            tempfile::Builder::new().prefix(TEMP_PREFIX).suffix(TEMP_SUFFIX).tempfile_in(folder)?;
        // Where files cannot be locked, nobody takes this one for abandoned either.
        #[cfg(not(windows))]
        let _ = temp.as_file().lock();
        // Another save may have removed it just before it was locked.
        if temp.path().try_exists()? {
            return Ok(temp);
        }
    }
}

/// Removes what killed saves have left: the temporary files that no process is using.
fn remove_abandoned_temp_files(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if let Some(name) = entry.file_name().to_str()
            && name.starts_with(TEMP_PREFIX)
            && name.ends_with(TEMP_SUFFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Some(_claim) = claim_if_unused(&entry.path())
        {
            _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(not(windows))]
fn claim_if_unused(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|file| file.try_lock().is_ok())
}

/// Here a lock would keep readers from the file just after its rename. But opening it with leave
/// for others only to delete it fails while a save is writing to it.
#[cfg(windows)]
fn claim_if_unused(path: &Path) -> Option<File> {
    use std::os::windows::fs::OpenOptionsExt;

    const FILE_SHARE_DELETE: u32 = 4;
    File::options().read(true).share_mode(FILE_SHARE_DELETE).open(path).ok()
}

/// Gives `new` the owner, group and permissions of the file that it replaces.
fn copy_access(old: &Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};

        // Only root may give a file away, but anyone may give it a group that they are in.
        _ = fchown(new, None, Some(old.gid()));
        new.set_permissions(old.permissions())?;
        _ = fchown(new, Some(old.uid()), None);
        Ok(())
    }
    #[cfg(not(unix))]
    new.set_permissions(old.permissions())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn commit(file: AtomicFile, revision: Revision, text: &str) {
        file.commit(revision, |file| file.write_all(text.as_bytes())).unwrap();
    }

    fn save(path: &Path, text: &str) {
        commit(AtomicFile::begin(path).unwrap(), Revision::next(), text);
    }

    fn names(folder: &Path) -> Vec<String> {
        let name = |entry: io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
        let mut names: Vec<_> = fs::read_dir(folder).unwrap().flat_map(name).collect();
        names.sort();
        names
    }

    #[test]
    fn a_save_that_was_overtaken_leaves_the_newer_contents() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::create_dir(folder.path().join("inner")).unwrap();
        #[cfg_attr(not(unix), allow(unused_mut))]
        let mut spellings = vec![path.clone(), folder.path().join("inner/.././file")];
        #[cfg(unix)]
        {
            std::os::unix::fs::symlink("../file", folder.path().join("inner/link")).unwrap();
            spellings.insert(0, folder.path().join("inner/link"));
        }
        for spelling in spellings {
            let (slow, older) = (AtomicFile::begin(&spelling).unwrap(), Revision::next());
            save(&path, "newer");
            commit(slow, older, "older");
            assert_eq!(fs::read_to_string(&path).unwrap(), "newer", "{spelling:?}");
            assert_eq!(names(folder.path()), ["file", "inner"]);
        }
    }

    #[test]
    fn only_newer_contents_in_the_same_file_overtake() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let (first, second) =
            (AtomicFile::begin(&path).unwrap(), AtomicFile::begin(&path).unwrap());
        let (older, newer) = (Revision::next(), Revision::next());
        commit(second, older, "older");
        save(&folder.path().join("other"), "newest");
        commit(first, newer, "newer");
        assert_eq!(fs::read_to_string(&path).unwrap(), "newer");

        commit(AtomicFile::begin(&path).unwrap(), older, "restored");
        assert_eq!(fs::read_to_string(&path).unwrap(), "restored");
    }

    #[test]
    fn a_newer_save_that_fails_overtakes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let (slow, older) = (AtomicFile::begin(&path).unwrap(), Revision::next());
        let full = |_: &mut File| Err(ErrorKind::StorageFull.into());
        assert!(AtomicFile::begin(&path).unwrap().commit(Revision::next(), full).is_err());
        commit(slow, older, "older");
        assert_eq!(fs::read_to_string(&path).unwrap(), "older");
        assert_eq!(names(folder.path()), ["file"]);
    }

    #[test]
    fn a_save_removes_abandoned_temporary_files_and_no_others() {
        let folder = tempfile::tempdir().unwrap();
        for name in [".keyloft-killed.tmp", "mine.tmp"] {
            fs::write(folder.path().join(name), "half").unwrap();
        }
        let in_use = create_temp_file(folder.path()).unwrap();
        save(&folder.path().join("file"), "whole");
        in_use.close().unwrap();
        assert_eq!(names(folder.path()), ["file", "mine.tmp"]);
    }

    #[cfg(unix)]
    #[test]
    fn a_first_save_goes_to_where_the_links_lead() {
        use std::os::unix::fs::symlink;

        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::create_dir_all(at("disk/data")).unwrap();
        symlink("disk/data", at("data")).unwrap();
        symlink("../file", at("data/relative")).unwrap();
        symlink(at("data/relative"), at("chained")).unwrap();
        save(&at("chained"), "text");
        assert_eq!(fs::read_to_string(at("disk/file")).unwrap(), "text");
        assert!(at("chained").is_symlink() && at("data/relative").is_symlink());

        symlink("cycle", at("cycle")).unwrap();
        symlink("no/folder", at("astray")).unwrap();
        for name in ["cycle", "astray", "folder/"] {
            assert!(AtomicFile::begin(&at(name)).is_err(), "{name}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_replaced_file_keeps_its_owner_group_and_mode() {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let access = || fs::metadata(&path).map(|it| (it.uid(), it.gid(), it.mode())).unwrap();
        save(&path, "old");
        if access().0 == 0 {
            chown(&path, Some(1234), Some(5678)).unwrap();
        }
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        let before = access();
        save(&path, "new");
        assert_eq!(access(), before);
    }
}
