//! The typed API, as a user sees it.

mod bitmaps;
mod hyperloglogs;
mod scopes;
mod strings;
