//! The calls. Each is written once, and compiled for a store and for a client.

use std::fmt::Debug;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::LocalBoxFuture;
use keyloft::client::Call;
use keyloft::stream::{ConsumerInfo, GroupInfo, StreamInfo};
use keyloft::*;

use super::Target;
use super::draw::Draw;

/// How a client makes a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Alone,
    Pipeline,
    Atomically,
}

type Side<D> = for<'a> fn(&'a D, &'a Draw, Way) -> LocalBoxFuture<'a, Result<String>>;

pub struct Row {
    pub family: &'static str,
    /// The methods that it calls, as `Type::method`.
    pub covers: &'static str,
    pub on_store: Side<Store>,
    pub on_client: Side<Client>,
}

impl Row {
    pub fn is_for_clusters(&self) -> bool {
        !self.covers.contains("database")
    }
}

/// What a row's body writes in place of `.await`, on each side.
mod on_store {
    use super::*;

    pub async fn call<R>(_: &Store, _: Way, result: R) -> R {
        result
    }

    /// For what a client can only await.
    pub async fn wait<R>(result: R) -> R {
        result
    }

    /// For what cannot fail on a store.
    pub async fn sure<R>(result: R) -> Result<R> {
        Ok(result)
    }

    pub use futures_util::stream::iter as scan;
}

mod on_client {
    use super::*;

    pub async fn call<R: 'static>(db: &Client, way: Way, call: impl Call<R>) -> Result<R> {
        match way {
            Way::Alone => call.await,
            Way::Pipeline => db.pipeline(call).await,
            Way::Atomically => db.atomically(call).await,
        }
    }

    pub use std::convert::{identity as wait, identity as sure, identity as scan};
}

macro_rules! row {
    ($family:expr, $covers:expr, |$db:ident, $g:ident, $way:ident| $body:expr) => {
        Row {
            family: $family,
            covers: $covers,
            on_store: |$db, $g, $way| {
                Box::pin(async move {
                    #[allow(unused_imports)]
                    use on_store::*;
                    _ = ($g, $way);
                    Ok(format!("{:?}", $body))
                })
            },
            on_client: |$db, $g, $way| {
                Box::pin(async move {
                    #[allow(unused_imports)]
                    use on_client::*;
                    _ = ($g, $way);
                    Ok(format!("{:?}", $body))
                })
            },
        }
    };
}

/// Rows of one call each on `$handle`. After `=>` comes what is compared, if not the whole result.
macro_rules! rows {
    (
        $all:ident, $family:literal, $owner:literal, |$db:ident, $g:ident| $handle:expr;
        $($method:ident($($arg:expr),*) $(=> $shape:expr)?;)*
    ) => {$(
        $all.push(row!($family, concat!($owner, "::", stringify!($method)), |$db, $g, way| {
            call($db, way, $handle.$method($($arg),*)).await$(.map($shape))??
        }));
    )*};
}

/// Rows with bodies of their own.
macro_rules! scripts {
    ($all:ident, $family:literal, |$db:ident, $g:ident|; $($covers:literal => $body:expr;)*) => {
        $($all.push(row!($family, $covers, |$db, $g, way| $body));)*
    };
}

const NOW: Duration = Duration::ZERO;

fn sorted<T: Debug>(items: Vec<T>) -> Vec<String> {
    let mut items: Vec<_> = items.iter().map(|item| format!("{item:?}")).collect();
    items.sort();
    items
}

fn len<T>(items: Vec<T>) -> usize {
    items.len()
}

fn is_some<T>(found: Option<T>) -> bool {
    found.is_some()
}

fn page<T: Debug>(page: Page<T>) -> (Vec<String>, Option<Cursor>) {
    (sorted(page.items), page.next)
}

fn contents(payload: &[u8]) -> String {
    let store = super::frozen_store();
    store.key("key").restore(payload, None).unwrap();
    store.describe()
}

fn whole(g: &Draw) -> ScanOptions<'static> {
    ScanOptions::default().count(1000).matching(g.pick(&["*", "[a-c]", "?0"]))
}

