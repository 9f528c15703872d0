//! What a service meets: lost replies, restarts, moving slots, failovers and callers that give up.

use std::time::Duration;

use futures_util::{FutureExt, TryStreamExt};
use keyloft::client::{Script, Subscription};
use keyloft::stream::Start;
use keyloft::{Client, End, Error, FakeRedis, Fault, Store};

/// A timeout for the tests that need one to pass.
const SHORT: Duration = Duration::from_millis(400);

async fn connect(fake: &FakeRedis) -> Client {
    Client::builder().timeout(Duration::from_secs(60)).connect(fake.url()).await.unwrap()
}

async fn impatient(fake: &FakeRedis) -> Client {
    Client::builder().timeout(SHORT).connect(fake.url()).await.unwrap()
}

fn server_and_cluster() -> [FakeRedis; 2] {
    [FakeRedis::start(), FakeRedis::builder().cluster(3).replicas(1).start()]
}

fn sent(fake: &FakeRedis, name: &str) -> usize {
    fake.commands().iter().filter(|command| command.is(name)).count()
}

async fn until(mut holds: impl FnMut() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it never happened");
}

/// Returns once the client has seen that its connections were closed: only a read may find out.
async fn notice(db: &Client, key: &str) {
    db.key(key).exists().await.unwrap();
}

