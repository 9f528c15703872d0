//! Random arguments, from pools so small that calls keep meeting each other's data.

use std::cell::RefCell;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::time::{Duration, UNIX_EPOCH};

use keyloft::stream::*;
use keyloft::*;

use super::Target;
use crate::support::START_MS;

/// The first letters of keys: one for each use, and most calls keep to their own.
pub const USES: [&str; 10] = ["s", "n", "b", "p", "h", "l", "e", "z", "g", "x"];

#[derive(Clone)]
pub struct Draw {
    pub rng: RefCell<fastrand::Rng>,
    /// The keys of one episode share it, so that a cluster can use them together.
    pub tag: &'static str,
    pub target: Target,
}

impl Draw {
    pub fn pick<T: Clone>(&self, pool: &[T]) -> T {
        pool[self.rng.borrow_mut().usize(..pool.len())].clone()
    }

    pub fn one_in(&self, count: u32) -> bool {
        self.rng.borrow_mut().u32(..count) == 0
    }

    pub fn maybe<T>(&self, value: T) -> Option<T> {
        self.one_in(2).then_some(value)
    }

    /// Applies `change` to `value` a third of the time.
    fn perhaps<T>(&self, value: T, change: impl FnOnce(T) -> T) -> T {
        if self.one_in(3) { change(value) } else { value }
    }

    pub fn some<T>(&self, draw: impl Fn(&Self) -> T) -> Vec<T> {
        (0..self.pick(&[0, 1, 1, 2, 3, 5])).map(|_| draw(self)).collect()
    }

    pub fn key(&self, usual: &str) -> String {
        // Versions lay out a sketch's bytes in their own ways, so only its own calls see one.
        let letter = self.pick(&USES);
        let letter = if self.one_in(15) && letter != "p" && usual != "p" { letter } else { usual };
        format!("{}{letter}{}", self.tag, self.pick(&[0, 0, 0, 1, 2]))
    }

    pub fn keys(&self, usual: &str) -> Vec<String> {
        self.some(|g| g.key(usual))
    }

    pub fn any_key(&self) -> String {
        self.key(self.pick(&["s", "h", "l", "e", "z", "x"]))
    }

    /// Keys in any slots.
    pub fn scattered(&self) -> Vec<String> {
        self.some(|g| Self { tag: g.pick(&["{a}", "{b}", "{c}"]), ..g.clone() }.any_key())
    }

