//! Places on Earth, as a view of a sorted set whose scores are geohashes.
//!
//! The arithmetic is arranged so that every result has the same bits as Redis's.

mod cell;
mod cover;
mod prefilter;
pub(crate) mod query;
mod search;
#[cfg(test)]
mod tests;

use self::cell::{Cell, LATITUDES, LONGITUDES};
pub use self::query::{DistanceUnit, GeoScore, GeoSearch, Place};
pub(crate) use self::search::search;
use crate::error::{Error, Result};

/// Redis: the Earth is a sphere of this radius.
const EARTH_RADIUS_M: f64 = 6_372_797.560_856;

/// A point on Earth, in degrees.
///
/// A geo set takes longitudes within ±180 and latitudes within ±85.05112878, and rounds each
/// point to the middle of a cell that is at most 60 cm wide.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coordinates {
    /// Degrees east of Greenwich.
    pub longitude: f64,
    /// Degrees north of the equator.
    pub latitude: f64,
}

impl Coordinates {
    /// Makes a point. Longitude comes first, as in Redis and GeoJSON.
    ///
    /// # Examples
    ///
    /// ```
    /// let madrid = keyloft::Coordinates::new(-3.7038, 40.4168);
    /// assert_eq!(madrid.latitude, 40.4168);
    /// ```
    #[must_use]
    pub const fn new(longitude: f64, latitude: f64) -> Self {
        Self { longitude, latitude }
    }

    /// Returns the great-circle distance to `other`. It takes the Earth for a sphere, which can
    /// be off by 0.5%.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{Coordinates, DistanceUnit};
    ///
    /// let (madrid, toledo) = (Coordinates::new(-3.70, 40.42), Coordinates::new(-4.03, 39.86));
    /// assert_eq!(madrid.distance_to(toledo, DistanceUnit::Kilometers).round(), 68.0);
    /// ```
    #[must_use]
    pub fn distance_to(self, other: Self, unit: DistanceUnit) -> f64 {
        self.meters_to(other) / unit.in_meters()
    }

    pub(crate) fn check(self) -> Result<Self> {
        let Self { longitude, latitude } = self;
        if LONGITUDES.contains(longitude) && LATITUDES.contains(latitude) {
            return Ok(self);
        }
        Err(Error::InvalidCoordinates { longitude, latitude })
    }

    /// The score that stands for this point.
    pub(crate) fn to_score(self) -> Result<f64> {
        Ok(Cell::finest(self.check()?, LATITUDES).bits() as f64)
    }

    /// The point that a score stands for. Any score gives some point.
    #[inline]
    pub(crate) fn from_score(score: f64) -> Self {
        Cell::from_score(score).middle()
    }

    /// Returns the point's standard geohash, of 11 characters.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::Coordinates::new(-3.7038, 40.4168).geohash().starts_with("ezjmgtw"));
    /// ```
    #[doc(alias = "GEOHASH")]
    #[must_use]
    pub fn geohash(self) -> String {
        self.geohash_digits().into_iter().map(char::from).collect()
    }

    pub(crate) fn geohash_digits(self) -> [u8; 11] {
        const DIGITS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let bits = Cell::finest(self, cell::STANDARD_LATITUDES).bits();
        // Redis: the last two of the 52 bits are dropped, and the last character is always 0.
        let bits = bits >> 2 << 5;
        std::array::from_fn(|at| DIGITS[(bits >> (50 - 5 * at)) as usize % 32])
    }

    /// The distance along a meridian between the two latitudes.
    #[inline]
    fn meters_north_to(self, other: Self) -> f64 {
        EARTH_RADIUS_M * (other.latitude.to_radians() - self.latitude.to_radians()).abs()
    }

    /// The haversine formula.
    #[inline]
    fn meters_to(self, other: Self) -> f64 {
        let across = ((other.longitude.to_radians() - self.longitude.to_radians()) / 2.0).sin();
        if across == 0.0 {
            return self.meters_north_to(other);
        }
        let (from, to) = (self.latitude.to_radians(), other.latitude.to_radians());
        let along = ((to - from) / 2.0).sin();
        arc_meters(along * along + from.cos() * to.cos() * across * across)
    }
}

/// The length of the arc whose haversine this is. Rounding can push that of an antipode past 1.
#[inline]
fn arc_meters(haversine: f64) -> f64 {
    2.0 * EARTH_RADIUS_M * haversine.sqrt().min(1.0).asin()
}
