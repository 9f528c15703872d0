//! The typed API, as a user sees it.

mod scopes;
