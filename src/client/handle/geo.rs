//! [`GeoRef`]: named places, and searches among them.
//!
//! Redis rounds the distances in its replies, so positions travel as scores, and the client does a
//! store's arithmetic on them.

use super::ZSetRef;
use super::define::{calls, handle};
use crate::client::protocol::{Arg, Command, Each, Keys, Request, Span, at_least_one, item, items};
use crate::error::{Error, Result};
use crate::handle::{Codec, Encode};
use crate::kind::Kind;
use crate::object::geo::query::{Order, Shape};
use crate::object::geo::{Coordinates, DistanceUnit, GeoScore, GeoSearch, Place};
use crate::object::zset::{ScoreIf, Upserted};
use crate::value::Value;

handle!(GeoRef<T>, geo, ZSet, crate::GeoRef<'s, T>);

impl<'a, T: Codec> GeoRef<'a, T> {
    /// Returns a handle on the same key as a sorted set.
    pub fn as_zset(&self) -> ZSetRef<'a, T> {
        ZSetRef::from_key(self.key.clone())
    }

    calls! { geo, "GeoRef", ['a, T];
        fn len() -> usize => geo.command("ZCARD", ()).reply();
        fn is_empty() -> bool => geo.command("ZCARD", ()).map(|len: usize| len == 0);
        fn insert<M: Encode<T>>(member: M, at: Coordinates) -> bool
            => geo.command("ZADD", (at.to_score(), item(member))).reply();
        fn insert_many<M: Encode<T>, I: IntoIterator<Item = (M, Coordinates)>>(places: I)
            -> usize => {
            let scored = places.into_iter().map(|(member, at)| (at.to_score(), item(member)));
            geo.command("ZADD", Each(scored)).reply()
        };
        fn insert_many_if<M: Encode<T>, I: IntoIterator<Item = (M, Coordinates)>>(
            places: I, condition: ScoreIf,
        ) -> Upserted => {
            let scored = places.into_iter().map(|(member, at)| Ok((member, at.to_score()?)));
            match scored.collect::<Result<Vec<_>>>() {
                Ok(entries) => geo.as_zset().upserting(entries, condition),
                Err(error) => geo.command("ZADD", error).map(|()| Upserted::default()),
            }
        };
        fn remove<M: Encode<T>>(member: M) -> bool => geo.command("ZREM", item(member)).reply();
        fn get<M: Encode<T>>(member: M) -> Option<Coordinates>
            => geo.command("ZSCORE", item(member)).map(position);
        fn get_many<I: IntoIterator<Item: Encode<T>>>(members: I) -> Vec<Option<Coordinates>>
            => geo.command("ZMSCORE", items(members)).each(position);
        fn distance<A: Encode<T>, B: Encode<T>>(from: A, to: B, unit: DistanceUnit) -> Option<f64>
            => geo.command("ZMSCORE", (item(from), item(to)))
                .map(move |(from, to)| Some(position(from)?.distance_to(position(to)?, unit)));

        fn search(center: Coordinates, search: GeoSearch) -> Vec<Place<T::Item>>
            => geo.command("GEOSEARCH", (center, search, "WITHHASH"))
                .decode(move |found| places::<T>(found, center, search));
        fn search_around<M: Encode<T>>(member: M, search: GeoSearch) -> Vec<Place<T::Item>>
            => geo.searching_around(member, search);
        fn search_into<D: AsRef<[u8]>>(
            destination: D, center: Coordinates, search: GeoSearch, score: GeoScore,
        ) -> usize => geo.storing(destination.as_ref(), (center, search), score)
            .void_if(search.limit == Some(0))
            // With nothing to store, the destination is deleted.
            .or(|| {
                Command::new("ZRANGESTORE", (destination.as_ref(), Keys([geo.name()]), Span::EMPTY))
            })
            .on(&[Kind::ZSet])
            .reply();
        /// On a server, a search that takes 0 places gives [`Error::Unsupported`].
        fn search_around_into<D: AsRef<[u8]>, M: Encode<T>>(
            destination: D, member: M, search: GeoSearch, score: GeoScore,
        ) -> usize => geo.storing(destination.as_ref(), ("FROMMEMBER", item(member), search), score)
            .checking(search.limit.map(at_least_one).transpose())
            .reply();
    }

    fn searching_around(
        &self,
        member: impl Encode<T>,
        search: GeoSearch,
    ) -> Request<Vec<Place<T::Item>>> {
        let member = member.encode();
        let member = || member.as_ref().map_err(Error::clone);
        let around = ("FROMMEMBER", member(), search, "WITHHASH");
        self.command("ZSCORE", member()).then("GEOSEARCH", around).decode(move |(center, found)| {
            position(center).map_or(Ok(Vec::new()), |center| places::<T>(found, center, search))
        })
    }

    fn storing(&self, destination: &[u8], search: impl Arg, score: GeoScore) -> Command {
        let distance = (score == GeoScore::Distance).then_some("STOREDIST");
        Command::new("GEOSEARCHSTORE", (destination, Keys([self.name()]), search, distance))
            .on(&[Kind::ZSet])
    }
}

fn position(score: Option<f64>) -> Option<Coordinates> {
    score.map(Coordinates::from_score)
}

fn places<T: Codec>(
    found: Vec<(Value, i64)>,
    center: Coordinates,
    search: GeoSearch,
) -> Result<Vec<Place<T::Item>>> {
    let place = |(member, hash): (Value, i64)| {
        let (score, coordinates) = (hash as f64, Coordinates::from_score(hash as f64));
        let distance = center.distance_to(coordinates, search.unit);
        Ok(Place { member: T::decode(member)?, distance, coordinates, score })
    };
    found.into_iter().take(search.limit.unwrap_or(usize::MAX)).map(place).collect()
}

/// As the center of a search.
impl Arg for Coordinates {
    fn write(self, command: &mut Command) {
        self.check().map(|at| ("FROMLONLAT", at.longitude, at.latitude)).write(command);
    }
}

impl Arg for GeoSearch {
    fn write(self, command: &mut Command) {
        let unit = match self.unit {
            DistanceUnit::Meters => "m",
            DistanceUnit::Kilometers => "km",
            DistanceUnit::Feet => "ft",
            DistanceUnit::Miles => "mi",
        };
        let size = |meters: f64| meters / self.unit.in_meters();
        match self.check().map(|search| search.shape) {
            Ok(Shape::Circle { radius }) => ("BYRADIUS", size(radius), unit).write(command),
            Ok(Shape::Rectangle { width, height }) => {
                ("BYBOX", size(width), size(height), unit).write(command);
            }
            Err(error) => command.fail(error),
        }
        let order =
            self.order.map(|order| if order == Order::NearestFirst { "ASC" } else { "DESC" });
        (order, self.limit.map(|count| ("COUNT", count.max(1), self.any.then_some("ANY"))))
            .write(command);
    }
}
