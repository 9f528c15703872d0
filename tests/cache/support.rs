//! What the tests share.

use std::convert::Infallible;
use std::hash::{BuildHasherDefault, Hasher};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use keyloft::cache::Builder;
use keyloft::{Cache, Cause, ManualClock};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);

/// A builder whose caches do the same on every run, and its clock.
pub fn builder<K, V>() -> (Builder<K, V>, ManualClock)
where
    K: Send + Sync + 'static,
    V: Send + Sync + 'static,
{
    let (clock, hasher) = (ManualClock::new(), ahash::RandomState::with_seeds(1, 2, 3, 4));
    (Cache::builder().hasher(hasher).clock(clock.clone()).background_thread(false), clock)
}

/// A clock that tells no cache when it has moved, so that nothing is swept.
#[derive(Clone, Default)]
pub struct Silent(pub ManualClock);

impl keyloft::Clock for Silent {
    fn now(&self) -> std::time::SystemTime {
        self.0.now()
    }
}

/// Gives every key one hash.
pub type Colliding = BuildHasherDefault<Constant>;

#[derive(Default)]
pub struct Constant;

impl Hasher for Constant {
    fn write(&mut self, _: &[u8]) {}

    fn finish(&self) -> u64 {
        7
    }
}

/// What a listener has heard.
pub struct Heard<K, V>(Arc<Mutex<Vec<(K, V, Cause)>>>);

impl<K: Clone + Send + 'static, V: Clone + Send + 'static> Heard<K, V> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn listener(&self) -> impl Fn(&K, &V, Cause) + Send + Sync + use<K, V> {
        let heard = Arc::clone(&self.0);
        move |key, value, cause| heard.lock().unwrap().push((key.clone(), value.clone(), cause))
    }

    pub fn take(&self) -> Vec<(K, V, Cause)> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

pub fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Polls a future once, and expects it to wait.
#[track_caller]
pub fn started<F: Future>(future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    assert!(poll(&mut future).is_pending());
    future
}

#[track_caller]
pub fn finish<F: Future + Unpin>(mut future: F) -> F::Output {
    let Poll::Ready(output) = poll(&mut future) else { panic!("the future is still waiting") };
    output
}

/// A loader that takes two polls.
pub async fn slowly<T>(value: T) -> T {
    let mut is_ready = false;
    let wait = |cx: &mut Context<'_>| {
        cx.waker().wake_by_ref();
        if std::mem::replace(&mut is_ready, true) { Poll::Ready(()) } else { Poll::Pending }
    };
    std::future::poll_fn(wait).await;
    value
}

pub fn ok<T>(value: T) -> Result<T, Infallible> {
    Ok(value)
}

/// Waits for what a background thread is to do. The limit only ends a test that has failed.
#[track_caller]
pub fn eventually(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < MINUTE, "it never happened");
        thread::park_timeout(Duration::from_millis(5));
    }
}

pub fn on_threads(threads: u64, work: impl Fn(u64) + Sync) {
    thread::scope(|scope| {
        for number in 0..threads {
            let work = &work;
            scope.spawn(move || work(number));
        }
    });
}

/// A seeded generator: SplitMix64.
pub struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, end: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % end
    }
}
