//! Choosing the cells that a search looks in: the center's, and up to eight around it.
//!
//! Redis: a search that asks for no order lists its matches cell by cell, and tests come to rely
//! on that order. So the size and the sequence of the cells are Redis's.

use smallvec::SmallVec;

use super::cell::{Cell, FINEST};
use super::query::Shape;
use super::{Coordinates, EARTH_RADIUS_M};

/// Half of the equator, on a Web Mercator map.
const HALF_MAP_M: f64 = 20_037_726.37;

/// Steps to the east and to the north.
const SEQUENCE: [(i32, i32); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

/// The depth at which a cell is about as wide as `reach_m`.
fn depth_for(reach_m: f64, latitude: f64) -> u32 {
    if reach_m == 0.0 {
        return FINEST;
    }
    let doublings = (0..32).take_while(|&n| reach_m * f64::from(1_u32 << n) < HALF_MAP_M).count();
    // Cells narrow towards the poles.
    let polar = [66.0, 80.0].iter().filter(|&&limit| latitude.abs() > limit).count();
    (doublings.saturating_sub(1 + polar) as u32).clamp(1, FINEST)
}

/// The cells, none of them twice, that hold all of `shape` around `center`.
pub(super) fn cover(center: Coordinates, shape: Shape) -> SmallVec<[Cell; 9]> {
    let (half_width, half_height) = shape.half_sides();
    let rise = (half_height / EARTH_RADIUS_M).to_degrees();
    let (south, north) = (center.latitude - rise, center.latitude + rise);
    let poleward = if center.latitude < 0.0 { south } else { north };
    let run = (half_width / EARTH_RADIUS_M / poleward.to_radians().cos()).to_degrees();
    let (west, east) = (center.longitude - run, center.longitude + run);

    let mut middle = Cell::around(center, depth_for(shape.reach(), center.latitude));
    let sticks_out = middle.moved(0, 1).latitudes()[1] < north
        || middle.moved(0, -1).latitudes()[0] > south
        || middle.moved(1, 0).longitudes()[1] < east
        || middle.moved(-1, 0).longitudes()[0] > west;
    if sticks_out && middle.depth > 1 {
        middle = Cell::around(center, middle.depth - 1);
    }

    let is_needed = |step, [low, high]: [f64; 2], least, most| match step {
        -1 => low >= least,
        1 => high <= most,
        _ => true,
    };
    let mut cells = SmallVec::new();
    for (x, y) in SEQUENCE {
        let needed = is_needed(x, middle.longitudes(), west, east)
            && is_needed(y, middle.latitudes(), south, north);
        if (needed || middle.depth == 1) && !cells.contains(&middle.moved(x, y)) {
            cells.push(middle.moved(x, y));
        }
    }
    cells
}
