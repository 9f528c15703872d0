//! Scans as streams.

use std::pin::Pin;
use std::task::{Poll, ready};

use futures_util::stream::{self, Stream};

use crate::error::Result;
use crate::handle::{Cursor, Page};

/// The items of one page after another. It ends after its first error.
pub(super) fn chain<T, F: Future<Output = Result<Page<T>>> + Unpin>(
    mut step: impl FnMut(Cursor) -> F,
) -> impl Stream<Item = Result<T>> + Unpin {
    let (mut items, mut next, mut coming) = (Vec::new().into_iter(), Some(Cursor::START), None);
    stream::poll_fn(move |cx| {
        loop {
            if let Some(item) = items.next() {
                return Poll::Ready(Some(Ok(item)));
            }
            let Some(cursor) = next else { return Poll::Ready(None) };
            let page = ready!(Pin::new(coming.get_or_insert_with(|| step(cursor))).poll(cx));
            (coming, next) = (None, None);
            let page = page?;
            (items, next) = (page.items.into_iter(), page.next);
        }
    })
}
