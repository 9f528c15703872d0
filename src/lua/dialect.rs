//! [`Dialect`]: what scripts see that differs between the versions of Redis and Valkey.

#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    /// Such as `8.8.0`. `None` for one that has neither `REDIS_VERSION` nor `acl_check_cmd`.
    pub(crate) redis_version: Option<&'static str>,
    /// Valkey also has the name `server` for the table `redis`.
    pub(crate) valkey_version: Option<&'static str>,
    pub(crate) has_os: bool,
}
