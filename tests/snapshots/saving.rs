//! Saving and loading, with no server.

use std::io::{BufRead, BufReader, ErrorKind};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

use keyloft::snapshot::{Problem, Target};
use keyloft::{Error, Eviction, Reply, Store};

use crate::call;
use crate::census::Census;
use crate::data::{self, Level, SAMPLES, frozen_store};
use crate::emulator;
use crate::servers::Process;

const SECOND: Duration = Duration::from_secs(1);

fn file_of(store: &Store) -> Vec<u8> {
    let mut file = Vec::new();
    store.save_to(&mut file).unwrap();
    file
}

#[test]
fn the_kept_files_load() {
    for (name, file, level) in SAMPLES {
        let (store, _) = frozen_store();
        assert_eq!(store.load_from(file), Ok(13), "{name}");
        let census = |store: &Store| {
            Census::take_ignoring(&mut store.connect(), level, &["seen-time", "active-time"])
        };
        census(&data::sample(level)).assert_same(&census(&store), name);
    }
}

#[test]
fn random_stores_survive_for_every_target() {
    let targets = [Target::Redis70, Target::Valkey, Target::Redis];
    let levels = [Level::Redis70, Level::Valkey9, Level::Redis88];
    for (seed, (target, level)) in (100..).zip(targets.into_iter().zip(levels)) {
        let ((old, _), (new, _)) = (frozen_store(), frozen_store());
        data::fill(&mut old.connect(), level, seed);
        new.database(7).unwrap().string("replaced").set(1).unwrap();
        new.load_from(old.snapshot(target).unwrap().as_bytes()).unwrap();
        assert!(new.database(7).unwrap().is_empty());
        let want = Census::take(&mut old.connect(), level);
        want.assert_same(&Census::take(&mut new.connect(), level), "loaded");
    }
}

#[test]
fn the_version_is_the_oldest_that_holds_the_data() {
    let refused = None;
    let cases = [
        ("SET k v", [Some(10), Some(10), Some(10)]),
        ("XREADGROUP GROUP g c STREAMS x >", [Some(10), Some(10), Some(10)]),
        ("XGROUP CREATECONSUMER x g never-active", [Some(11), Some(11), Some(10)]),
        ("HSETEX h EX 9 FIELDS 1 f v", [Some(12), Some(80), refused]),
        ("XNACK x g FAIL IDS 1 1-0 FORCE", [Some(14), refused, refused]),
        ("XADD x IDMP producer key * f v", [Some(14), refused, refused]),
        ("XCFGSET x IDMP-MAXSIZE 5", [Some(14), refused, refused]),
    ];
    for (command, want) in cases {
        let (store, _) = frozen_store();
        for line in ["XADD x 1-0 f v", "XGROUP CREATE x g 0", command] {
            call(&mut store.connect(), line);
        }
        let version = |target| match store.snapshot(target) {
            Ok(snapshot) => Some(snapshot.version()),
            Err(Error::Snapshot(error)) if error.key.is_some() => {
                assert!(matches!(error.problem, Problem::NotForTarget(_)));
                None
            }
            Err(other) => panic!("{other}"),
        };
        assert_eq!(
            [Target::Redis, Target::Valkey, Target::Redis70].map(version),
            want,
            "{command}"
        );
    }
}

#[test]
fn deadlines_run_on_while_the_file_lies_and_after_it_is_loaded() {
    let ((old, _), (new, clock)) = (frozen_store(), frozen_store());
    for (name, ttl) in [("soon", SECOND), ("later", 9 * SECOND)] {
        old.string(name).set_with_ttl(1, ttl).unwrap();
        old.hash("both").insert_with_ttl(name, 1, ttl).unwrap();
    }
    old.hash("gone").insert_with_ttl("soon", 1, SECOND).unwrap();
    clock.advance(2 * SECOND);
    assert_eq!(new.load_from(&file_of(&old)[..]), Ok(2));
    assert_eq!(new.hash("both").fields().unwrap(), ["later"]);
    clock.advance(7 * SECOND);
    assert_eq!(new.len(), 0);
}

#[test]
fn a_snapshot_shows_one_instant_while_others_write() {
    let (store, is_done) = (Store::new(), AtomicBool::new(false));
    let totals: Vec<i64> = thread::scope(|threads| {
        threads.spawn(|| {
            for step in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                let [from, to] = [step % 31, step % 37].map(|number: u64| number.to_string());
                let moved = store.with_locked([&from, &to], |locked| {
                    locked.string(&from).incr_by(-5)?;
                    locked.string(&to).incr_by(5)
                });
                moved.unwrap();
            }
        });
        let files: Vec<_> = (0..40).map(|_| store.snapshot(Target::Redis)).collect();
        is_done.store(true, Ordering::Relaxed);
        let total = |file: keyloft::Result<keyloft::snapshot::Snapshot>| {
            let copy = Store::new();
            copy.load_from(file.unwrap().as_bytes()).unwrap();
            (0..37).map(|number| copy.string(number.to_string()).incr_by(0).unwrap()).sum()
        };
        files.into_iter().map(total).collect()
    });
    assert_eq!(totals, [0; 40]);
}

#[test]
fn a_load_keeps_to_the_bounds_or_changes_nothing() {
    let source = Store::new();
    (0..500).for_each(|number| source.string(number.to_string()).set(number).unwrap());
    let file = file_of(&source);

    let cache = Store::builder().max_keys(100).build();
    assert_eq!((cache.load_from(&file[..]), cache.len()), (Ok(500), 100));
    cache.string("one more").set(1).unwrap();
    assert_eq!(cache.len(), 100);
    for eviction in [Eviction::Never, Eviction::WithDeadline] {
        let store = Store::builder().max_keys(100).eviction(eviction).build();
        store.string("mine").set(1).unwrap();
        assert_eq!(store.load_from(&file[..]), Err(Error::OutOfMemory));
        assert_eq!(store.keys("*").unwrap(), ["mine"]);
    }
}