/// Only Redis 8.8 has all the figures.
fn stream_info(g: &Draw, info: StreamInfo) -> String {
    let StreamInfo { len, last_id, entries_added, groups, first, last, .. } = &info;
    let oldest = (len, last_id, entries_added, groups, first, last);
    if g.target.is_current() { format!("{info:?}") } else { format!("{oldest:?}") }
}

/// Versions work out the lag in different ways.
fn group_info(g: &Draw, info: GroupInfo) -> String {
    let oldest = (&info.name, info.consumers, info.pending, info.last_delivered_id);
    if g.target.is_current() { format!("{info:?}") } else { format!("{oldest:?}") }
}

/// Redis 7.0 does not know when a consumer was last active.
fn consumers(g: &Draw, all: Vec<ConsumerInfo>) -> String {
    let oldest = Vec::from_iter(all.iter().map(|it| (&it.name, it.pending)));
    if g.target == Target::Redis70 { format!("{oldest:?}") } else { format!("{all:?}") }
}

pub fn all() -> Vec<Row> {
    let mut all = Vec::new();
    [keys, strings, hashes, lists, sets, sorted_sets, others, streams]
        .iter()
        .for_each(|add| add(&mut all));
    all
}

#[expect(clippy::unit_arg, reason = "on a client, the same expression is a future")]
fn keys(all: &mut Vec<Row>) {
    rows! { all, "key", "KeyRef", |db, g| db.key(g.any_key());
        exists(); kind(); touch(); delete(); unlink(); persist(); ttl(); deadline();
        encoding() => is_some; memory_usage() => is_some; idle_time() => is_some;
        expire(g.expiry()); expire_if(g.expiry(), g.expire_if());
        rename(g.any_key()); rename_if_absent(g.any_key()); move_to_database(g.pick(&[0, 1, 16]));
        copy_to(g.any_key()); copy_to_with(g.any_key(), CopyOptions::default().replace());
    }
    rows! { all, "key", "Store", |db, g| db;
        get_many(g.scattered()); delete_many(g.scattered()); unlink_many(g.scattered());
        count_existing(g.scattered()); touch_many(g.scattered());
        set_many(g.some(|g| (g.key("s"), g.word())));
        set_many_if(g.some(|g| (g.key("s"), g.word())), g.set_if(), g.pick(&[None, Some(g.ttl())]));
        keys(g.pick(&["*", "*s?"])) => sorted; random_key() => is_some;
        swap_databases(g.pick(&[1, 16]), 2);
    }
    scripts! { all, "key", |db, g|;
        "Store::len Store::is_empty Store::now"
            => (sure(db.len()).await?, sure(db.is_empty()).await?, sure(db.now()).await?);
        "Store::clear Store::clear_all" => match g.pick(&[0, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2]) {
            0 => wait(db.clear()).await?,
            1 => wait(db.clear_all()).await?,
            _ => wait(db.string(g.pick(&["far", "wide", "apart"])).set(1)).await?,
        };
        "Store::scan" => sorted(scan(db.scan(g.pick(&["*", "*1"]))).try_collect().await?);
        "Store::scan_page" => {
            let (mut keys, mut next) = (Vec::new(), Some(Cursor::START));
            let kind = g.maybe(Kind::String);
            while let Some(cursor) = next {
                let page = wait(db.scan_page(cursor, ScanOptions::default().count(3), kind)).await?;
                keys.extend(page.items);
                next = page.next;
            }
            std::collections::BTreeSet::from_iter(keys)
        };
        "Store::remove_prefix" => wait(db.remove_prefix(g.pick(&["{a}s", "{b}l1", "*"]))).await?;
        "Store::remove_matching" => wait(db.remove_matching(g.pick(&["*2", "{c}[sh]*"]))).await?;
        "Store::key KeyRef::name KeyRef::into_owned" => {
            let key = db.key(g.any_key()).into_owned();
            (Value::from(key.name()), wait(key.exists()).await?)
        };
        "KeyRef::dump" => wait(db.key(g.any_key()).dump()).await?.map(|it| contents(&it));
        "KeyRef::dump_for KeyRef::restore KeyRef::restore_if_absent" => {
            let dump = wait(db.key(g.key("l")).dump_for(snapshot::Target::Redis70)).await;
            let Ok(Some(payload)) = dump else { return Ok("none".into()) };
            wait(db.key(g.any_key()).restore(&payload, g.maybe(Duration::from_secs(9)))).await?;
            wait(db.key(g.any_key()).restore_if_absent(&payload, g.expiry())).await?
        };
        "Store::database" => {
            let (key, options) = (g.any_key(), CopyOptions::default().database(1));
            let copied = wait(db.key(&key).copy_to_with(&key, options)).await?;
            (copied, wait(db.database(1)?.key(&key).delete()).await?, db.database(16).is_err())
        };
        "Store::subscribe Store::subscribe_patterns Store::publish Store::channels \
         Store::subscriber_count Store::set_notifications Subscription::subscribe \
         Subscription::subscribe_patterns Subscription::unsubscribe \
         Subscription::unsubscribe_patterns Subscription::try_receive Subscription::receive_async \
         Subscription::poll_receive" => {
            sure(db.set_notifications(Notifications::NONE)).await?;
            let (mut by_name, mut by_pattern) =
                (sure(db.subscribe(["{a}1"])).await?, sure(db.subscribe_patterns(["{a}*"])).await?);
            sure(by_name.subscribe(["{a}2"])).await?;
            sure(by_pattern.subscribe_patterns(["{b}*"])).await?;
            let counts = (sure(db.channels("*")).await?, sure(db.subscriber_count("{a}2")).await?);
            let copies = wait(db.publish(g.pick(&["{a}1", "{a}2"]), g.word())).await?;
            let first = by_name.receive_async(None).await?;
            let second = std::future::poll_fn(|cx| by_pattern.poll_receive(cx)).await?;
            sure(by_name.unsubscribe(["{a}1", "{a}2"])).await?;
            sure(by_pattern.unsubscribe_patterns(["{a}*", "{b}*"])).await?;
            let unheard = wait(db.publish("{a}1", 1)).await?;
            (counts, copies, first, second, unheard, by_name.try_receive()?)
        };
    }
}

