//! Ruling out most of the places that are outside an area, with no trigonometry for each.
//!
//! The haversine of a distance is `sin²(Δlat / 2) + cos(lat₁) cos(lat₂) sin²(Δlon / 2)`. The prefilter
//! takes every term too small and the limit too large, so it never stops a place that is inside.

use super::query::Shape;
use super::{Coordinates, EARTH_RADIUS_M};

pub(super) struct Prefilter {
    center: Coordinates,
    /// The cosine of the center's latitude.
    cosine: f64,
    is_round: bool,
    /// Half of the angles that the area reaches from its center, east and north.
    half_angles: [f64; 2],
}

impl Prefilter {
    pub(super) fn new(center: Coordinates, shape: Shape) -> Self {
        let (east, north) = shape.half_sides();
        // The margin is far wider than any rounding.
        let half_angle = |meters: f64| (meters * 1.000_001 + 0.001) / (2.0 * EARTH_RADIUS_M);
        Self {
            center,
            cosine: center.latitude.to_radians().cos(),
            is_round: matches!(shape, Shape::Circle { .. }),
            half_angles: [half_angle(east), half_angle(north)],
        }
    }

    /// Whether the point may be inside.
    #[inline]
    pub(super) fn passes(&self, point: Coordinates) -> bool {
        let rise = (point.latitude - self.center.latitude).abs().to_radians();
        let run = (point.longitude - self.center.longitude).abs();
        let run = run.min(360.0 - run).to_radians();
        // A cosine changes no faster than its angle.
        let cosine = (self.cosine - rise).max(0.0);
        let [east, north] = self.half_angles;
        let across = least_sine(run / 2.0);
        match self.is_round {
            true => {
                least_sine(rise / 2.0).powi(2) + self.cosine * cosine * across * across
                    <= east * east
            }
            false => (rise / 2.0 <= north) & (cosine * across <= east),
        }
    }
}

/// At most the sine of an angle of up to a right angle, and close to it for a small one.
#[inline]
fn least_sine(angle: f64) -> f64 {
    angle * (1.0 - angle * angle * (1.0 / 6.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_on_the_very_edge_passes_and_one_well_outside_a_small_area_does_not() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut spread = |most: f64| (rng.f64() * 2.0 - 1.0) * most;
        for step in (0..20_000).map(|round| 360.0 / f64::from(1 << (round % 28))) {
            let center = Coordinates::new(spread(180.0), spread(85.0));
            let longitude = (center.longitude + spread(step) + 540.0) % 360.0 - 180.0;
            let point =
                Coordinates::new(longitude, (center.latitude + spread(step)).clamp(-85.0, 85.0));
            let radius = center.meters_to(point);
            let width = 2.0 * point.meters_to(Coordinates::new(center.longitude, point.latitude));
            let height = 2.0 * center.meters_north_to(point);
            for shape in [Shape::Circle { radius }, Shape::Rectangle { width, height }] {
                assert!(
                    Prefilter::new(center, shape).passes(point),
                    "{center:?} {shape:?} {point:?}"
                );
            }
            if (1.0..20_000.0).contains(&radius) {
                assert!(
                    !Prefilter::new(center, Shape::Circle { radius: radius * 0.9 }).passes(point)
                );
            }
        }
    }
}