fn is_lost<T>(result: &Result<T, Error>) -> bool {
    matches!(result, Err(Error::ReplyLost(_)))
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_reported_and_never_sent_again() {
    for fake in server_and_cluster() {
        let db = connect(&fake).await;
        let (n, lose) = (db.string("n"), |name| {
            fake.inject(Fault::disconnect_after().on(name).times(1)).keep()
        });
        lose("INCRBY");
        assert!(is_lost(&n.incr_by(1).await));
        lose("INCRBY");
        assert!(is_lost(&db.pipeline((n.get(), n.incr_by(1))).await));
        lose("EXEC");
        assert!(is_lost(&db.atomically(n.incr_by(1)).await));
        lose("EXEC");
        let commit =
            db.transaction(["n"], |tx| async move { tx.commit(tx.string("n").incr_by(1)).await });
        assert!(is_lost(&commit.await));
        lose("INCRBY");
        assert!(is_lost(&db.execute(["INCRBY", "n", "1"]).await));
        assert_eq!((n.incr_by(1).await, sent(&fake, "INCRBY")), (Ok(6), 6));

        db.list("jobs").push_back_many([1, 2]).await.unwrap();
        lose("BLPOP");
        assert!(is_lost(&db.list("jobs").pop_front_async(None).await));
        assert_eq!(db.list("jobs").len().await, Ok(1));
    }
}

#[tokio::test]
async fn a_read_whose_reply_is_lost_is_sent_again_but_not_for_ever() {
    for fake in server_and_cluster() {
        let db = connect(&fake).await;
        db.string("k").set("v").await.unwrap();
        fake.inject(Fault::disconnect_after().on("GET").times(2)).keep();
        assert_eq!(db.string("k").get().await, Ok(Some("v".into())));
        let _always = fake.inject(Fault::disconnect_after().on("GET"));
        assert!(matches!(db.string("k").get().await, Err(Error::Unavailable(_))));
    }
}

#[tokio::test]
async fn a_slow_write_times_out_once_and_spoils_no_later_call() {
    let fake = FakeRedis::start();
    let db = impatient(&fake).await;
    fake.inject(Fault::latency(Duration::from_secs(3600)).on("INCRBY").times(1)).keep();
    assert!(is_lost(&db.string("n").incr_by(1).await));
    assert_eq!((db.string("m").incr_by(5).await, sent(&fake, "INCRBY")), (Ok(5), 2));
}

#[tokio::test]
async fn a_silent_connection_is_replaced_though_every_caller_gives_up_first() {
    let fake = FakeRedis::start();
    let db = impatient(&fake).await;
    fake.inject(Fault::latency(Duration::from_secs(3600)).on("GET").times(1)).keep();
    for _ in 0..1000 {
        if let Ok(found) = tokio::time::timeout(SHORT / 10, db.string("k").get()).await {
            return assert_eq!(found, Ok(None));
        }
    }
    panic!("the client kept to a connection that never answers");
}

#[tokio::test]
async fn a_refusal_that_passes_is_waited_out_and_keeps_a_keys_order() {
    let fake = FakeRedis::start();
    let db = connect(&fake).await;
    for line in ["LOADING in memory", "TRYAGAIN soon", "CLUSTERDOWN now", "READONLY replica"] {
        fake.inject(Fault::error(line).on("INCRBY").times(2)).keep();
        db.string("n").incr_by(1).await.unwrap();
    }
    assert_eq!(db.string("n").get().await, Ok(Some("4".into())));

    let script = Script::new("redis.call('INCR', KEYS[1]) return redis.error_reply('BUSY lock')");
    assert_eq!(db.eval(&script, ["n"], [""; 0]).await, Err(Error::Server("BUSY lock".into())));
    assert_eq!(db.string("n").get().await, Ok(Some("5".into())));

    fake.inject(Fault::error("LOADING in memory").on("SET").times(1)).keep();
    let overtaken = db.pipeline((db.string("k").set("old"), db.string("k").set("new"))).await;
    assert!(matches!(overtaken, Err(Error::Unavailable(_))));
    assert_eq!(db.string("k").get().await, Ok(Some("new".into())));
}

#[tokio::test]
async fn a_refused_call_is_not_sent_after_a_later_one_that_overwrites_or_clears_its_keys() {
    let fake = FakeRedis::start();
    let db = connect(&fake).await;
    let refuse = |name| fake.inject(Fault::error("LOADING in memory").on(name).times(1)).keep();
    let (from, to) = (db.set("from"), db.set("to"));
    from.insert("a").await.unwrap();

    refuse("SUNIONSTORE");
    let overtaken = db.pipeline((from.union_into("to", [""; 0]), to.insert("b"))).await;
    assert!(matches!(overtaken, Err(Error::Unavailable(_))));
    assert_eq!(to.members().await, Ok(vec!["b".into()]));

    refuse("FLUSHDB");
    assert!(matches!(db.pipeline((db.clear(), to.insert("c"))).await, Err(Error::Unavailable(_))));
    assert_eq!(to.len().await, Ok(2));

    refuse("SADD");
    assert!(matches!(db.pipeline((to.insert("d"), db.clear())).await, Err(Error::Unavailable(_))));
    assert_eq!(db.len().await, Ok(0));

    refuse("SADD");
    assert_eq!(db.pipeline((to.insert("e"), from.insert("e"))).await, Ok((true, true)));
}

#[tokio::test]
async fn a_keys_order_holds_when_its_calls_are_sent_again_to_two_nodes() {
    let fake = FakeRedis::builder().cluster(3).start();
    let (db, key) = (connect(&fake).await, "{b}goes");
    db.set_many([("{b}stays", 0), (key, 0)]).await.unwrap();
    let migration = fake.migrate_slot(3300, fake.node(2));
    migration.move_key(key);

    // The first has to wait for the end of the move, and the second does not.
    let calls = db.pipeline((db.set_many([("{b}stays", 1), (key, 1)]), db.string(key).set(2)));
    let is_set = || fake.store().string(key).get() == Ok(Some("2".into()));
    let (overtaken, ()) = tokio::join!(calls, until(is_set).map(|()| migration.finish()));
    assert!(matches!(overtaken, Err(Error::Unavailable(_))), "{overtaken:?}");
    assert!(is_set());
}

#[tokio::test]
async fn a_call_on_every_node_waits_for_the_clusters_map() {
    let fake = FakeRedis::builder().cluster(3).start();
    let (db, hasty) = (connect(&fake).await, impatient(&fake).await);
    db.string("k").set(1).await.unwrap();
    fake.inject(Fault::disconnect_before().on("CLUSTER").times(6)).keep();
    assert_eq!(db.len().await, Ok(1));
    let _outage = fake.go_down();
    assert!(matches!(hasty.len().await, Err(Error::Unavailable(_))));
}

#[test]
fn a_client_outlives_the_runtime_that_it_connected_on() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let fake = FakeRedis::builder().cluster(3).replicas(1).start();
    let db = runtime().block_on(async {
        let db = Client::connect(fake.url()).await.unwrap();
        // The redirect starts a task, which ends with this runtime.
        fake.move_slot(3300, fake.node(1));
        assert_eq!(db.string("{b}n").incr_by(1).await, Ok(1));
        db
    });
    runtime().block_on(async {
        assert_eq!(db.string("{b}n").incr_by(1).await, Ok(2));
        let _outage = fake.node_for("{b}n").go_down();
        notice(&db, "{b}n").await;
        assert_eq!(db.string("{b}n").incr_by(1).await, Ok(3));
    });
}