fn strings(all: &mut Vec<Row>) {
    rows! { all, "string", "StringRef", |db, g| db.string(g.key("s"));
        get(); set(g.word()); set_with_ttl(g.word(), g.ttl()); set_if_absent(g.word());
        set_if(g.word(), g.set_if(), g.expiry()); replace(g.word());
        replace_if(g.word(), g.set_if(), g.expiry()); take(); delete_if(g.set_if()); digest();
        get_and_expire(g.pick(&[Expiry::Keep, Expiry::Never, Duration::from_secs(9).into()]));
        len(); is_empty(); range(g.range()); append(g.word());
        write_at(g.pick(&[0, 3, 600 << 20]), g.word());
    }
    rows! { all, "number", "StringRef", |db, g| db.string(g.key("n")).of::<i64>();
        get(); set(g.integer()); take(); incr_by(g.integer()); incr_by_float(g.score());
        incr_by_with(g.integer(), g.incr(Draw::integer));
        incr_by_with(g.integer(), g.incr(Draw::integer).saturating());
        incr_by_float_with(g.score(), g.incr(|g| g.pick(&[-1.5, 0.0, 4.0])));
    }
    scripts! { all, "string", |db, g|;
        "StringRef::read" => wait(db.string(g.key("s")).read(<[u8]>::to_vec)).await?;
    }
}

