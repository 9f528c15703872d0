//! A service's caches as they come from moka: typed, with TTLs, a listener, and invalidation after
//! a write. Its handlers are spawned, so their futures must be `Send`.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use keyloft::{Cache, Cause, ManualClock};
use tokio::sync::RwLock;

use crate::support::MINUTE;

#[derive(Debug, PartialEq)]
struct NotFound;

#[derive(Clone)]
struct Service {
    database: Arc<RwLock<HashMap<u64, String>>>,
    names: Cache<(u32, u64), Arc<str>>,
    /// By token. A session's user loses their cached name when it ends.
    sessions: Cache<String, u64>,
    expired: Arc<AtomicU64>,
}

impl Service {
    fn new(clock: &ManualClock) -> Self {
        let names = Cache::builder().max_keys(1000).ttl(60 * MINUTE).clock(clock.clone()).build();
        let expired = Arc::new(AtomicU64::new(0));
        let (cached, count) = (names.clone(), Arc::clone(&expired));
        let sessions = Cache::builder()
            .idle(MINUTE)
            .clock(clock.clone())
            .on_removal(move |_, &user, cause| {
                count.fetch_add(u64::from(cause == Cause::Expired), Relaxed);
                cached.delete(&(1, user));
            })
            .build();
        Self { database: Arc::default(), names, sessions, expired }
    }

    async fn greet(self, token: &str) -> Result<Arc<str>, Arc<NotFound>> {
        let user = self.sessions.get_or_insert_with_async(token, || async { 7 }).await;
        let query =
            || async { Ok(self.database.read().await.get(&user).ok_or(NotFound)?[..].into()) };
        self.names.try_get_or_insert_with_async(&(1, user), query).await
    }

    async fn list(self, users: Vec<u64>) -> Vec<Option<Arc<str>>> {
        let query = async |keys: Vec<(u32, u64)>| {
            let rows = self.database.read().await;
            let found =
                keys.into_iter().filter_map(|key| Some((key, rows.get(&key.1)?[..].into())));
            Ok::<Vec<_>, NotFound>(found.collect())
        };
        let keys = users.into_iter().map(|user| (1, user));
        self.names.get_or_load_many_with_async(keys, query).await.unwrap()
    }

    async fn rename(&self, user: u64, name: &str) {
        self.database.write().await.insert(user, name.into());
        self.names.delete(&(1, user));
    }
}

#[tokio::test]
async fn a_service_sees_its_own_writes() {
    let clock = ManualClock::new();
    let service = Service::new(&clock);
    let greet = async || tokio::spawn(service.clone().greet("token")).await.unwrap();
    assert_eq!(greet().await, Err(NotFound.into()));
    for name in ["Mina", "Ola"] {
        service.rename(7, name).await;
        assert_eq!(greet().await, Ok(name.into()));
    }
    let listed = tokio::spawn(service.clone().list(vec![7, 8])).await.unwrap();
    assert_eq!(listed, [Some("Ola".into()), None]);
    clock.advance(MINUTE);
    assert_eq!((service.expired.load(Relaxed), service.names.len()), (1, 0));
}