#[tokio::test]
async fn a_command_that_would_put_replies_out_of_step_is_refused() {
    let fake = FakeRedis::start();
    let db = connect(&fake).await;
    for line in ["REPLCONF ACK 0", "script debug yes", "CLIENT REPLY OFF", "WAIT 1 0"] {
        let refusal = db.execute(line.split(' ')).await;
        assert!(matches!(refusal, Err(Error::InvalidArgument(_))), "{line}: {refusal:?}");
    }
}

#[tokio::test]
async fn calls_wait_out_a_restart_or_say_that_nothing_was_done() {
    for fake in server_and_cluster() {
        let (db, hasty) = (connect(&fake).await, impatient(&fake).await);
        db.string("n").set(1).await.unwrap();
        let outage = fake.go_down();
        assert!(matches!(hasty.string("n").get().await, Err(Error::Unavailable(_))));
        assert!(matches!(hasty.string("n").incr_by(1).await, Err(Error::Unavailable(_))));
        let waiting = tokio::spawn(db.string("n").into_owned().incr_by(1));
        assert!(matches!(Client::connect(fake.url()).await, Err(Error::Unavailable(_))));
        outage.end();
        assert_eq!(waiting.await.unwrap(), Ok(2));
    }
}

#[tokio::test]
async fn calls_follow_a_slot_while_it_migrates_and_after_it_has_moved() {
    let fake = FakeRedis::builder().cluster(3).start();
    let db = connect(&fake).await;
    db.set_many([("{b}stays", 1), ("{b}goes", 2), ("{b}too", 3)]).await.unwrap();
    let migration = fake.migrate_slot(3300, fake.node(2));
    migration.move_key("{b}goes");

    let add = |key| db.string(key).incr_by(10);
    assert_eq!(
        (add("{b}stays").await, add("{b}goes").await, add("{b}new").await),
        (Ok(11), Ok(12), Ok(10))
    );
    assert_eq!(
        db.pipeline((add("{b}goes"), add("{b}stays"), add("other"))).await,
        Ok((22, 21, 10))
    );
    assert_eq!(db.atomically((add("{b}goes"), add("{b}goes"))).await, Ok((32, 42)));
    let commit = db.transaction(["{b}goes"], |tx| async move {
        tx.commit(tx.string("{b}goes").incr_by(1)).await
    });
    assert_eq!(commit.await, Ok(43));
    assert_eq!(db.count_existing(["{b}goes", "{b}stays", "other"]).await, Ok(3));

    // Keys on both sides cannot be used together until the move is over.
    fake.clear_commands();
    let finish = until(|| sent(&fake, "MGET") > 1).map(|()| migration.finish());
    let (both, ()) = tokio::join!(db.get_many(["{b}goes", "{b}too"]), finish);
    assert_eq!(both, Ok(vec![Some("43".into()), Some("3".into())]));

    fake.clear_commands();
    let mover = async {
        until(|| sent(&fake, "BLPOP") > 0).await;
        fake.move_slot(3300, fake.node(1));
        db.list("{b}jobs").push_back("job").await.unwrap();
    };
    let jobs = db.list("{b}jobs");
    assert_eq!(tokio::join!(jobs.pop_front_async(None), mover).0, Ok(Some("job".into())));
}

