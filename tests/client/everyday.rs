//! What a client has besides a store's methods, in process and through a socket.

use std::time::Duration;

use futures_util::TryStreamExt;
use keyloft::client::{Fallible, Script};
use keyloft::{Client, Error, FakeRedis, Kind, Reply, Result, SetIf, Store, Value};

/// Runs `test` in process and on a server, in a task, so that its future has to be `Send`.
async fn on_both<F: Future<Output = Result<()>> + Send + 'static>(test: impl Fn(Client) -> F) {
    let fake = FakeRedis::start();
    for db in [Store::new().into(), Client::connect(fake.url()).await.unwrap()] {
        let name = format!("{db:?}");
        tokio::spawn(test(db)).await.expect(&name).expect(&name);
    }
}

#[tokio::test]
async fn a_call_does_nothing_until_it_is_awaited() {
    on_both(|db| async move {
        let later = db.string(format!("user:{}", 1)).set("mina");
        drop(db.string("dropped").set(1));
        assert_eq!(db.len().await?, 0);
        later.await?;
        let found = db.get_many([1, 2].iter().map(|id| format!("user:{id}"))).await?;
        assert_eq!(found, [Some("mina".into()), None]);
        assert_eq!(db.scan("*").try_collect::<Vec<_>>().await?, ["user:1"]);
        tokio::spawn(db.string("owned").into_owned().set(1)).await.unwrap()
    })
    .await;
}

#[tokio::test]
async fn a_failure_in_a_batch_leaves_the_other_results_in_their_places() {
    on_both(|db| async move {
        let calls = || {
            let failing = vec![db.list("text").len(), db.list("list").len()];
            (db.string("text").set("a"), Fallible(failing), db.zset("z").rank_and_score("m"))
        };
        db.zset("z").insert("m", 2.0).await?;
        let wrong = Error::WrongType { expected: Kind::List, found: Kind::String };
        assert_eq!(db.pipeline(calls()).await?, ((), Err(wrong.clone()), Some((0, 2.0))));
        assert_eq!(db.atomically(calls()).await?, ((), Err(wrong.clone()), Some((0, 2.0))));

        let failed = db.pipeline((db.list("text").len(), db.string("n").incr_by(1))).await;
        assert_eq!((failed, db.key("n").exists().await?), (Err(wrong), true));
        let unsent = db.pipeline((db.key("n").delete(), db.zset("z").insert("m", f64::NAN))).await;
        assert_eq!((unsent, db.key("n").exists().await?), (Err(Error::NotAFloat), true));
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_conditional_delete_names_the_wrong_type_whichever_command_it_sends() {
    on_both(|db| async move {
        db.set("k").insert("m").await?;
        for condition in [SetIf::Equal(b"m"), SetIf::Digest(7), SetIf::NotDigest(7)] {
            let refusal = db.pipeline(db.string("k").delete_if(condition)).await;
            assert_eq!(refusal, Err(Error::WrongType { expected: Kind::String, found: Kind::Set }));
        }
        Ok(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn transactions_that_race_lose_no_update() {
    async fn add_one(db: Client) -> Result<()> {
        db.transaction(["n"], |tx| async move {
            let n = tx.string("n").of::<u32>();
            let old = n.get().await?.unwrap_or(0);
            tokio::task::yield_now().await;
            tx.commit(n.set(old + 1)).await
        })
        .await
    }
    on_both(|db| async move {
        for task in Vec::from_iter((0..30).map(|_| tokio::spawn(add_one(db.clone())))) {
            task.await.unwrap()?;
        }
        assert_eq!(db.string("n").get().await?.unwrap(), "30");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_transaction_writes_only_by_committing_and_checks_its_reads_regardless() {
    on_both(|db| async move {
        let direct = db.transaction(["n"], |tx| async move { tx.string("n").incr_by(1).await });
        assert!(matches!(direct.await, Err(Error::InvalidArgument(_))));

        let (db, mut tries) = (&db, 0);
        let seen = db.transaction(["n"], |tx| {
            tries += 1;
            async move {
                let seen = tx.string("n").get().await?;
                db.string("n").set_if_absent(5).await?;
                Ok(seen)
            }
        });
        assert_eq!((seen.await?, tries), (Some("5".into()), 2));

        let twice = db.transaction(["n"], |tx| async move {
            tx.commit(tx.string("n").incr_by(1)).await?;
            tx.commit(tx.string("n").incr_by(1)).await
        });
        assert!(matches!(twice.await, Err(Error::InvalidArgument(_))));
        assert_eq!(db.string("n").get().await?.unwrap(), "6");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn commands_and_scripts_of_ones_own_run_unless_they_would_spoil_the_connection() {
    on_both(|db| async move {
        let script = Script::new("return redis.call('INCRBY', KEYS[1], ARGV[1])");
        assert_eq!(db.eval(&script, ["n"], ["2"]).await?, Reply::Integer(2));
        assert_eq!(db.eval(&script, ["n"], ["3"]).await?, Reply::Integer(5));
        db.execute(["hset", "h", "f", "v"]).await?;
        let flat = Reply::Array(vec![Reply::Bulk("f".into()), Reply::Bulk("v".into())]);
        assert_eq!(db.execute(["HGETALL", "h"]).await?, flat);
        let error = db.execute(["LLEN", "h"]).await;
        assert!(matches!(&error, Err(Error::Server(line)) if line.starts_with("WRONGTYPE")));
        for line in
            ["select 1", "MULTI", "BLPOP l 0", "XREAD BLOCK 0 STREAMS s $", "Subscribe c", ""]
        {
            let refusal = db.execute(line.split_whitespace()).await;
            assert!(matches!(refusal, Err(Error::InvalidArgument(_))), "{line}: {refusal:?}");
        }
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_subscription_gets_what_is_published_while_it_listens() {
    on_both(|db| async move {
        let mut news = db.subscribe(["a", "b"]).await?;
        news.subscribe_patterns(["c*"]).await?;
        news.unsubscribe(["b"]).await?;
        assert_eq!(
            (db.channels("*").await?, db.subscriber_count("a").await?),
            (vec!["a".into()], 1)
        );
        for (channel, copies) in [("a", 1), ("b", 0), ("cat", 1)] {
            assert_eq!(db.publish(channel, b"\xff\r\n").await?, copies);
        }
        news.ping().await?;
        let first = news.try_receive()?.unwrap();
        assert_eq!((first.channel, first.payload), ("a".into(), Value::from(b"\xff\r\n")));
        assert_eq!(news.receive_async(None).await?.unwrap().pattern.unwrap(), "c*");
        news.unsubscribe_patterns(["c*"]).await?;
        db.publish("cat", 1).await?;
        assert_eq!(news.receive_async(Duration::from_millis(1)).await?, None);

        db.set_notifications("KEA".parse()?).await?;
        let mut changes = db.subscribe_patterns(["__keyspace@1__:*"]).await?;
        db.database(1)?.string("k").set(1).await?;
        assert_eq!(changes.receive_async(None).await?.unwrap().payload, "set");
        assert!(db.is_empty().await?);
        Ok(())
    })
    .await;
}