fn hashes(all: &mut Vec<Row>) {
    rows! { all, "hash", "HashRef", |db, g| db.hash(g.key("h"));
        get(g.word()); get_many(g.words()); contains(g.word()); contains_many(g.words());
        value_len(g.word()); len(); is_empty(); entries() => sorted; fields() => sorted;
        values() => sorted; random() => is_some; random_many(100) => sorted;
        random_with_repeats(g.count()) => len; scan_page(Cursor::START, whole(g)) => page;
        insert(g.word(), g.word()); insert_many(g.pairs()); insert_if_absent(g.word(), g.word());
        insert_with_ttl(g.word(), g.word(), g.ttl());
        insert_many_if(
            [(g.word(), g.word()), (b"a", b"1")],
            g.pick(&[FieldsIf::Always, FieldsIf::AllAbsent, FieldsIf::AllPresent]),
            g.expiry()
        );
        incr_by(g.word(), g.integer()); incr_by_float(g.word(), g.pick(&[0.1, -2.5, f64::NAN]));
        remove(g.word()); remove_many(g.words()); take(g.word()); take_many(g.words());
        expire_field(g.word(), g.expiry()); expire_fields(g.words(), g.expiry(), g.expire_if());
        persist_field(g.word()); persist_fields(g.words()); get_and_expire(g.word(), g.expiry());
        get_and_expire_many(g.words(), g.expiry()); field_ttl(g.word()); field_ttls(g.words());
        field_deadline(g.word()); field_deadlines(g.words());
    }
    rows! { all, "hash", "HashRef", |db, g| db.hash(g.key("h")).of::<f64>();
        get_many(g.words()); take_many(g.words());
    }
    scripts! { all, "hash", |db, g|;
        "HashRef::read" => wait(db.hash(g.key("h")).read(g.word(), <[u8]>::to_vec)).await?;
        "HashRef::scan" => sorted(scan(db.hash(g.key("h")).scan()).try_collect().await?);
    }
}

fn lists(all: &mut Vec<Row>) {
    rows! { all, "list", "ListRef", |db, g| db.list(g.key("l"));
        len(); is_empty(); get(g.index()); range(g.range()); position(g.word());
        position_with(g.word(), g.search()); positions(g.word(), g.search());
        set(g.index(), g.word()); insert_before(g.word(), g.word());
        insert_after(g.word(), g.word()); remove(g.word()); remove_with(g.word(), g.search());
        trim(g.range()); push_front(g.word()); push_back(g.word()); push_front_many(g.words());
        push_back_many(g.words()); push_if_exists(g.end(), g.words()); pop_front(); pop_back();
        pop_front_many(g.count()); pop_back_many(g.count());
        pop_any(g.keys("l"), g.end(), g.count()); move_to(g.key("l"), g.end(), g.end());
    }
    rows! { all, "list", "ListRef", |db, g| db.list(g.key("l")).of::<i8>();
        pop_front_many(2); push_back_many([3, 1, 2, 1]);
    }
    rows! { all, "list", "KeyRef", |db, g| db.key(format!("{}l{}", g.tag, g.pick(&[0, 1])));
        sort(g.sort()); sort_and_get(g.sort(), g.patterns()); sort_into(g.key("l"), g.sort());
        sort_and_get_into(g.key("l"), g.sort(), g.patterns());
    }
    scripts! { all, "list", |db, g|;
        "ListRef::pop_front_async" => db.list(g.key("l")).pop_front_async(NOW).await?;
        "ListRef::pop_back_async" => db.list(g.key("l")).pop_back_async(NOW).await?;
        "ListRef::pop_any_async"
            => db.list(g.key("l")).pop_any_async(g.keys("l"), g.end(), g.count(), NOW).await?;
        "ListRef::move_to_async"
            => db.list(g.key("l")).move_to_async(g.key("l"), g.end(), g.end(), NOW).await?;
    }
}

fn sets(all: &mut Vec<Row>) {
    rows! { all, "set", "SetRef", |db, g| db.set(g.key("e"));
        len(); is_empty(); contains(g.word()); contains_many(g.words()); members() => sorted;
        scan_page(Cursor::START, whole(g)) => page; insert(g.word()); insert_many(g.words());
        remove(g.word()); remove_many(g.words()); move_to(g.key("e"), g.word());
        random() => is_some; random_many(100) => sorted; random_many(g.count()) => len;
        random_with_repeats(g.count()) => len; pop_many(g.pick(&[0, 100])) => sorted;
        intersection(g.keys("e")) => sorted; intersection_into(g.key("e"), g.keys("e"));
        intersection_len(g.keys("e"), g.maybe(g.count())); union(g.keys("e")) => sorted;
        union_into(g.key("e"), g.keys("e")); difference(g.keys("e")) => sorted;
        difference_into(g.key("e"), g.keys("e"));
    }
    scripts! { all, "set", |db, g|;
        "SetRef::scan" => sorted(scan(db.set(g.key("e")).scan()).try_collect().await?);
        "SetRef::pop" => {
            let set = db.set(g.key("e"));
            let Some(member) = wait(set.pop()).await? else { return Ok("none".into()) };
            // The two sides pop different members, and each puts its own back.
            wait(set.insert(member)).await?
        };
    }
}