#[tokio::test]
async fn calls_on_many_keys_span_a_cluster_unless_they_must_be_atomic() {
    let fake = FakeRedis::builder().cluster(3).replicas(1).start();
    let (db, keys) = (connect(&fake).await, Vec::from_iter((0..2000).map(|n| n.to_string())));
    db.pipeline(Vec::from_iter(keys.iter().map(|key| db.string(key).set(key)))).await.unwrap();
    assert_eq!(db.get_many(&keys).await, fake.store().get_many(&keys));
    assert_eq!(db.scan("*").try_collect::<Vec<_>>().await.unwrap().len(), 2000);
    assert_eq!((db.remove_prefix("1").await, db.len().await), (Ok(1111), Ok(889)));

    assert_eq!(db.set_many([("a", 1), ("b", 2)]).await, Err(Error::CrossSlot));
    assert_eq!(db.set("a").union_into("b", ["a"]).await, Err(Error::CrossSlot));
    assert_eq!(
        db.atomically((db.string("a").set(1), db.string("b").set(1))).await,
        Err(Error::CrossSlot)
    );
    let elsewhere =
        db.transaction(["a"], |tx| async move { tx.commit(tx.string("b").set(1)).await });
    assert_eq!(elsewhere.await, Err(Error::CrossSlot));
    assert!(matches!(db.database(1).unwrap().string("a").get().await, Err(Error::Unsupported(_))));

    fake.node(0).fail_over();
    db.clear().await.unwrap();
    assert!(fake.store().is_empty());
}

#[tokio::test]
async fn calls_find_the_new_primary_after_a_failover() {
    let cluster = FakeRedis::builder().cluster(3).replicas(1).start();
    let watched =
        FakeRedis::builder().sentinel("main").password("secret").sentinel_password("s").start();
    let sentinels = Vec::from_iter(watched.sentinels().iter().map(|it| it.address().to_string()));
    let url = format!("redis+sentinel://:secret@{}/main/2", sentinels.join(","));
    let builder = Client::builder().timeout(Duration::from_secs(60)).sentinel_password("s");
    let unknown = builder.clone().connect(url.replace("main", "other")).await;
    assert!(matches!(unknown, Err(Error::Unavailable(why)) if why.contains("other")));
    for (fake, db) in
        [(&cluster, connect(&cluster).await), (&watched, builder.connect(url).await.unwrap())]
    {
        assert_eq!(db.string("n").incr_by(1).await, Ok(1));
        let primary = || if db.is_cluster() { fake.node_for("n") } else { fake.primary() };
        let outage = primary().go_down();
        notice(&db, "n").await;
        assert_eq!(db.string("n").incr_by(1).await, Ok(2));
        outage.end();
        primary().fail_over();
        notice(&db, "n").await;
        assert_eq!(db.string("n").incr_by(1).await, Ok(3));
    }
    assert_eq!(watched.store().database(2).unwrap().len(), 1);
}

#[tokio::test]
async fn a_wait_outlasts_the_timeout_and_holds_up_no_other_call() {
    for fake in server_and_cluster() {
        let db = impatient(&fake).await;
        let (jobs, log) = (db.list("{q}jobs"), db.stream("log"));
        log.group("g").create(Start::End).await.unwrap();
        let (reader, ranks) = (log.group("g").consumer("c"), db.zset("ranks"));
        let writer = async {
            assert_eq!(db.list("idle").pop_back_async(2 * SHORT).await, Ok(None));
            db.pipeline((jobs.push_back("a"), log.add([("f", "v")]), ranks.insert("m", 1.0))).await
        };
        let (moved, read, followed, popped, written) = tokio::join!(
            jobs.move_to_async("{q}busy", End::Front, End::Back, None),
            reader.read_async(5, Duration::MAX),
            log.read_async(Start::End, None, Duration::from_secs(60)),
            ranks.pop_min_async(None),
            writer,
        );
        let id = written.unwrap().1;
        assert_eq!((moved, popped), (Ok(Some("a".into())), Ok(Some(("m".into(), 1.0)))));
        assert_eq!((read.unwrap()[0].id, followed.unwrap()[0].id), (id, id));
    }
}

