//! What a search asks for, and what it finds.

use super::Coordinates;
use crate::error::{Error, Result};
use crate::value::Value;

/// A unit of distance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum DistanceUnit {
    /// Meters.
    #[default]
    Meters,
    /// Kilometers.
    Kilometers,
    /// Feet of 0.3048 m.
    Feet,
    /// Miles of 1,609.34 m, as Redis has them.
    Miles,
}

impl DistanceUnit {
    pub(crate) fn in_meters(self) -> f64 {
        match self {
            Self::Meters => 1.0,
            Self::Kilometers => 1000.0,
            Self::Feet => 0.3048,
            Self::Miles => 1609.34,
        }
    }
}

/// An area around a center, in meters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    Circle { radius: f64 },
    Rectangle { width: f64, height: f64 },
}

impl Shape {
    pub(super) fn half_sides(self) -> (f64, f64) {
        match self {
            Self::Circle { radius } => (radius, radius),
            Self::Rectangle { width, height } => (width / 2.0, height / 2.0),
        }
    }

    /// How far the shape would reach from its center on a flat Earth.
    pub(super) fn reach(self) -> f64 {
        let (x, y) = self.half_sides();
        match self {
            Self::Circle { radius } => radius,
            Self::Rectangle { .. } => (x * x + y * y).sqrt(),
        }
    }

    /// No point of the shape is farther than this from its center.
    pub(super) fn bound(self) -> f64 {
        match self {
            Self::Circle { radius } => radius,
            Self::Rectangle { width, height } => (width + height) / 2.0,
        }
    }

    /// The distance from `center` to `point`, if the shape holds that.
    #[inline]
    pub(super) fn measure(self, center: Coordinates, point: Coordinates) -> Option<f64> {
        let north = center.meters_north_to(point);
        match self {
            // This needs no trigonometry, and has a margin for rounding.
            Self::Circle { radius } if north > radius * 1.001 + 1.0 => None,
            Self::Circle { radius } => Some(center.meters_to(point)).filter(|&it| it <= radius),
            Self::Rectangle { width, height } => {
                let abreast = Coordinates::new(center.longitude, point.latitude);
                let inside = north <= height / 2.0 && point.meters_to(abreast) <= width / 2.0;
                inside.then(|| center.meters_to(point))
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    NearestFirst,
    FarthestFirst,
}

/// An area to search, and which of its places to return.
///
/// Places come in no useful order unless the search asks for one, or takes only some.
///
/// # Examples
///
/// ```
/// use keyloft::{Coordinates, GeoSearch, Store, DistanceUnit};
///
/// let store = Store::new();
/// let stops = store.geo("stops");
/// stops.insert("dam", Coordinates::new(4.893, 52.373))?;
/// stops.insert("zuid", Coordinates::new(4.873, 52.339))?;
///
/// let nearest = GeoSearch::circle(10.0, DistanceUnit::Kilometers).take(1);
/// assert_eq!(stops.search(Coordinates::new(4.9, 52.37), nearest)?[0].member, "dam");
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct GeoSearch {
    pub(crate) shape: Shape,
    pub(crate) unit: DistanceUnit,
    pub(crate) order: Option<Order>,
    pub(crate) limit: Option<usize>,
    /// Whether the limit keeps the first places found, rather than the first in order.
    pub(crate) any: bool,
}

impl GeoSearch {
    /// Searches within `radius` of the center. Distances come back in `unit`.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::{GeoSearch, DistanceUnit};
    /// let walkable = GeoSearch::circle(800.0, DistanceUnit::Meters);
    /// ```
    #[doc(alias = "BYRADIUS")]
    pub fn circle(radius: f64, unit: DistanceUnit) -> Self {
        Self::new(Shape::Circle { radius: radius * unit.in_meters() }, unit)
    }

    /// Searches a box around the center, `width` from west to east and `height` from south to
    /// north. Distances come back in `unit`.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::{GeoSearch, DistanceUnit};
    /// let on_screen = GeoSearch::rectangle(16.0, 9.0, DistanceUnit::Kilometers);
    /// ```
    #[doc(alias = "BYBOX")]
    pub fn rectangle(width: f64, height: f64, unit: DistanceUnit) -> Self {
        let [width, height] = [width, height].map(|side| side * unit.in_meters());
        Self::new(Shape::Rectangle { width, height }, unit)
    }

    fn new(shape: Shape, unit: DistanceUnit) -> Self {
        Self { shape, unit, order: None, limit: None, any: false }
    }

    /// Sorts the places from near to far.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::{GeoSearch, DistanceUnit};
    /// let search = GeoSearch::circle(5.0, DistanceUnit::Miles).nearest_first();
    /// ```
    #[doc(alias = "ASC")]
    pub fn nearest_first(self) -> Self {
        Self { order: Some(Order::NearestFirst), ..self }
    }

    /// Sorts the places from far to near.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::{GeoSearch, DistanceUnit};
    /// let outermost = GeoSearch::circle(5.0, DistanceUnit::Miles).farthest_first().take(1);
    /// ```
    #[doc(alias = "DESC")]
    pub fn farthest_first(self) -> Self {
        Self { order: Some(Order::FarthestFirst), ..self }
    }

    /// Keeps the nearest `count` places, or the farthest after
    /// [`farthest_first`](Self::farthest_first).
    ///
    /// A search for the nearest widens from the center and stops once it has enough, so the size
    /// of the area hardly matters to it.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::{GeoSearch, DistanceUnit};
    /// let nearest_ten = GeoSearch::circle(200.0, DistanceUnit::Kilometers).take(10);
    /// ```
    #[doc(alias = "COUNT")]
    pub fn take(self, count: usize) -> Self {
        Self { limit: Some(count), any: false, ..self }
    }

    /// Keeps the first `count` places that the search comes across, near or not.
    ///
    /// # Examples
    ///
    /// ```
    /// # use keyloft::{GeoSearch, DistanceUnit};
    /// let is_anyone_there = GeoSearch::circle(50.0, DistanceUnit::Meters).take_any(1);
    /// ```
    #[doc(alias = "ANY")]
    pub fn take_any(self, count: usize) -> Self {
        Self { limit: Some(count), any: true, ..self }
    }

    pub(crate) fn check(self) -> Result<Self> {
        let (width, height) = self.shape.half_sides();
        if width >= 0.0 && height >= 0.0 {
            return Ok(self);
        }
        Err(Error::InvalidArgument("the size of a search area must not be negative or NaN"))
    }
}

/// What becomes a place's score, when a search is stored as a sorted set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum GeoScore {
    /// Its geohash, so that the result is a geo set too.
    #[default]
    Position,
    /// Its distance from the center, in the search's unit.
    #[doc(alias = "STOREDIST")]
    Distance,
}

/// A member that a search found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Place<M = Value> {
    /// The member.
    pub member: M,
    /// How far it is from the center, in the search's unit.
    #[doc(alias = "WITHDIST")]
    pub distance: f64,
    /// Where it is.
    #[doc(alias = "WITHCOORD")]
    pub coordinates: Coordinates,
    /// Its score in the sorted set: a geohash of 52 bits.
    #[doc(alias = "WITHHASH")]
    pub score: f64,
}

impl<M> Place<M> {
    pub(crate) fn try_map<N>(self, convert: impl FnOnce(M) -> Result<N>) -> Result<Place<N>> {
        let Self { member, distance, coordinates, score } = self;
        Ok(Place { member: convert(member)?, distance, coordinates, score })
    }
}