fn sorted_sets(all: &mut Vec<Row>) {
    rows! { all, "zset", "ZSetRef", |db, g| db.zset(g.key("z"));
        len(); is_empty(); contains(g.word()); score(g.word()); score_many(g.words());
        rank(g.word()); rev_rank(g.word()); rank_and_score(g.word()); rev_rank_and_score(g.word());
        insert(g.word(), g.score()); insert_if(g.word(), g.score(), g.score_if());
        insert_many(g.some(|g| (g.word(), g.score())));
        insert_many_if(g.some(|g| (g.word(), g.score())), g.score_if());
        incr_by(g.word(), g.score()); incr_by_if(g.word(), g.score(), g.score_if());
        remove(g.word()); remove_many(g.words()); range(g.range()); rev_range(g.range());
        range_by_score(g.bounds(Draw::score)); select(g.selection()); count(g.selection());
        select_into(g.key("z"), g.selection()); remove_range(g.selection());
        random() => is_some; random_many(100) => sorted; random_with_repeats(g.count()) => len;
        scan_page(Cursor::START, whole(g)) => page; pop_min(); pop_max(); pop_min_many(g.count());
        pop_max_many(g.count()); pop_any(g.keys("z"), g.end(), g.count());
        union(g.keys("z")); union_with(g.keys("z"), g.weighting());
        union_into(g.key("z"), g.keys("e"));
        union_into_with(g.key("z"), g.keys("z"), g.weighting());
        intersection(g.keys("z")); intersection_with(g.keys("z"), g.weighting());
        intersection_into(g.key("z"), g.keys("z"));
        intersection_into_with(g.key("z"), g.keys("z"), g.weighting());
        intersection_len(g.keys("z"), g.maybe(g.count())); difference(g.keys("z"));
        difference_into(g.key("z"), g.keys("z"));
    }
    rows! { all, "zset by bytes", "ZSetRef", |db, g| db.zset(format!("{}equal", g.tag));
        insert_many(g.some(|g| (g.word(), 3.0))); range_by_bytes(g.bounds(Draw::word));
        select(g.paged(Selection::bytes(g.bounds(Draw::word))));
        count(g.paged(Selection::bytes(g.bounds(Draw::word))));
        select_into(g.key("z"), g.paged(Selection::bytes(g.bounds(Draw::word))));
        remove_range(g.paged(Selection::bytes(g.bounds(Draw::word))));
    }
    scripts! { all, "zset", |db, g|;
        "ZSetRef::scan" => sorted(scan(db.zset(g.key("z")).scan()).try_collect().await?);
        "ZSetRef::pop_min_async" => db.zset(g.key("z")).pop_min_async(NOW).await?;
        "ZSetRef::pop_max_async" => db.zset(g.key("z")).pop_max_async(NOW).await?;
        "ZSetRef::pop_any_async"
            => db.zset(g.key("z")).pop_any_async(g.keys("z"), g.end(), g.count(), NOW).await?;
    }
}