#[tokio::test]
async fn a_cancelled_call_leaves_no_waiter_no_watch_and_no_stray_reply() {
    let fake = FakeRedis::start();
    let db = connect(&fake).await;
    let is_blocked = |count: usize| {
        let info = format!("{:?}", fake.store().connect().execute(["INFO", "clients"]));
        info.contains(&format!("blocked_clients:{count}"))
    };
    let jobs = db.list("jobs");
    tokio::select! {
        _ = jobs.pop_front_async(None) => unreachable!(),
        () = until(|| is_blocked(1)) => {}
    }
    until(|| is_blocked(0)).await;
    assert_eq!((jobs.push_back("a").await, jobs.len().await), (Ok(1), Ok(1)));

    tokio::select! {
        _ = db.transaction(["jobs"], |_| std::future::pending::<Result<(), _>>()) => unreachable!(),
        () = until(|| sent(&fake, "WATCH") > 0) => {}
    }
    for round in 0..100 {
        assert!(jobs.push_back(round).now_or_never().is_none());
        tokio::task::yield_now().await;
        assert_eq!(db.string("n").incr_by(1).await, Ok(round + 1));
    }
    let commit = db.transaction(["n"], |tx| async move { tx.commit(tx.key("n").delete()).await });
    assert_eq!((commit.await, sent(&fake, "EXEC")), (Ok(true), 1));
}

async fn expect_interruption(subscription: &mut Subscription) {
    assert_eq!(subscription.receive_async(Duration::from_secs(60)).await, Err(Error::Interrupted));
}

#[tokio::test]
async fn a_subscription_says_when_it_was_lost_and_when_it_is_back() {
    for fake in server_and_cluster() {
        let db = connect(&fake).await;
        let mut news = db.subscribe(["news"]).await.unwrap();
        news.subscribe_patterns(["sport:*"]).await.unwrap();
        db.publish("news", "before").await.unwrap();
        news.ping().await.unwrap();
        let outage = fake.go_down();
        assert_eq!(news.receive_async(None).await.unwrap().unwrap().payload, "before");
        expect_interruption(&mut news).await;
        assert!(!news.is_connected());
        outage.end();
        expect_interruption(&mut news).await;
        assert!(news.is_connected());
        for channel in ["news", "sport:chess"] {
            db.publish(channel, "after").await.unwrap();
            assert_eq!(news.receive_async(None).await.unwrap().unwrap().channel, channel);
        }
        drop(news);
        until(|| fake.store().subscriber_count("news") == 0).await;
    }
}

#[tokio::test]
async fn a_subscription_notices_a_silent_server_and_is_cut_off_if_nobody_reads() {
    let fake = FakeRedis::start();
    let mut news = impatient(&fake).await.subscribe(["news"]).await.unwrap();
    fake.inject(Fault::latency(Duration::from_secs(3600)).on("PING").times(1)).keep();
    expect_interruption(&mut news).await;

    let mut flooded = connect(&fake).await.subscribe(["flood"]).await.unwrap();
    for _ in 0..33 {
        fake.store().publish("flood", vec![0; 1 << 20]).unwrap();
        _ = flooded.ping().await;
    }
    assert!(matches!(flooded.try_receive(), Err(Error::CutOff { .. })));
}

#[tokio::test]
async fn a_wrong_password_is_denied_and_never_repeated_in_an_error() {
    let fake = FakeRedis::builder()
        .password("right@1")
        .user("reader", ["on", ">r", "~*", "+@read", "+@connection"])
        .start();
    let at = |login: &str| format!("redis://{login}{}", fake.address());
    for login in ["", ":hunter2@", "reader:hunter2@"] {
        let error = Client::connect(at(login)).await.unwrap_err();
        assert!(
            matches!(&error, Error::Denied(why) if !why.contains("hunter2")),
            "{login}: {error}"
        );
    }
    let db = Client::builder().password("right@1").connect(at("")).await.unwrap();
    db.string("k").set(1).await.unwrap();
    let reader = Client::connect(at("reader:r@")).await.unwrap();
    assert_eq!(reader.string("k").get().await, Ok(Some("1".into())));
    assert!(matches!(reader.string("k").set(2).await, Err(Error::Denied(_))));
    assert!(matches!(reader.subscribe(["news"]).await, Err(Error::Denied(_))));

    for url in [
        "",
        "localhost:6379",
        "http://x",
        "redis://:hunter2@x:port",
        "memory://x",
        "redis+sentinel://x",
    ] {
        let error = Client::connect(url).await.unwrap_err();
        assert!(matches!(error, Error::InvalidArgument(_)), "{url}: {error}");
    }
}

