//! The geohash grid.
//!
//! ```text
//! score:  | x25 y25 | x24 y24 | ... | x0 y0 |      x: the column, from the west
//!                                                  y: the row, from the south
//! ```
//!
//! Each pair of bits picks a quarter of the cell before, so the points of any cell, at any depth,
//! are one range of scores.

use super::{Coordinates, arc_meters};

/// The depth of the cells that scores name.
pub(super) const FINEST: u32 = 26;

pub(super) const LONGITUDES: Axis = Axis(180.0);
/// As far as a square Web Mercator map reaches.
pub(super) const LATITUDES: Axis = Axis(85.051_128_78);
pub(super) const STANDARD_LATITUDES: Axis = Axis(90.0);

/// The degrees from minus this to plus this.
#[derive(Clone, Copy)]
pub(super) struct Axis(f64);

impl Axis {
    pub(super) fn contains(self, degrees: f64) -> bool {
        degrees.abs() <= self.0
    }

    /// Redis: the upper limit itself gets an index one past the last.
    fn index_of(self, degrees: f64, depth: u32) -> u32 {
        ((degrees + self.0) / (2.0 * self.0) * f64::from(1 << depth)) as u32
    }

    #[inline]
    fn edges(self, index: u32, depth: u32) -> [f64; 2] {
        // Two to the power of minus the depth. Multiplying by it is exact, as dividing would be.
        let share = f64::from_bits(u64::from(1023 - depth) << 52);
        let edge = |index| f64::from(index) * share * (2.0 * self.0) - self.0;
        [edge(index), edge(index.wrapping_add(1))]
    }

    #[inline]
    fn clamp(self, degrees: f64) -> f64 {
        degrees.clamp(-self.0, self.0)
    }
}

/// One cell of the grid that has 2^`depth` columns and as many rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cell {
    x: u32,
    y: u32,
    pub(super) depth: u32,
}

impl Cell {
    pub(super) fn around(point: Coordinates, depth: u32) -> Self {
        let x = LONGITUDES.index_of(point.longitude, depth);
        Self { x, y: LATITUDES.index_of(point.latitude, depth), depth }
    }

    pub(super) fn finest(point: Coordinates, latitudes: Axis) -> Self {
        Self { y: latitudes.index_of(point.latitude, FINEST), ..Self::around(point, FINEST) }
    }

    #[inline]
    pub(super) fn from_score(score: f64) -> Self {
        // Redis: a score that is no geohash is read as C on x86-64 converts it.
        let bits = match score {
            ..0.0 => score as i64 as u64,
            18_446_744_073_709_551_616.0.. => 0,
            _ => score as u64,
        };
        Self { x: even_bits(bits >> 1), y: even_bits(bits), depth: FINEST }
    }

    pub(super) fn bits(self) -> u64 {
        spread(self.x) << 1 | spread(self.y)
    }

    /// The lowest score in the cell, and the lowest after it.
    pub(super) fn scores(self) -> [f64; 2] {
        [self.bits(), self.bits() + 1].map(|bits| (bits << (2 * (FINEST - self.depth))) as f64)
    }

    /// The western and the eastern edge.
    #[inline]
    pub(super) fn longitudes(self) -> [f64; 2] {
        LONGITUDES.edges(self.x, self.depth)
    }

    /// The southern and the northern edge.
    #[inline]
    pub(super) fn latitudes(self) -> [f64; 2] {
        LATITUDES.edges(self.y, self.depth)
    }

    #[inline]
    pub(super) fn middle(self) -> Coordinates {
        let ([west, east], [south, north]) = (self.longitudes(), self.latitudes());
        Coordinates::new(
            LONGITUDES.clamp((west + east) / 2.0),
            LATITUDES.clamp((south + north) / 2.0),
        )
    }

    /// The cell so many steps to the east and to the north. Both axes wrap around.
    pub(super) fn moved(self, east: i32, north: i32) -> Self {
        let step = |index: u32, by| match by {
            0 => index,
            _ => index.wrapping_add_signed(by) % (1 << self.depth),
        };
        Self { x: step(self.x, east), y: step(self.y, north), ..self }
    }

    /// The four cells one level down, in order of score.
    pub(super) fn quarters(self) -> [Self; 4] {
        [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(x, y)| Self {
            x: self.x * 2 + x,
            y: self.y * 2 + y,
            depth: self.depth + 1,
        })
    }

    /// A distance from `point` that no point in the cell is within.
    pub(super) fn least_meters_from(self, point: Coordinates) -> f64 {
        let [west, east] = self.longitudes().map(|edge| LONGITUDES.clamp(edge));
        let [south, north] = self.latitudes().map(|edge| LATITUDES.clamp(edge));
        let gap = |at: f64, low: f64, high: f64| (low - at).max(at - high).max(0.0);
        let turns = [-360.0, 0.0, 360.0].map(|turn| gap(point.longitude + turn, west, east));
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        // Meridians are closest at the edge that is nearer to a pole.
        let narrowest = point.latitude.to_radians().cos() * north.max(-south).to_radians().cos();
        let across = narrowest * haversine(turns[0].min(turns[1]).min(turns[2]));
        // The margin is far wider than any rounding.
        arc_meters(haversine(gap(point.latitude, south, north)) + across) * (1.0 - 1e-6) - 1e-3
    }
}

/// Every other bit, every other pair, every other four, and so on.
const STRIPES: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

/// Moves bit `n` to bit `2n`.
#[inline]
fn spread(index: u32) -> u64 {
    (0..5).rev().fold(index.into(), |bits, at| (bits | bits << (1 << at)) & STRIPES[at])
}

/// Moves bit `2n` to bit `n`.
#[inline]
fn even_bits(bits: u64) -> u32 {
    (0..5).fold(bits & STRIPES[0], |bits, at| (bits | bits >> (1 << at)) & STRIPES[at + 1]) as u32
}
