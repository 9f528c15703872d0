//! Geo sets.

use keyloft::DistanceUnit::{Kilometers, Meters, Miles};
use keyloft::{Coordinates, Error, GeoRef, GeoScore, GeoSearch, Result, Store};

fn cities(store: &Store) -> Result<GeoRef<'_>> {
    let cities = store.geo("cities");
    let added = cities.insert_many([
        ("madrid", Coordinates::new(-3.7038, 40.4168)),
        ("toledo", Coordinates::new(-4.0273, 39.8628)),
        ("barcelona", Coordinates::new(2.1734, 41.3851)),
    ])?;
    assert_eq!(added, 3);
    Ok(cities)
}

#[test]
fn places_nearby() -> Result<()> {
    let store = Store::new();
    let cities = cities(&store)?;
    let distance = cities.distance("madrid", "toledo", Kilometers)?.unwrap();
    assert_eq!(format!("{distance:.4}"), "67.4800");
    assert_eq!(cities.get("madrid")?.unwrap().geohash(), "ezjmgtwuzj0");
    let toledo = Coordinates::new(-4.0273019671440125, 39.862800523936464);
    assert_eq!(cities.get_many(["toledo", "nowhere"])?, [Some(toledo), None]);
    assert_eq!(cities.as_zset().score("madrid")?, Some(1969393810321282.0));

    let around = GeoSearch::circle(100.0, Kilometers).nearest_first();
    let found = cities.search(Coordinates::new(-3.7, 40.4), around)?;
    let found: Vec<_> =
        found.iter().map(|it| format!("{} {:.4}", it.member, it.distance)).collect();
    assert_eq!(found, ["madrid 1.8961", "toledo 65.9155"]);

    let farthest = GeoSearch::rectangle(1200.0, 400.0, Kilometers).farthest_first().take(1);
    let found = cities.search_around("madrid", farthest)?;
    assert!(found.len() == 1 && found[0].member == "barcelona");

    let near = GeoSearch::circle(60.0, Miles);
    assert_eq!(cities.search_around_into("near", "madrid", near, GeoScore::Distance)?, 2);
    let want = [("madrid".into(), 0.0), ("toledo".into(), 41.930256911475524)];
    assert_eq!(store.zset("near").range(..)?, want);
    assert!(cities.remove("toledo")?);
    Ok(())
}

#[test]
fn bad_input_is_refused_and_changes_nothing() -> Result<()> {
    let store = Store::new();
    let cities = cities(&store)?;
    let (oslo, anywhere) =
        (Coordinates::new(10.75, 59.91), GeoSearch::circle(f64::INFINITY, Meters));
    for (longitude, latitude) in [(180.1, 0.0), (0.0, -85.06), (f64::NAN, 0.0)] {
        let bad = Coordinates::new(longitude, latitude);
        let refused = |result| matches!(result, Err(Error::InvalidCoordinates { .. }));
        assert!(refused(cities.insert_many([("oslo", oslo), ("bad", bad)])));
        assert!(refused(cities.search_into("cities", bad, anywhere, GeoScore::Position)));
    }
    for search in [GeoSearch::circle(-1.0, Meters), GeoSearch::rectangle(1.0, f64::NAN, Meters)] {
        assert!(matches!(cities.search(oslo, search), Err(Error::InvalidArgument(_))));
    }
    assert_eq!(cities.search_around("oslo", anywhere), Err(Error::NoSuchMember));
    assert_eq!(store.geo("absent").search_around("oslo", anywhere)?, []);
    assert_eq!(cities.search(oslo, anywhere.take(usize::MAX))?.len(), 3);
    assert_eq!(cities.search(oslo, anywhere.take_any(2))?.len(), 2);
    Ok(())
}
