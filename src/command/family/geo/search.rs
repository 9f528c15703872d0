//! `GEOSEARCH`, and the `GEORADIUS` commands that it replaces.

use smallvec::SmallVec;

use super::units::{coordinates, distance, position, unit};
use crate::command::protocol::features::GEO_POLYGONS;
use crate::command::protocol::{Args, CommandError, Outcome, Version};
use crate::command::session::Context;
use crate::handle::{Center, SEARCH_STORED};
use crate::keyspace::Event;
use crate::reply::Reply;
use crate::{Error, GeoScore, GeoSearch, Place, number};

/// Which options a command has.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// The center and the radius come first, and the options include `STORE`.
    Radius,
    ReadOnlyRadius,
    /// The center and the shape are options.
    Search,
    SearchStore,
}

#[derive(Default)]
struct Request<'a> {
    version: Version,
    center: Option<Center<'a>>,
    /// Every member that was named as the center. Each has to exist, though only the last counts.
    named: SmallVec<[&'a [u8]; 8]>,
    circle: Option<GeoSearch>,
    rectangle: Option<GeoSearch>,
    order: Option<fn(GeoSearch) -> GeoSearch>,
    count: Option<usize>,
    any: bool,
    with_distance: bool,
    with_hash: bool,
    with_coordinates: bool,
    destination: Option<&'a [u8]>,
    score: GeoScore,
}

impl<'a> Request<'a> {
    fn center_on_member(&mut self, member: &'a [u8]) {
        self.center = Some(Center::Member(member));
        self.named.push(member);
    }

    fn read_circle(&mut self, args: &mut Args<'_>) -> Outcome<()> {
        let radius = length(args, "ERR need numeric radius")?;
        if radius < 0.0 {
            return Err(CommandError::new("ERR radius cannot be negative"));
        }
        self.circle = Some(GeoSearch::circle(radius, unit(args.bytes()?, self.version)?));
        Ok(())
    }

    fn read_rectangle(&mut self, args: &mut Args<'_>) -> Outcome<()> {
        let width = length(args, "ERR need numeric width")?;
        let height = length(args, "ERR need numeric height")?;
        if width < 0.0 || height < 0.0 {
            return Err(CommandError::new("ERR height or width cannot be negative"));
        }
        self.rectangle =
            Some(GeoSearch::rectangle(width, height, unit(args.bytes()?, self.version)?));
        Ok(())
    }