    pub fn word(&self) -> &'static [u8] {
        self.pick::<&[u8]>(&[b"a", b"b", b"c", b"", b"1", b"-7", b"2.5", b"10", b"\xff\r\n\0z"])
    }

    /// Valkey quotes a missing center in its error, which redis-rs can read only if it is UTF-8.
    pub fn center(&self) -> &'static [u8] {
        if self.target == Target::Valkey9 { self.pick(&[b"a", b"b", b"1"]) } else { self.word() }
    }

    pub fn words(&self) -> Vec<&'static [u8]> {
        self.some(Self::word)
    }

    pub fn pairs(&self) -> Vec<(&'static [u8], &'static [u8])> {
        self.some(|g| (g.word(), g.word()))
    }

    pub fn integer(&self) -> i64 {
        self.pick(&[0, 1, 1, 2, 5, -1, -3, 10, 1 << 53 | 1, i64::MAX, i64::MIN, i64::MAX - 1])
    }

    pub fn count(&self) -> usize {
        self.pick(&[0, 1, 1, 2, 2, 3, 100, usize::MAX])
    }

    pub fn index(&self) -> i64 {
        self.pick(&[0, 0, 1, 2, 3, 9, -1, -1, -2, -3, -9, -100, i64::MAX, i64::MIN])
    }

    pub fn score(&self) -> f64 {
        match self.one_in(10) {
            true => self.pick(&[f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e17]),
            false => self.pick(&[0.0, 1.0, 1.0, 2.5, -3.0, 0.1, 7.0]),
        }
    }

    pub fn bounds<T: Clone>(&self, draw: impl Fn(&Self) -> T) -> (Bound<T>, Bound<T>) {
        let bound = || self.pick(&[Included(draw(self)), Excluded(draw(self)), Unbounded]);
        (bound(), bound())
    }

    pub fn range(&self) -> (Bound<i64>, Bound<i64>) {
        self.bounds(Self::index)
    }

    pub fn end(&self) -> End {
        self.pick(&[End::Front, End::Back])
    }

    pub fn ttl(&self) -> Duration {
        let [short, minute] = [Duration::from_micros(1500), Duration::from_secs(60)];
        self.pick(&[short, minute, minute, 2 * minute, Duration::ZERO, Duration::MAX])
    }

    pub fn expiry(&self) -> Expiry {
        let later = Expiry::At(UNIX_EPOCH + Duration::from_millis(START_MS + 90_000));
        let (soon, past) = (self.ttl().into(), Expiry::AtUnixMillis(self.pick(&[-5, 1000])));
        // Before Redis 8, a key that is set with a past deadline counts until it is reclaimed.
        let past = if self.target.is_current() { past } else { later };
        self.pick(&[Expiry::Never, Expiry::Never, Expiry::Keep, soon, soon, later, past])
    }

    pub fn expire_if(&self) -> ExpireIf {
        use ExpireIf::*;
        self.pick(&[Always, Unset, Set, Later, Sooner, SetAndSooner])
    }

    pub fn set_if(&self) -> SetIf<'static> {
        use SetIf::*;
        let (word, digest) = (self.word(), xxhash_rust::xxh3::xxh3_64(self.word()));
        let compares = [Equal(word), NotEqual(word), Digest(digest), NotDigest(digest)];
        self.pick(&[Always, Absent, Present, self.pick(&compares), self.pick(&compares)])
    }

    pub fn score_if(&self) -> ScoreIf {
        use ScoreIf::*;
        self.pick(&[Always, Absent, Present, Greater, Less, PresentAndGreater, PresentAndLess])
    }

    pub fn incr<N>(&self, number: impl Fn(&Self) -> N) -> IncrOptions<N> {
        let options = self.perhaps(IncrOptions::default(), |it| it.at_least(number(self)));
        let options = self.perhaps(options, |it| it.at_most(number(self)));
        let options = self.perhaps(options, IncrOptions::saturating);
        let options = self.perhaps(options, |it| it.expire(self.expiry()));
        self.perhaps(options, |it| it.expire_if_unset(self.expiry()))
    }

    pub fn search(&self) -> ListSearch {
        let search = ListSearch::default().starting_at(self.end());
        let search = self.perhaps(search, |it| it.skip(self.count()));
        let search = self.perhaps(search, |it| it.take(self.count()));
        self.perhaps(search, |it| it.within(self.count()))
    }

    /// By rank or by score. Bytes are for a set whose scores are equal.
    pub fn selection(&self) -> Selection<'static> {
        let by_score = Selection::scores(self.bounds(Self::score));
        self.paged(self.pick(&[Selection::ranks(self.range()), by_score]))
    }

    pub fn paged(&self, selection: Selection<'static>) -> Selection<'static> {
        let selection = self.perhaps(selection, Selection::rev);
        let selection = self.perhaps(selection, |it| it.skip(self.count()));
        self.perhaps(selection, |it| it.take(self.count()))
    }

    pub fn weighting(&self) -> Weighting<'static> {
        use Aggregate::*;
        let weights = self.pick::<&[f64]>(&[&[], &[2.0], &[2.0, 0.5], &[1.0, -1.0, 4.0]]);
        Weighting::default().weights(weights).aggregate(self.pick(&[Sum, Min, Max, Count]))
    }

    pub fn sort(&self) -> SortOptions<'static> {
        let options = self.perhaps(SortOptions::default(), SortOptions::descending);
        let options = self.perhaps(options, |it| it.skip(self.count()));
        let options = self.perhaps(options, |it| it.take(self.count()));
        let by = if self.target == Target::Cluster { "nosort" } else { "{a}n*" };
        // Redis 7.0 takes an empty element for a number.
        let by_number =
            if self.target == Target::Redis70 { vec![] } else { vec![options, options.by(by)] };
        self.pick(&[by_number, vec![options.by_bytes(), options.by("no")]].concat())
    }

    pub fn patterns(&self) -> Vec<&'static str> {
        let most = if self.target == Target::Cluster { "#" } else { "{a}h*->a" };
        self.some(|g| g.pick(&["#", most]))
    }

    pub fn place(&self) -> Coordinates {
        let step = self.rng.borrow_mut().f64();
        Coordinates::new(10.0 + step, if self.one_in(20) { 89.0 } else { 59.0 + step * step })
    }

    pub fn area(&self) -> GeoSearch {
        let (size, unit) = (self.pick(&[40.0, 90.0, 1e5, 0.0, -1.0]), self.unit());
        let area =
            self.pick(&[GeoSearch::circle(size, unit), GeoSearch::rectangle(size, 70.0, unit)]);
        let area = self.pick(&[area.nearest_first(), area.farthest_first()]);
        self.perhaps(area, |it| self.pick(&[it.take(self.count()), it.take_any(100)]))
    }

    pub fn unit(&self) -> DistanceUnit {
        use DistanceUnit::*;
        self.pick(&[Meters, Kilometers, Kilometers, Feet, Miles])
    }

    pub fn field(&self) -> BitField {
        let width = self.pick(&[1, 4, 8, 13, 63, 64, 0]);
        self.pick(&[BitField::signed(width), BitField::unsigned(width)]).at(self.pick(&[0, 3, 70]))
    }

    pub fn field_op(&self) -> BitFieldOp {
        use BitFieldOp::*;
        let (field, number) = (self.field(), self.pick(&[1, -1, 200, 1 << 40]));
        let overflow = self.pick(&[BitOverflow::Wrap, BitOverflow::Saturate, BitOverflow::Fail]);
        self.pick(&[Get(field), Set(field, number, overflow), IncrBy(field, number, overflow)])
    }

    pub fn id(&self) -> StreamId {
        let usual = StreamId::new(START_MS, self.pick(&[0, 0, 1, 1, 2, 3, 9]));
        if self.one_in(12) { self.pick(&[StreamId::MIN, StreamId::new(5, 5)]) } else { usual }
    }

    /// Redis 7.0 lets the last id go below that of a removed entry.
    pub fn last_id(&self) -> StreamId {
        if self.target == Target::Redis70 { StreamId::new(START_MS, 1000) } else { self.id() }
    }

    pub fn ids(&self) -> Vec<StreamId> {
        self.some(Self::id)
    }

    pub fn start(&self) -> Start {
        self.pick(&[Start::Beginning, Start::Beginning, Start::End, self.id().into()])
    }

    pub fn references(&self) -> References {
        self.pick(&[References::Keep, References::Keep, References::Remove, References::Respect])
    }

    pub fn trim(&self) -> Trim {
        let trim = self.pick(&[Trim::max_len(self.count()), Trim::min_id(self.id())]);
        let trim = self
            .perhaps(trim, |it| self.pick(&[it.approximate(), it.approximate_up_to(self.count())]));
        self.perhaps(trim, |it| it.references(self.references()))
    }

    pub fn add(&self) -> AddOptions<'static> {
        let id = self.pick(&[NewId::Within(START_MS), NewId::Within(5), self.id().into()]);
        let (producer, key) = (self.word(), self.word());
        let once =
            self.pick(&[Idempotency::Key { producer, key }, Idempotency::Content { producer }]);
        let options = self.perhaps(AddOptions::default(), |it| it.id(id));
        let options = self.perhaps(options, |it| it.trim(self.trim()));
        self.perhaps(options, |it| it.idempotency(once))
    }

    pub fn idle(&self) -> Duration {
        Duration::from_millis(self.pick(&[0, 0, 0, 500, 2000]))
    }

    pub fn read(&self) -> ReadOptions {
        let options = self.perhaps(ReadOptions::default(), |it| it.take(self.count()));
        let options = self.perhaps(options, |it| it.claim_idle(self.idle()));
        if self.one_in(6) { options.auto_ack() } else { options }
    }

    pub fn claim(&self) -> ClaimOptions {
        let at = DeliveredAt::Time(UNIX_EPOCH + Duration::from_millis(START_MS - 700));
        let at = self.pick(&[at, DeliveredAt::Ago(Duration::from_secs(1))]);
        let options = self.perhaps(ClaimOptions::from(self.idle()), |it| it.delivered_at(at));
        let options = self.perhaps(options, |it| self.pick(&[it.deliveries(7), it.force()]));
        self.perhaps(options, ClaimOptions::ids_only)
    }

    pub fn nack(&self) -> Nack {
        self.pick(&[Nack::Silent, Nack::Fail, Nack::Fatal, Nack::Deliveries(4)])
    }

    pub fn filter(&self) -> PendingFilter<'static> {
        let filter = self.perhaps(PendingFilter::default(), |it| it.take(self.count()));
        self.perhaps(filter.min_idle(self.idle()), |it| it.consumer("ann"))
    }
}