#[cfg(all(feature = "client-tls", feature = "tls"))]
#[tokio::test]
async fn tls_uses_the_programs_provider_reaches_every_node_and_refuses_an_unknown_authority() {
    let options = keyloft::fake::TlsOptions::default().require_client_certificate();
    let fake = FakeRedis::builder().cluster(3).tls_with(options).start();
    // No other test of this process may install one.
    let unchosen = Client::connect(fake.url()).await;
    assert!(
        matches!(unchosen, Err(Error::InvalidArgument(why)) if why.contains("install_default"))
    );
    rustls_graviola::default_provider().install_default().unwrap();

    let own = fake.certificates();
    let shown = Client::builder().certificate(&*own.client_certificate_pem, &*own.client_key_pem);
    let trusting = Client::builder().root_certificates(&*own.ca_pem);
    for half in [shown.clone(), trusting] {
        assert!(matches!(half.connect(fake.url()).await, Err(Error::Unavailable(_))));
    }
    let db = shown.root_certificates(&*own.ca_pem).connect(fake.url()).await.unwrap();
    let mut news = db.subscribe(["news"]).await.unwrap();
    db.pipeline((db.string("a").set(1), db.string("b").set(1), db.publish("news", 1)))
        .await
        .unwrap();
    assert_eq!(
        (db.len().await, db.list("l").pop_front_async(SHORT / 100).await),
        (Ok(2), Ok(None))
    );
    assert!(news.receive_async(None).await.unwrap().is_some());
}

#[tokio::test]
async fn an_old_server_gets_old_commands_or_the_error_names_the_version() {
    let fake = FakeRedis::builder().version(keyloft::fake::Version::Redis6_2).start();
    let db = connect(&fake).await;
    let (hash, limit) = (db.hash("h"), keyloft::IncrOptions::default().at_most(1));
    hash.insert("f", "v").await.unwrap();
    assert_eq!(hash.take("f").await, Ok(Some("v".into())));
    for applied in [1, 0] {
        assert_eq!(db.string("n").incr_by_with(1, limit).await.unwrap().applied, applied);
    }
    assert_eq!(db.string("n").delete_if(keyloft::SetIf::Equal(b"1")).await, Ok(true));

    let refusal = hash.insert_with_ttl("f", "v", SHORT).await.unwrap_err().to_string();
    assert_eq!(refusal, "the server lacks HPEXPIRE, which needs Redis 7.4 or Valkey 9.0");
    assert_eq!(hash.exists().await, Ok(false));
    let refusal = hash.expire_if(SHORT, keyloft::ExpireIf::Later).await.unwrap_err().to_string();
    assert!(refusal.ends_with("which needs Redis 7.0"), "{refusal}");

    // A proxy may lack even `HELLO`.
    let _proxy = fake.inject(Fault::error("ERR unknown command 'HELLO'").on("HELLO"));
    assert_eq!(connect(&fake).await.string("m").incr_by(2).await, Ok(2));
}

#[tokio::test]
async fn a_connection_of_ones_own_serves_all_but_what_needs_another() {
    let fake = FakeRedis::start();
    let resp3 = redis::Client::open(format!("{}?protocol=resp3", fake.url())).unwrap();
    let db = Client::from_connection(resp3.get_connection_manager().await.unwrap());
    let (board, hash) = (db.zset("board"), db.hash("h"));
    db.atomically((board.insert("mina", 1.5), hash.insert("f", "v"))).await.unwrap();
    let read = db.pipeline((board.range(..), hash.entries(), board.pop_min())).await.unwrap();
    let mina = ("mina".into(), 1.5);
    assert_eq!(read, (vec![mina.clone()], vec![("f".into(), "v".into())], Some(mina)));
    assert!(matches!(db.list("h").len().await, Err(Error::WrongType { .. })));
    assert!(matches!(board.pop_min_async(None).await, Err(Error::Unsupported(_))));
}

#[test]
fn in_process_it_needs_no_runtime() {
    let db = Client::from(Store::new());
    let work =
        db.transaction(["n"], |tx| async move { tx.commit(tx.string("n").incr_by(2)).await });
    assert_eq!(work.now_or_never(), Some(Ok(2)));
    assert_eq!(db.pipeline(db.string("n").incr_by(1)).now_or_never(), Some(Ok(3)));
}
