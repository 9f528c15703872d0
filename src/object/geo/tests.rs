use super::*;
use crate::encoding::hasher::Hasher;
use crate::object::zset::ZSet;
use crate::object::{Collection, Limits, Rules};

/// A point within `spread` degrees of `center`, wrapped at the date line.
fn near(center: Coordinates, spread: f64, rng: &mut fastrand::Rng) -> Coordinates {
    let mut offset = || (rng.f64() * 2.0 - 1.0) * spread;
    let longitude = (center.longitude + offset() + 180.0).rem_euclid(360.0) - 180.0;
    Coordinates::new(longitude, (center.latitude + offset()).clamp(-85.0, 85.0))
}

#[test]
fn a_score_names_a_point_within_half_a_meter() {
    let mut rng = fastrand::Rng::with_seed(1);
    let corners = [(180.0, 85.051_128_78), (-180.0, -85.051_128_78), (0.0, 0.0)];
    let corners = corners.map(|(longitude, latitude)| Coordinates::new(longitude, latitude));
    for point in (0..2000).map(|_| near(corners[2], 180.0, &mut rng)).chain(corners) {
        let found = Coordinates::from_score(point.to_score().unwrap());
        assert!(point.meters_to(found) < 0.5, "{point:?} became {found:?}");
    }
}

#[test]
fn any_score_names_a_valid_point() {
    for score in [-1.5, 0.5, 1e17, 1e19, 1e300, f64::INFINITY, f64::NEG_INFINITY] {
        assert!(Coordinates::from_score(score).check().is_ok(), "{score}");
    }
}

#[test]
fn a_search_finds_what_measuring_every_member_finds() {
    let rules = Rules { limits: Limits::default(), hasher: Hasher::new(Some(1)) };
    let mut rng = fastrand::Rng::with_seed(2);
    let regions = [(4.9, 52.4, 0.000_01), (0.0, 0.0, 0.5), (179.9, -17.0, 2.0), (20.0, 78.0, 3.0)];
    for (longitude, latitude, spread) in regions {
        let middle = Coordinates::new(longitude, latitude);
        let scores: Vec<_> =
            (0..3000).map(|_| near(middle, spread, &mut rng).to_score().unwrap()).collect();
        let set =
            ZSet::from_unique((0..).map(u32::to_be_bytes).zip(scores.clone()).collect(), &rules);
        for round in 0..16 {
            let (center, size) = (near(middle, spread, &mut rng), rng.f64() * spread * 1e5);
            let query = match round % 2 {
                0 => GeoSearch::circle(size, DistanceUnit::Meters),
                _ => GeoSearch::rectangle(size, size * 2.0, DistanceUnit::Meters),
            };
            let measure = |&score| query.shape.measure(center, Coordinates::from_score(score));
            let mut want: Vec<_> = scores.iter().filter_map(measure).collect();
            want.sort_by(f64::total_cmp);

            let all = search(set.view(), center, query.nearest_first());
            assert!(all.iter().map(|place| place.distance).eq(want), "{center:?} {query:?}");
            for limit in [0, 1, 10, 200] {
                let nearest = search(set.view(), center, query.take(limit));
                assert_eq!(nearest, all[..limit.min(all.len())], "{center:?} {query:?} {limit}");
            }
        }
    }
}