#[test]
fn a_load_serves_waiters_and_spoils_watches() {
    let (store, _) = frozen_store();
    let mut watcher = store.connect();
    watcher.execute(["WATCH", "text"]);
    let list = store.list("list");
    let mut waiter = std::pin::pin!(list.pop_front_async(None));
    let mut cx = std::task::Context::from_waker(std::task::Waker::noop());
    assert!(waiter.as_mut().poll(&mut cx).is_pending());

    store.load_from(SAMPLES[0].1).unwrap();
    assert_eq!(waiter.poll(&mut cx), std::task::Poll::Ready(Ok(Some("a".into()))));
    watcher.execute(["MULTI"]);
    assert_eq!(watcher.execute(["EXEC"]), Reply::NilArray);
}

#[test]
fn a_failed_save_leaves_what_was_there() {
    let (folder, store) = (tempfile::tempdir().unwrap(), Store::new());
    let kind = |outcome| if let Err(Error::Io { kind, .. }) = outcome { Some(kind) } else { None };
    assert_eq!(kind(store.save(folder.path())), Some(ErrorKind::InvalidInput));
    assert_eq!(kind(store.save(folder.path().join("no/such"))), Some(ErrorKind::NotFound));
    assert_eq!(kind(store.load(folder.path().join("none")).map(drop)), Some(ErrorKind::NotFound));
    assert_eq!(kind(store.save_to(&mut [0; 4][..])), Some(ErrorKind::WriteZero));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn an_io_error_keeps_its_source() {
    use std::error::Error as _;

    let folder = tempfile::tempdir().unwrap();
    let load = || Store::new().load(folder.path().join("none")).unwrap_err();
    let error = load().clone();
    let source = error.source().unwrap().downcast_ref::<std::io::Error>().unwrap();
    assert!(source.kind() == ErrorKind::NotFound && source.raw_os_error().is_some());
    assert_eq!(error, load());
}

#[test]
fn the_file_is_never_older_than_a_save_that_has_returned() {
    let (folder, store) = (tempfile::tempdir().unwrap(), Store::new());
    let path = folder.path().join("dump.rdb");
    let save_and_check = |ballast: usize| {
        for _ in 0..10 {
            store.string("ballast").set(vec![7; ballast]).unwrap();
            let written = store.string("count").incr_by(1).unwrap();
            store.clone().save(&path).unwrap();
            let copy = Store::new();
            copy.load(&path).unwrap();
            assert!(copy.string("count").incr_by(0).unwrap() >= written);
        }
    };
    thread::scope(|threads| {
        for ballast in [0, 0, 1 << 16, 1 << 20] {
            threads.spawn(move || save_and_check(ballast));
        }
    });
    store.load(&path).unwrap();
    assert_eq!(store.string("count").incr_by(0), Ok(40));
}

#[test]
fn an_old_snapshot_can_be_put_back() {
    let (folder, store) = (tempfile::tempdir().unwrap(), Store::new());
    let (path, empty) = (folder.path().join("dump.rdb"), store.snapshot(Target::Redis).unwrap());
    store.string("mistake").set(1).unwrap();
    store.save(&path).unwrap();
    empty.save(&path).unwrap();
    assert_eq!(store.load(&path), Ok(0));
}

#[cfg(unix)]
#[test]
fn a_save_follows_a_link_and_keeps_the_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (folder, store) = (tempfile::tempdir().unwrap(), Store::new());
    let (path, link) = (folder.path().join("dump.rdb"), folder.path().join("link"));
    let mode = || fs::metadata(&path).unwrap().permissions().mode() & 0o777;
    store.save(&path).unwrap();
    assert_eq!(mode(), 0o600);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&path, &link).unwrap();
    store.string("new").set(1).unwrap();
    store.save(&link).unwrap();
    assert_eq!((mode(), store.load(&path)), (0o640, Ok(1)));
}

/// The test runs itself again as the process that saves, with the path in a variable.
#[test]
fn a_process_killed_while_saving_leaves_the_old_file_or_the_new() {
    const PATH: &str = "KEYLOFT_TEST_SAVE_FOR_EVER";
    const NAME: &str = "saving::a_process_killed_while_saving_leaves_the_old_file_or_the_new";
    let store = Store::new();
    if let Some(path) = env::var_os(PATH) {
        store.string("ballast").set(vec![7; 1 << 20]).unwrap();
        let snapshot = store.snapshot(Target::Redis).unwrap();
        loop {
            println!("saving");
            snapshot.save(&path).unwrap();
        }
    }
    for saves in [0, 0, 1, 2, 3] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("dump.rdb");
        fs::write(&path, SAMPLES[0].1).unwrap();
        let mut command = emulator::command(env::current_exe().unwrap());
        command.args(["--exact", NAME, "--nocapture"]).env(PATH, &path).stdout(Stdio::piped());
        let mut child = Process(command.spawn().unwrap());
        let lines = BufReader::new(child.0.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut starts = lines.filter(|line| line.ends_with("saving"));
        starts.nth(saves).expect("the child saves");
        // A second file shows that a save is under way.
        while fs::read_dir(&folder).unwrap().count() < 2 {
            assert!(child.0.try_wait().unwrap().is_none());
        }
        drop(child);
        assert!(matches!(store.load(&path), Ok(1 | 13)));
        store.save(&path).unwrap();
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "the temporary file is removed");
    }
}