fn others(all: &mut Vec<Row>) {
    // Other calls' scores would put several members at one point, in no fixed order.
    rows! { all, "geo", "GeoRef",
        |db, g| db.geo(format!("{}{}", g.tag, g.pick(&["map", "map", "map", "l0"])));
        len(); is_empty(); insert(g.word(), g.place());
        insert_many(g.some(|g| (g.word(), g.place())));
        insert_many_if(g.some(|g| (g.word(), g.place())), g.score_if()); remove(g.word());
        get(g.word()); get_many(g.words()); distance(g.word(), g.word(), g.unit());
        search(g.place(), g.area()); search_around(g.center(), g.area());
        search_into(g.key("g"), g.place(), g.area(), GeoScore::Position);
        search_around_into(format!("{}far", g.tag), g.center(), g.area(), GeoScore::Distance);
    }
    scripts! { all, "geo", |db, g|;
        "GeoRef::as_zset" => wait(db.geo(g.key("g")).as_zset().range(..)).await?;
    }
    rows! { all, "bitmap", "Bitmap", |db, g| db.bitmap(g.key("b"));
        get(g.pick(&[0, 7, 9, 1 << 40])); set(g.pick(&[0, 1, 7, 9, 23, 1 << 40]), g.one_in(2));
        count_ones(); count_ones_in(g.range()); first_one(g.range()); first_zero(g.range());
        combine_from(
            g.pick(&[
                BitOp::And, BitOp::Or, BitOp::Xor, BitOp::Not, BitOp::OnlyFirst, BitOp::OnlyOthers,
                BitOp::FirstAndAnother, BitOp::ExactlyOne,
            ]),
            g.keys("b")
        );
        field(g.field()); apply(&g.some(Draw::field_op));
    }
    rows! { all, "bitmap", "HyperLogLogRef", |db, g| db.hyperloglog(g.key("p"));
        insert(g.word()); insert_many(g.words()); count(); merge(g.keys("p"));
        union_count([g.key("p"), g.key("s")]);
    }
}

fn streams(all: &mut Vec<Row>) {
    rows! { all, "stream", "StreamRef", |db, g| db.stream(g.key("x"));
        add(g.pairs()); add_with(g.pairs(), g.add()); add_if_exists(g.pairs(), g.add());
        remove(g.id()); remove_many(g.ids()); remove_with(g.ids(), g.references()); trim(g.trim());
        set_last_id(g.last_id(), g.maybe(g.pick(&[1, 50])), g.maybe(StreamId::new(5, 0)));
        set_idempotency_limits(g.maybe(g.pick(&[NOW, Duration::from_secs(9)])), g.maybe(g.count()));
        len(); is_empty(); get(g.id()); range(g.bounds(Draw::id), g.maybe(g.count()));
        rev_range(g.bounds(Draw::id), g.maybe(g.count())); read(g.id(), g.maybe(g.count()));
        info() => |info| info.map(|info| stream_info(g, info));
        groups() => |all| Vec::from_iter(all.into_iter().map(|info| group_info(g, info)));
    }
    rows! { all, "group", "StreamRef", |db, g| db.stream(g.key("x"));
        add([("n", g.word())]); add([("n", 1)]); remove(g.id());
    }
    rows! { all, "group", "GroupRef",
        |db, g| db.stream(g.key("x")).group(g.pick(&["g", "g", "g", "h"]));
        create(g.start()); create_with(g.start(), g.maybe(0)); seek(g.start());
        seek_with(g.start(), g.maybe(0)); ack(g.id()); ack_many(g.ids());
        ack_and_remove(g.ids(), g.references()); release(g.ids(), g.nack());
        force_release(g.ids(), g.nack()); pending(g.bounds(Draw::id), g.filter());
        pending_summary(); info() => |info| group_info(g, info);
        consumers() => |all| consumers(g, all);
    }
    rows! { all, "group", "GroupRef", |db, g| db.stream(g.key("x")).group("h"); destroy(); }
    rows! { all, "group", "ConsumerRef",
        |db, g| db.stream(g.key("x")).group("g").consumer(g.pick(&["ann", "bo"]));
        create(); destroy(); read(g.read());
        read_pending(g.pick(&[g.id(), StreamId::MIN, StreamId::MAX]), g.maybe(g.count()));
        claim(g.ids(), g.claim()); auto_claim(g.id(), g.count(), g.claim());
    }
    scripts! { all, "group", |db, g|;
        "StreamRef::read_async"
            => db.stream(g.key("x")).read_async(g.start(), g.maybe(g.count()), NOW).await?;
        "Store::read_streams_async" => {
            let streams = [0, 1].map(|number| (format!("{}x{number}", g.tag), g.start()));
            sorted(db.read_streams_async(streams, g.maybe(g.count()), NOW).await?)
        };
        "ConsumerRef::read_async StreamRef::of StreamRef::group GroupRef::into_owned \
         GroupRef::consumer ConsumerRef::into_owned" => {
            let group = db.stream(g.key("x")).of::<String>().group("g").into_owned();
            group.consumer("ann").into_owned().read_async(g.read(), NOW).await?
        };
    }
}
