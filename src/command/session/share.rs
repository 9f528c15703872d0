//! [`Share`]: the part of a store that one of several servers answers for.

#[cfg(feature = "lua")]
use crate::keyspace::{Keyspace, Sources};

pub(crate) trait Share: Send + Sync {
    /// Its server's, which is unique in the process.
    fn id(&self) -> u64;

    /// Whether the key is, or would be, among its own.
    fn holds(&self, key: &[u8]) -> bool;

    /// Its function libraries.
    #[cfg(feature = "lua")]
    fn libraries(&self, keyspace: &Keyspace) -> Sources;

    #[cfg(feature = "lua")]
    fn replace_libraries(&self, keyspace: &Keyspace, sources: Sources);
}
