//! Loading one key with the caller's own loader.

use std::future::poll_fn;
use std::sync::Arc;

use equivalent::Equivalent;

use super::call::{Cached, Call, Step};
use crate::cache::shared::Shared;
use crate::cache::table::KeyHash;
use crate::engine::loads::Wants;
use crate::engine::nesting;

/// Takes a call's first step, after a first look that did not end it.
#[inline]
fn begin<K, V: Clone, Q>(
    call: &mut Call<K, V, &Shared<K, V>>,
    cached: Cached<V>,
    key: &Q,
    wants: Wants,
) -> Step<V>
where
    Q: Equivalent<K> + ToOwned<Owned = K> + ?Sized,
{
    match cached {
        Cached::Missing => call.join(key, Some(wants)),
        Cached::Due(_) if call.lead_refresh(key) => Step::Load,
        Cached::Due(found) | Cached::Fresh(found) => Step::Done(found),
    }
}

#[inline(never)]
pub(in crate::cache) fn one<K, V: Clone, Q, E: Send + Sync + 'static>(
    shared: &Shared<K, V>,
    (hash, key): (KeyHash, &Q),
    (cached, wants): (Cached<V>, Wants),
    load: impl FnOnce() -> Result<Option<V>, E>,
) -> Result<Option<V>, Arc<E>>
where
    Q: Equivalent<K> + ToOwned<Owned = K> + ?Sized,
{
    let mut call = Call::new(shared, hash);
    let mut step = begin(&mut call, cached, key, wants);
    loop {
        step = match step {
            Step::Done(found) => return Ok(found),
            Step::Load => break,
            Step::Wait => call.after_wait(call.block(), key, wants)?,
        };
    }
    let loaded = nesting::within(call.id(), load);
    call.finish(loaded.map_err(Arc::new), key, wants)
}

pub(in crate::cache) async fn one_async<K, V: Clone, Q, E: Send + Sync + 'static, F>(
    shared: &Shared<K, V>,
    (hash, key): (KeyHash, &Q),
    wants: Wants,
    load: impl FnOnce() -> F,
) -> Result<Option<V>, Arc<E>>
where
    Q: Equivalent<K> + ToOwned<Owned = K> + ?Sized,
    F: Future<Output = Result<Option<V>, E>>,
{
    let cached = match shared.cached(hash, key, wants) {
        Cached::Fresh(found) => return Ok(found),
        cached => cached,
    };
    let mut call = Call::new(shared, hash);
    let mut step = begin(&mut call, cached, key, wants);
    loop {
        step = match step {
            Step::Done(found) => return Ok(found),
            Step::Load => break,
            Step::Wait => {
                let outcome = poll_fn(|cx| call.poll(cx)).await;
                call.after_wait(outcome, key, wants)?
            }
        };
    }
    let loaded = nesting::within_async(call.id(), load).await;
    call.finish(loaded.map_err(Arc::new), key, wants)
}
