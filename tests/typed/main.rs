//! The typed API, as a user sees it.

mod bitmaps;
mod hyperloglogs;
mod list_waiters;
mod lists;
mod scopes;
mod sets;
mod strings;
