//! The background threads, which belong to the whole process. So the tests here take turns.

#![cfg(target_os = "linux")]
#![expect(unsafe_code, reason = "the standard library has no `fork`")]

use std::ffi::c_int;
use std::sync::mpsc::channel;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, panic, thread};

use keyloft::Store;

const MOMENT: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);

unsafe extern "C" {
    fn fork() -> c_int;
    fn waitpid(pid: c_int, status: &mut c_int, options: c_int) -> c_int;
    safe fn alarm(seconds: u32) -> u32;
    safe fn _exit(status: c_int) -> !;
}

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn our_threads() -> usize {
    let name = |task: fs::DirEntry| fs::read_to_string(task.path().join("comm")).ok();
    let names = fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(name);
    names.filter(|name| name == "keyloft\n").count()
}

#[test]
fn two_thousand_stores_share_a_few_threads() {
    let (_turn, (report, expired)) = (take_turn(), channel());
    let make = |_| {
        let report = report.clone();
        let store = Store::builder().on_removal(move |_, _| report.send(()).unwrap()).build();
        store.string("stays").set_with_ttl(1, HOUR).unwrap();
        store.string("goes").set_with_ttl(1, MOMENT).unwrap();
        store
    };
    let stores: Vec<_> = (0..2000).map(make).collect();
    assert_eq!(expired.iter().take(2000).count(), 2000);
    assert!(stores.iter().all(|store| store.len() == 1));
    assert!((1..32).contains(&our_threads()), "{} threads", our_threads());
}

/// Runs `check` in a forked child, and returns its status. A child that hangs is ended by a signal.
fn in_child(check: impl FnOnce()) -> c_int {
    // SAFETY: The child runs `check`, which is what is being tested, and leaves without unwinding.
    let (child, mut status) = (unsafe { fork() }, -1);
    if child == 0 {
        alarm(60);
        _exit(panic::catch_unwind(panic::AssertUnwindSafe(check)).is_err().into());
    }
    // SAFETY: `status` is valid for a write.
    assert_eq!(unsafe { waitpid(child, &mut status, 0) }, child);
    status
}

#[test]
fn the_child_of_a_fork_expires_keys_times_out_and_drops_its_store() {
    let _turn = take_turn();
    let mut parents = Some(Store::new());
    for round in 0..10 {
        // These keep the sampler at work, so that some forks come while it holds a lock.
        let store = parents.as_ref().unwrap();
        for key in 0..20_000_u32 {
            store.string(key.to_string()).set_with_ttl(1, MOMENT * (key % 50 + 1)).unwrap();
        }
        let status = in_child(|| {
            let store = parents.take().unwrap();
            while !store.is_empty() {
                thread::yield_now();
            }
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            assert_eq!(runtime.block_on(store.list("jobs").pop_front_async(MOMENT)), Ok(None));
        });
        assert_eq!(status, 0, "round {round}");
    }
}