    fn read_options(&mut self, mut args: Args<'a>, dialect: Dialect) -> Outcome<()> {
        let is_search = matches!(dialect, Dialect::Search | Dialect::SearchStore);
        while let Some(word) = args.keyword() {
            let at_point = matches!(self.center, Some(Center::At(_)));
            match word.bytes() {
                b"WITHDIST" => self.with_distance = true,
                b"WITHHASH" => self.with_hash = true,
                b"WITHCOORD" => self.with_coordinates = true,
                b"ANY" => self.any = true,
                b"ASC" => self.order = Some(GeoSearch::nearest_first),
                b"DESC" => self.order = Some(GeoSearch::farthest_first),
                b"COUNT" => match args.integer()? {
                    count @ 1.. => self.count = Some(count.try_into().unwrap_or(usize::MAX)),
                    _ => return Err(CommandError::new("ERR COUNT must be > 0")),
                },
                b"STORE" if dialect == Dialect::Radius => {
                    (self.destination, self.score) = (Some(args.bytes()?), GeoScore::Position);
                }
                b"STOREDIST" if dialect == Dialect::Radius => {
                    (self.destination, self.score) = (Some(args.bytes()?), GeoScore::Distance);
                }
                b"STOREDIST" if dialect == Dialect::SearchStore => self.score = GeoScore::Distance,
                _ if !is_search => return Err(CommandError::SYNTAX),
                b"FROMMEMBER" if !at_point => self.center_on_member(args.bytes()?),
                b"FROMLONLAT" if args.len() >= 2 && self.named.is_empty() => {
                    self.center = Some(Center::At(coordinates(&mut args)?));
                }
                b"BYRADIUS" if args.len() >= 2 && self.rectangle.is_none() => {
                    self.read_circle(&mut args)?
                }
                b"BYBOX" if args.len() >= 3 && self.circle.is_none() => {
                    self.read_rectangle(&mut args)?
                }
                b"BYPOLYGON" if self.version.has(GEO_POLYGONS) => {
                    return Err(CommandError::unsupported("BYPOLYGON"));
                }
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(())
    }

    fn has_details(&self) -> bool {
        self.with_distance || self.with_hash || self.with_coordinates
    }

    /// Checks that the options go together.
    fn search(&self, dialect: Dialect) -> Outcome<(Center<'a>, GeoSearch)> {
        if self.destination.is_some() && self.has_details() {
            let what = if dialect == Dialect::Radius {
                "STORE option in GEORADIUS"
            } else {
                "GEOSEARCHSTORE"
            };
            return Err(format!(
                "ERR {what} is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
            )
            .into());
        }
        let center = self.center.ok_or_else(|| {
            CommandError::EndingInName(
                "ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for ",
            )
        })?;
        let search = self.circle.or(self.rectangle).ok_or_else(|| {
            CommandError::EndingInName(
                "ERR exactly one of BYRADIUS and BYBOX can be specified for ",
            )
        })?;
        let search = self.order.map_or(search, |order| order(search));
        Ok(match (self.count, self.any) {
            (None, false) => (center, search),
            (None, true) => {
                return Err(CommandError::new("ERR the ANY argument requires COUNT argument"));
            }
            (Some(count), false) => (center, search.take(count)),
            (Some(count), true) => (center, search.take_any(count)),
        })
    }

    fn describe(&self, cx: &Context<'_>, place: Place) -> Reply {
        if !self.has_details() {
            return place.member.into();
        }
        let mut parts = Vec::with_capacity(4);
        parts.push(place.member.into());
        parts.extend(self.with_distance.then(|| distance(place.distance)));
        parts.extend(self.with_hash.then_some(Reply::Integer(place.score as i64)));
        parts.extend(self.with_coordinates.then(|| position(cx, place.coordinates)));
        Reply::Array(parts)
    }
}

fn length(args: &mut Args<'_>, message: &'static str) -> Outcome<f64> {
    number::parse_f64(args.bytes()?).ok_or_else(|| CommandError::new(message))
}

fn word_error(error: Error) -> CommandError {
    match error {
        Error::NoSuchMember => CommandError::new("ERR could not decode requested zset member"),
        other => other.into(),
    }
}

/// `read_start` reads the arguments between the key and the options.
fn run<'a>(
    cx: &Context<'_>,
    mut args: Args<'a>,
    dialect: Dialect,
    read_start: &dyn Fn(&mut Request<'a>, &mut Args<'a>) -> Outcome<()>,
) -> Outcome {
    let (set, mut request) =
        (cx.db.geo(args.bytes()?), Request { version: cx.version(), ..Request::default() });
    let parsed = read_start(&mut request, &mut args)
        .and_then(|()| request.read_options(args, dialect))
        .and_then(|()| request.search(dialect));
    // Redis: the key's type is checked first, and each member where it is named.
    if parsed.is_err() || request.named.len() > 1 {
        set.check_centers(&request.named).map_err(word_error)?;
    }
    let (center, search) = parsed?;
    let Some(destination) = request.destination else {
        let places = set.search_from(center, search).map_err(word_error)?;
        return Ok(Reply::long_array(places.into_iter().map(|place| request.describe(cx, place))));
    };
    let event =
        if dialect == Dialect::Radius { Event::zset("georadiusstore") } else { SEARCH_STORED };
    Ok(set
        .store_from(destination, center, search, request.score, event)
        .map_err(word_error)?
        .into())
}

fn around_point(cx: &Context<'_>, args: Args<'_>, dialect: Dialect) -> Outcome {
    run(cx, args, dialect, &|request, args| {
        request.center = Some(Center::At(coordinates(args)?));
        request.read_circle(args)
    })
}

fn around_member(cx: &Context<'_>, args: Args<'_>, dialect: Dialect) -> Outcome {
    let set = cx.db.geo(args.0[0]);
    run(cx, args, dialect, &|request, args| {
        request.center_on_member(args.bytes()?);
        match request.read_circle(&mut Args(args.slice(2)?)) {
            // Redis: without the key, the radius is never read.
            Err(_) if !set.open(|slot| Ok(slot.exists()))? => {
                request.read_circle(&mut Args(&[b"0", b"m"]))
            }
            outcome => outcome,
        }
    })
}

pub(super) fn georadius(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    around_point(cx, args, Dialect::Radius)
}

pub(super) fn georadius_ro(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    around_point(cx, args, Dialect::ReadOnlyRadius)
}

pub(super) fn georadiusbymember(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    around_member(cx, args, Dialect::Radius)
}

pub(super) fn georadiusbymember_ro(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    around_member(cx, args, Dialect::ReadOnlyRadius)
}

pub(super) fn geosearch(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    run(cx, args, Dialect::Search, &|_, _| Ok(()))
}

pub(super) fn geosearchstore(cx: &mut Context<'_>, mut args: Args<'_>) -> Outcome {
    let destination = args.bytes()?;
    run(cx, args, Dialect::SearchStore, &|request, _| {
        request.destination = Some(destination);
        Ok(())
    })
}
