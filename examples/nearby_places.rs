//! The nearest five of a million scooters, and the distance between two cities.

use std::time::Instant;

use keyloft::DistanceUnit::Kilometers;
use keyloft::{Coordinates, GeoSearch, Result, Store};

const MADRID: Coordinates = Coordinates::new(-3.7038, 40.4168);

fn main() -> Result<()> {
    let store = Store::new();
    let scooters = store.geo("scooters").of::<u32>();
    let mut rng = fastrand::Rng::with_seed(1);
    for id in 0..1_000_000 {
        scooters.insert(id, Coordinates::new(-7.0 + 6.0 * rng.f64(), 38.0 + 5.0 * rng.f64()))?;
    }

    let start = Instant::now();
    let nearest = scooters.search(MADRID, GeoSearch::circle(200.0, Kilometers).take(5))?;
    println!("found in {:?}:", start.elapsed());
    for place in nearest {
        println!("  scooter {:>6}, {:.2} km away", place.member, place.distance);
    }

    let cities = store.geo("cities");
    cities.insert_many([("madrid", MADRID), ("toledo", Coordinates::new(-4.0273, 39.8628))])?;
    if let Some(distance) = cities.distance("madrid", "toledo", Kilometers)? {
        println!("toledo is {distance:.1} km from madrid");
    }
    Ok(())
}
