//! The options and behaviours that only some versions have.
//!
//! A handler asks for one where it meets the option, so a command without it pays nothing.

// Some belong to commands that only a fake is sure to have.
#![cfg_attr(not(feature = "fake"), allow(dead_code))]

use super::version::Since;
use super::version::Version::{
    Redis7_0, Redis7_4, Redis8_8, Valkey8_0, Valkey8_1, Valkey9_0, Valkey9_1,
};

/// Selectors, `%R~` and `%W~`, rules that take a subcommand away, and no channels for a new user.
pub(crate) const ACL_SELECTORS: Since = Since(&[Redis7_0]);
/// The rules `db=`, `alldbs` and `resetdbs`.
pub(crate) const ACL_DATABASES: Since = Since(&[Valkey9_1]);
pub(crate) const ARRAYS: Since = Since(&[Redis8_8]);

pub(crate) const BGSAVE_CANCEL: Since = Since(&[Valkey8_1]);

/// `BYTE` and `BIT`.
pub(crate) const BIT_UNITS: Since = Since(&[Redis7_0]);
pub(crate) const BITCOUNT_WITHOUT_END: Since = Since(&[Valkey8_0]);
/// `DIFF`, `DIFF1`, `ANDOR` and `ONE`.
pub(crate) const BITOP_DIFFERENCES: Since = Since(&[Redis8_8]);

pub(crate) const CLIENT_MAXAGE: Since = Since(&[Redis7_4, Valkey8_0]);
pub(crate) const CLIENT_TYPE_PRIMARY: Since = Since(&[Valkey8_0]);
/// `CLIENT LIST` has the filters of `CLIENT KILL`, and `ID` takes several.
pub(crate) const CLIENT_LIST_FILTERS: Since = Since(&[Valkey8_1]);
/// `NAME`, `DB` and others, and `NOT-` before a filter.
pub(crate) const CLIENT_MORE_FILTERS: Since = Since(&[Valkey9_0]);

/// `COMMAND` lists tips, key specifications and subcommands.
pub(crate) const COMMAND_DETAILS: Since = Since(&[Redis7_0]);
pub(crate) const INFO_SEVERAL_SECTIONS: Since = Since(&[Redis7_0]);
/// The class `n` of `notify-keyspace-events`.
pub(crate) const NEW_KEY_EVENTS: Since = Since(&[Redis7_0]);
/// The letters `a`, `o`, `c`, `S`, `T`, `I` and `V` of `notify-keyspace-events`.
pub(crate) const MORE_EVENTS: Since = Since(&[Redis8_8]);
/// `allkeys-lrm` and `volatile-lrm`.
pub(crate) const LRM_POLICIES: Since = Since(&[Redis8_8]);

pub(crate) const GEO_UPPER_CASE_UNITS: Since = Since(&[Redis7_0]);
pub(crate) const GEO_POLYGONS: Since = Since(&[Valkey9_0]);

pub(crate) const HASH_OPTIONS_AFTER_FIELDS: Since = Since(&[Redis8_8]);
pub(crate) const HSCAN_NOVALUES: Since = Since(&[Redis7_4, Valkey8_0]);
pub(crate) const HSETEX_NX_XX: Since = Since(&[Valkey9_1]);

pub(crate) const SCAN_REFUSES_UNKNOWN_TYPES: Since = Since(&[Valkey8_0]);

/// Shebangs, `redis.REDIS_VERSION` and `redis.acl_check_cmd`.
pub(crate) const SCRIPT_METADATA: Since = Since(&[Redis7_0]);
pub(crate) const SCRIPT_OS_LIBRARY: Since = Since(&[Redis7_4, Valkey8_0]);
pub(crate) const SCRIPT_XREAD_BLOCK: Since = Since(&[Redis7_4, Valkey8_0]);

pub(crate) const SET_NX_GET: Since = Since(&[Redis7_0]);
pub(crate) const SET_IFEQ: Since = Since(&[Redis8_8, Valkey8_1]);
/// `IFNE`, `IFDEQ` and `IFDNE`, and `NX` or `XX` after a comparison.
pub(crate) const SET_COMPARISONS: Since = Since(&[Redis8_8]);

/// `NOW`, `FORCE` and `ABORT`, and more than one option.
pub(crate) const SHUTDOWN_OPTIONS: Since = Since(&[Redis7_0]);

/// An id such as `5-*`.
pub(crate) const XADD_AUTO_SEQUENCE: Since = Since(&[Redis7_0]);
pub(crate) const XADD_IDEMPOTENCY: Since = Since(&[Redis8_8]);
/// The third part of the reply.
pub(crate) const XAUTOCLAIM_DELETED_IDS: Since = Since(&[Redis7_0]);
pub(crate) const XGROUP_ENTRIESREAD: Since = Since(&[Redis7_0]);
/// The id `+`.
pub(crate) const XREAD_LAST_ENTRY: Since = Since(&[Redis7_4, Valkey8_0]);
pub(crate) const XREADGROUP_CLAIM: Since = Since(&[Redis8_8]);
/// `KEEPREF`, `DELREF` and `ACKED`.
pub(crate) const XTRIM_REFERENCES: Since = Since(&[Redis8_8]);

pub(crate) const ZSCAN_NOSCORES: Since = Since(&[Valkey8_0]);
pub(crate) const ZUNION_AGGREGATE_COUNT: Since = Since(&[Redis8_8]);
