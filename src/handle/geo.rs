//! [`GeoRef`]: named places, and searches among them.

use smallvec::SmallVec;

use super::define::typed_handle;
use super::{Codec, Encode, Source, ZSetRef};
use crate::error::{Error, Result};
use crate::keyspace::Event;
use crate::object::geo::{self, Coordinates, DistanceUnit, GeoScore, GeoSearch, Place};
use crate::object::zset::{ScoreIf, Upserted, ZSet, ZSetView};
use crate::value::Value;

typed_handle! {
    /// A handle on a geo set: unique members, each at a point on Earth.
    ///
    /// A geo set is a sorted set whose scores are geohashes, so [`as_zset`](Self::as_zset) can
    /// scan it, and combine it with others.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// let nearby = GeoSearch::circle(50.0, DistanceUnit::Kilometers).nearest_first();
    /// let found = cities.search(Coordinates::new(-3.7, 40.4), nearby)?;
    /// assert_eq!((found.len(), &*found[0].member), (1, &b"madrid"[..]));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    GeoRef, geo, "the geo set"
}

impl<T: Codec, S: Source> GeoRef<'_, T, S> {
    /// Returns a handle on the same key as a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// assert_eq!(cities.as_zset().score("madrid")?, Some(1969393810321282.0));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[inline]
    pub fn as_zset(&self) -> ZSetRef<'_, T, S> {
        ZSetRef::from_key(self.key.reborrow())
    }

    /// Returns the number of members. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// assert_eq!(cities.len()?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn len(&self) -> Result<usize> {
        self.as_zset().len()
    }

    /// Returns whether there are no members, which is when the key is absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.geo("cities").is_empty()?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn is_empty(&self) -> Result<bool> {
        self.as_zset().is_empty()
    }

    /// Adds the member, or moves it, and returns whether it is new. Takes O(log n) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], [`Error::InvalidCoordinates`] or [`Error::TooLarge`].
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// assert!(store.geo("cities").insert("oslo", keyloft::Coordinates::new(10.75, 59.91))?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GEOADD")]
    #[inline]
    pub fn insert(&self, member: impl Encode<T>, at: Coordinates) -> Result<bool> {
        self.as_zset().insert(member, at.to_score()?)
    }

    /// Inserts every member at once, and returns how many are new. Takes O(log n) time for each.
    ///
    /// # Errors
    ///
    /// As for [`insert`](Self::insert). If one is refused, none is inserted.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// use keyloft::Coordinates;
    ///
    /// let cities = [("oslo", Coordinates::new(10.75, 59.91)), ("lima", Coordinates::new(-77.0, -12.0))];
    /// assert_eq!(store.geo("cities").insert_many(cities)?, 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn insert_many<M: Encode<T>>(
        &self,
        places: impl IntoIterator<Item = (M, Coordinates)>,
    ) -> Result<usize> {
        Ok(self.insert_many_if(places, ScoreIf::Always)?.added)
    }

    /// Like [`insert_many`](Self::insert_many), for the members where `condition` holds: usually
    /// [`ScoreIf::Absent`] or [`ScoreIf::Present`]. Returns what changed.
    ///
    /// # Errors
    ///
    /// As for [`insert_many`](Self::insert_many).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// let ohio = [("toledo", Coordinates::new(-83.54, 41.65))];
    /// assert_eq!(cities.insert_many_if(ohio, ScoreIf::Absent)?.changed(), 0);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn insert_many_if<M: Encode<T>>(
        &self,
        places: impl IntoIterator<Item = (M, Coordinates)>,
        condition: ScoreIf,
    ) -> Result<Upserted> {
        let entries = places.into_iter().map(|(member, at)| Ok((member, at.to_score()?)));
        self.as_zset().insert_many_if(entries.collect::<Result<SmallVec<[_; 8]>>>()?, condition)
    }

    /// Removes the member, and returns whether it was there. Takes O(log n) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// assert!(cities.remove("toledo")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn remove(&self, member: impl Encode<T>) -> Result<bool> {
        self.as_zset().remove(member)
    }

    /// Returns where the member is, to within half a meter, or `None` if it is absent. Takes O(1)
    /// time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// assert!((cities.get("toledo")?.unwrap().latitude - 39.8628).abs() < 1e-5);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GEOPOS")]
    #[inline]
    pub fn get(&self, member: impl Encode<T>) -> Result<Option<Coordinates>> {
        Ok(self.as_zset().score(member)?.map(Coordinates::from_score))
    }

    /// Like [`get`](Self::get), for several members at once.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// assert!(matches!(cities.get_many(["toledo", "atlantis"])?[..], [Some(_), None]));
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn get_many(
        &self,
        members: impl IntoIterator<Item: Encode<T>>,
    ) -> Result<Vec<Option<Coordinates>>> {
        let scores = self.as_zset().score_many(members)?;
        Ok(scores.into_iter().map(|score| score.map(Coordinates::from_score)).collect())
    }

    /// Returns the distance between two members, or `None` if either is absent. Takes O(1) time.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`] if the key holds something other than a sorted set.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// assert_eq!(cities.distance("madrid", "toledo", DistanceUnit::Kilometers)?.unwrap().round(), 67.0);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GEODIST")]
    pub fn distance(
        &self,
        from: impl Encode<T>,
        to: impl Encode<T>,
        unit: DistanceUnit,
    ) -> Result<Option<f64>> {
        let (from, to) = (from.encode()?, to.encode()?);
        let scores = self.as_zset().read(|set| set.score(&from).zip(set.score(&to)))?;
        Ok(scores.map(|(from, to)| {
            Coordinates::from_score(from).distance_to(Coordinates::from_score(to), unit)
        }))
    }

    /// Returns the places around `center` that `search` asks for.
    ///
    /// Takes O(log n + k) time for k places in or near the area, and O(k log k) to sort them. With
    /// [`take`](GeoSearch::take) for the nearest, k is about as many as it takes.
    ///
    /// # Errors
    ///
    /// [`Error::WrongType`], [`Error::InvalidCoordinates`], or [`Error::InvalidArgument`] for an
    /// area of negative size.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// let nearest = GeoSearch::circle(200.0, DistanceUnit::Kilometers).take(1);
    /// assert_eq!(cities.search(Coordinates::new(-4.0, 39.9), nearest)?[0].member, "toledo");
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GEOSEARCH", alias = "GEORADIUS")]
    pub fn search(&self, center: Coordinates, search: GeoSearch) -> Result<Vec<Place<T::Item>>> {
        self.search_from(Center::At(center), search)
    }

    /// Like [`search`](Self::search), around a member, which is itself found at distance 0.
    ///
    /// # Errors
    ///
    /// As for [`search`](Self::search), or [`Error::NoSuchMember`] if the key exists without it.
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// assert_eq!(cities.search_around("madrid", GeoSearch::circle(60.0, DistanceUnit::Miles))?.len(), 2);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "FROMMEMBER", alias = "GEORADIUSBYMEMBER")]
    pub fn search_around(
        &self,
        member: impl Encode<T>,
        search: GeoSearch,
    ) -> Result<Vec<Place<T::Item>>> {
        self.search_from(Center::Member(&member.encode()?), search)
    }

    /// Makes `destination` a sorted set of what [`search`](Self::search) finds, whatever it held,
    /// and returns its length. If nothing is found, it is deleted.
    ///
    /// # Errors
    ///
    /// As for [`search`](Self::search).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// let (center, area) = (Coordinates::new(-3.7, 40.4), GeoSearch::circle(9.0, DistanceUnit::Miles));
    /// assert_eq!(cities.search_into("central", center, area, GeoScore::Position)?, 1);
    /// assert_eq!(store.geo("central").get("madrid")?, cities.get("madrid")?);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    #[doc(alias = "GEOSEARCHSTORE")]
    pub fn search_into(
        &self,
        destination: impl AsRef<[u8]>,
        center: Coordinates,
        search: GeoSearch,
        score: GeoScore,
    ) -> Result<usize> {
        self.store_from(destination.as_ref(), Center::At(center), search, score, SEARCH_STORED)
    }

    /// Like [`search_into`](Self::search_into), around a member.
    ///
    /// # Errors
    ///
    /// As for [`search_around`](Self::search_around).
    ///
    /// # Examples
    ///
    /// ```
    /// # let store = keyloft::Store::new();
    /// # use keyloft::*;
    /// let cities = store.geo("cities");
    /// cities.insert("madrid", Coordinates::new(-3.7038, 40.4168))?;
    /// cities.insert("toledo", Coordinates::new(-4.0273, 39.8628))?;
    /// let area = GeoSearch::circle(60.0, DistanceUnit::Miles);
    /// cities.search_around_into("trips", "madrid", area, GeoScore::Distance)?;
    /// assert_eq!(store.zset("trips").score("toledo")?.unwrap().round(), 42.0);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn search_around_into(
        &self,
        destination: impl AsRef<[u8]>,
        member: impl Encode<T>,
        search: GeoSearch,
        score: GeoScore,
    ) -> Result<usize> {
        let member = member.encode()?;
        self.store_from(destination.as_ref(), Center::Member(&member), search, score, SEARCH_STORED)
    }

    pub(crate) fn search_from(
        &self,
        center: Center<'_>,
        search: GeoSearch,
    ) -> Result<Vec<Place<T::Item>>> {
        let places = self.as_zset().read(|set| center.search(set, search))??;
        places.into_iter().map(|place| place.try_map(T::decode)).collect()
    }

    pub(crate) fn store_from(
        &self,
        destination: &[u8],
        center: Center<'_>,
        search: GeoSearch,
        score: GeoScore,
        event: Event,
    ) -> Result<usize> {
        self.as_zset().derive_into(destination, event, |set, _| {
            let scored = |place: Place| match score {
                GeoScore::Position => (place.member, place.score),
                GeoScore::Distance => (place.member, place.distance),
            };
            Ok(center.search(set, search)?.into_iter().map(scored).collect())
        })
    }

    /// Fails as a search around each of `centers` would, but counts no lookup.
    #[inline]
    pub(crate) fn check_centers(&self, centers: &[&[u8]]) -> Result<()> {
        self.open(|slot| match slot.view::<ZSet>()? {
            Some(set) if centers.iter().any(|it| set.score(it).is_none()) => {
                Err(Error::NoSuchMember)
            }
            _ => Ok(()),
        })
    }
}

pub(crate) const SEARCH_STORED: Event = Event::zset("geosearchstore");

/// Where a search starts.
#[derive(Clone, Copy)]
pub(crate) enum Center<'a> {
    At(Coordinates),
    Member(&'a [u8]),
}

impl Center<'_> {
    fn search(self, set: ZSetView<'_>, search: GeoSearch) -> Result<Vec<Place>> {
        let search = search.check()?;
        let center = match self {
            Self::At(coordinates) => coordinates.check()?,
            Self::Member(_) if set.len() == 0 => return Ok(Vec::new()),
            Self::Member(member) => {
                Coordinates::from_score(set.score(member).ok_or_else(|| Error::NoSuchMember)?)
            }
        };
        let places = geo::search(set, center, search).into_iter();
        places.map(|place| place.try_map(|member| Ok(Value::from(member)))).collect()
    }
}
