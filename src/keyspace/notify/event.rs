//! What happened to a key, by the names of Redis's keyspace notifications.

/// One thing that happened to a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub(crate) name: &'static str,
    pub(crate) class: Class,
}

/// The groups that notifications are turned on by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Generic,
    String,
    List,
    Set,
    Hash,
    ZSet,
    Stream,
    Expired,
    Evicted,
    Miss,
    New,
    Overwritten,
    TypeChanged,
    /// A change that has no notification.
    Silent,
}

macro_rules! constructors {
    ($($function:ident => $class:ident),*) => {$(
        pub(crate) const fn $function(name: &'static str) -> Self {
            Self { name, class: Class::$class }
        }
    )*};
}

impl Event {
    pub(crate) const DEL: Self = Self::generic("del");
    pub(crate) const EXPIRE: Self = Self::generic("expire");
    pub(crate) const PERSIST: Self = Self::generic("persist");
    pub(crate) const SET: Self = Self::string("set");
    /// A change that `WATCH` and waiters notice, but that has no notification.
    pub(crate) const SILENT: Self = Self { name: "", class: Class::Silent };
    pub(in crate::keyspace) const EXPIRED: Self = Self { name: "expired", class: Class::Expired };
    pub(in crate::keyspace) const EVICTED: Self = Self { name: "evicted", class: Class::Evicted };
    pub(in crate::keyspace) const FIELDS_EXPIRED: Self = Self::hash("hexpired");
    pub(in crate::keyspace) const MISS: Self = Self { name: "keymiss", class: Class::Miss };
    pub(in crate::keyspace) const NEW: Self = Self { name: "new", class: Class::New };
    pub(in crate::keyspace) const OVERWRITTEN: Self =
        Self { name: "overwritten", class: Class::Overwritten };
    pub(in crate::keyspace) const TYPE_CHANGED: Self =
        Self { name: "type_changed", class: Class::TypeChanged };

    constructors!(
        generic => Generic, string => String, list => List, set => Set, hash => Hash, zset => ZSet,
        stream => Stream
    );
}
