//! [`Version`]: the release of Redis or Valkey that a server acts as.

// Only a fake can be given another version than the default.
#![cfg_attr(not(feature = "fake"), allow(dead_code))]

use std::fmt;
use std::str::FromStr;

/// A release of Redis or Valkey for a fake to act as.
///
/// It parses from a name such as `redis-7.2`, `valkey:8.1` or `7.2.4`, in any letter case. A patch
/// number is ignored. A major number alone means its newest release here, as in a Docker tag.
///
/// # Examples
///
/// ```
/// # #[cfg(feature = "fake")] {
/// use keyloft::fake::Version;
///
/// assert_eq!("redis-7.2".parse(), Ok(Version::Redis7_2));
/// assert_eq!("valkey-9".parse(), Ok(Version::Valkey9_1));
/// assert_eq!(Version::default().to_string(), "redis-8.8");
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Version {
    /// Redis 6.2.
    Redis6_2,
    /// Redis 7.0.
    Redis7_0,
    /// Redis 7.2.
    Redis7_2,
    /// Redis 7.4.
    Redis7_4,
    /// Redis 8.0.
    Redis8_0,
    /// Redis 8.8, whose replies keyloft gives exactly.
    #[default]
    Redis8_8,
    /// Valkey 8.0.
    Valkey8_0,
    /// Valkey 8.1.
    Valkey8_1,
    /// Valkey 9.0.
    Valkey9_0,
    /// Valkey 9.1.
    Valkey9_1,
}

/// The first version of each server that has something. Valkey has all that Redis 7.2 has.
#[derive(Clone, Copy)]
pub(crate) struct Since(pub(super) &'static [Version]);

/// What Valkey reports to the clients that ask for a version of Redis.
const FORK: &str = "7.2.4";

impl Version {
    /// Every version: Redis's and then Valkey's, each from the oldest.
    pub const ALL: &[Self] = &[
        Self::Redis6_2,
        Self::Redis7_0,
        Self::Redis7_2,
        Self::Redis7_4,
        Self::Redis8_0,
        Self::Redis8_8,
        Self::Valkey8_0,
        Self::Valkey8_1,
        Self::Valkey9_0,
        Self::Valkey9_1,
    ];

    /// Returns `redis` or `valkey`, as `HELLO` does.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[cfg(feature = "fake")] {
    /// assert_eq!(keyloft::fake::Version::Valkey8_1.server(), "valkey");
    /// # }
    /// ```
    #[must_use]
    pub fn server(self) -> &'static str {
        if self.is_valkey() { "valkey" } else { "redis" }
    }

    /// Returns the number that `HELLO` reports: that of the release that keyloft is tested against.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[cfg(feature = "fake")] {
    /// assert_eq!(keyloft::fake::Version::Redis8_8.number(), "8.8.0");
    /// # }
    /// ```
    #[must_use]
    pub fn number(self) -> &'static str {
        match self {
            Self::Redis6_2 => "6.2.6",
            Self::Redis7_0 => "7.0.15",
            Self::Redis7_2 => "7.2.11",
            Self::Redis7_4 => "7.4.7",
            Self::Redis8_0 => "8.0.2",
            Self::Redis8_8 => "8.8.0",
            Self::Valkey8_0 => "8.0.1",
            Self::Valkey8_1 => "8.1.1",
            Self::Valkey9_0 => "9.0.3",
            Self::Valkey9_1 => "9.1.0",
        }
    }

    pub(crate) fn is_valkey(self) -> bool {
        matches!(self, Self::Valkey8_0 | Self::Valkey8_1 | Self::Valkey9_0 | Self::Valkey9_1)
    }

    #[inline]
    pub(crate) fn has(self, Since(firsts): Since) -> bool {
        firsts.iter().any(|&first| {
            let newest = if self.is_valkey() && !first.is_valkey() { Self::Redis7_2 } else { self };
            first as u8 <= newest as u8
        })
    }

    /// The number for a client that asks which Redis this is.
    pub(crate) fn redis_number(self) -> &'static str {
        if self.is_valkey() { FORK } else { self.number() }
    }

    /// The first fields of `INFO server`.
    pub(crate) fn info_fields(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let has_stage = self.is_valkey() && self != Self::Valkey8_0;
        let fields = [
            Some(("redis_version", self.redis_number())),
            self.is_valkey().then_some(("server_name", self.server())),
            self.is_valkey().then_some(("valkey_version", self.number())),
            has_stage.then_some(("valkey_release_stage", "ga")),
        ];
        fields.into_iter().flatten()
    }

    /// The name of the field of `INFO` that says `standalone`, `cluster` or `sentinel`.
    pub(crate) fn mode_field(self) -> &'static str {
        if self.is_valkey() { "server_mode" } else { "redis_mode" }
    }
}

/// Writes a name such as `redis-7.2`.
impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (series, _patch) = self.number().rsplit_once('.').unwrap_or_default();
        f.pad(&format!("{}-{series}", self.server()))
    }
}

impl FromStr for Version {
    type Err = UnknownVersion;

    fn from_str(name: &str) -> Result<Self, UnknownVersion> {
        let lower = name.trim().to_ascii_lowercase();
        let number = lower.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
        let server = Some(&lower[..lower.len() - number.len()]).filter(|word| !word.is_empty());
        let parts: Vec<_> = number.trim_start_matches(['-', ':', ' ']).split('.').collect();
        let is_number = parts.len() <= 3 && parts.iter().all(|part| part.parse::<u16>().is_ok());
        let is_named = |version: &Self| {
            version.server() == server.unwrap_or("redis")
                && version.number().split('.').zip(&parts).take(2).all(|(own, part)| own == *part)
        };
        let found = Self::ALL.iter().copied().rfind(is_named).filter(|_| is_number);
        found.ok_or_else(|| UnknownVersion(name.into()))
    }
}

/// The error for a name that is no [`Version`]. It lists those that are.
///
/// # Examples
///
/// ```
/// # #[cfg(feature = "fake")] {
/// let error = "redis-5".parse::<keyloft::fake::Version>().unwrap_err();
/// assert!(error.to_string().contains("redis-6.2"));
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownVersion(String);

impl fmt::Display for UnknownVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known: Vec<_> = Version::ALL.iter().map(Version::to_string).collect();
        write!(f, "unknown version {:?}; the versions are {}", self.0, known.join(", "))
    }
}

impl std::error::Error for UnknownVersion {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_as_people_write_it() {
        for &version in Version::ALL {
            assert_eq!(version.to_string().parse(), Ok(version));
        }
        let names = [
            ("Redis 7.2.4", Version::Redis7_2),
            ("6.2", Version::Redis6_2),
            ("redis:7", Version::Redis7_4),
            ("VALKEY-8\r\n", Version::Valkey8_1),
            ("valkey9.0", Version::Valkey9_0),
        ];
        for (name, want) in names {
            assert_eq!(name.parse(), Ok(want), "{name}");
        }
        for name in ["", "redis", "redis-6.0", "redis-7.", "7.2.x", "7.2.4.1", "keydb-7", "9", "é"]
        {
            assert!(name.parse::<Version>().is_err(), "{name}");
        }
    }
}
