//! Client libraries from crates.io, unchanged.

use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use keyloft::{FakeRedis, Fault};
use redis::aio::{ConnectionManager, ConnectionManagerConfig};

use crate::wire::PATIENCE;

/// A client for each protocol, each with a fake of its own that wants a login.
fn both_protocols() -> [(FakeRedis, redis::Client); 2] {
    ["resp2", "resp3"].map(|protocol| {
        let fake = FakeRedis::builder().frozen().login("app", "p@ss:/ word").start();
        let client = redis::Client::open(format!("{}/2?protocol={protocol}", fake.url())).unwrap();
        (fake, client)
    })
}

#[test]
fn redis_rs_sync() -> redis::RedisResult<()> {
    use redis::TypedCommands;

    for (fake, client) in both_protocols() {
        let mut redis = client.get_connection()?;
        redis.set_ex("token", "secret", 60)?;
        redis.zadd("board", "mina", 1.5)?;
        assert_eq!(redis.zrange_withscores("board", 0, -1)?, [("mina".to_owned(), 1.5)]);
        assert_eq!(redis.incr("token", 1).unwrap_err().code(), Some("ERR"));
        assert_eq!(redis::pipe().atomic().incr("n", 2).incr("n", 3).query(&mut redis), Ok((2, 5)));
        let config: HashMap<String, u32> =
            redis::cmd("CONFIG").arg("GET").arg("databases").query(&mut redis)?;
        assert_eq!(config["databases"], 16);

        fake.advance(Duration::from_secs(61));
        assert_eq!(redis.get("token")?, None);
        assert_eq!(fake.store().database(2).unwrap().len(), 2);
    }
    Ok(())
}

#[tokio::test]
async fn redis_rs_multiplexed() -> redis::RedisResult<()> {
    use redis::AsyncTypedCommands;

    let config = redis::AsyncConnectionConfig::new()
        .set_connection_timeout(Some(PATIENCE))
        .set_response_timeout(Some(PATIENCE));
    for (_fake, client) in both_protocols() {
        let redis = client.get_multiplexed_async_connection_with_config(&config).await?;
        let mut tasks = tokio::task::JoinSet::new();
        for mut clone in std::iter::repeat_n(redis, 100) {
            tasks.spawn(async move { clone.incr("n", 1).await.unwrap() });
        }
        let mut counts = tasks.join_all().await;
        counts.sort_unstable();
        assert!(counts.into_iter().eq(1..=100));
    }
    Ok(())
}

#[tokio::test]
async fn redis_rs_connection_manager_reconnects_after_an_outage() -> redis::RedisResult<()> {
    use redis::AsyncTypedCommands;

    for (fake, client) in both_protocols() {
        let config = ConnectionManagerConfig::new()
            .set_min_delay(Duration::from_millis(1))
            .set_max_delay(Duration::from_millis(5))
            .set_connection_timeout(Some(PATIENCE))
            .set_response_timeout(Some(PATIENCE));
        let mut redis = ConnectionManager::new_with_config(client, config).await?;
        redis.set("name", "Mina").await?;

        let outage = fake.go_down();
        assert!(redis.get("name").await.unwrap_err().is_io_error());
        outage.end();

        // The call that meets a failed attempt to reconnect reports it, and starts another.
        let name = match redis.get("name").await {
            Err(_) => redis.get("name").await,
            found => found,
        };
        assert_eq!(name?.as_deref(), Some("Mina"));
    }
    Ok(())
}

#[tokio::test]
async fn deadpool_replaces_connections_that_were_dropped() -> Result<(), Box<dyn Error>> {
    use deadpool_redis::redis::AsyncTypedCommands;

    let fake = FakeRedis::builder().password("secret").start();
    let pool = deadpool_redis::Config::from_url(fake.url())
        .create_pool(Some(deadpool_redis::Runtime::Tokio1))?;
    assert_eq!(pool.get().await?.incr("n", 1).await?, 1);
    assert_eq!(pool.get().await?.incr("n", 1).await?, 2);
    fake.drop_connections();
    assert_eq!(pool.get().await?.incr("n", 1).await?, 3);

    let log = fake.commands();
    let senders = log.iter().filter(|sent| sent.is("INCRBY")).map(|sent| sent.client);
    assert_eq!(senders.collect::<Vec<_>>(), [1, 1, 2]);
    Ok(())
}

#[tokio::test]
async fn fred_runs_commands_and_retries_a_lost_request() -> Result<(), fred::error::Error> {
    use fred::prelude::*;
    use fred::types::RespVersion;

    for version in [RespVersion::RESP2, RespVersion::RESP3] {
        let fake = FakeRedis::builder().login("app", "secret").start();
        let config = Config { version, ..Config::from_url(&fake.url())? };
        let policy = ReconnectPolicy::new_constant(0, 1);
        let client = Builder::from_config(config).set_policy(policy).build()?;
        client.init().await?;
        assert_eq!(client.server_version().map(|version| version.major), Some(8));

        let pipeline = client.pipeline();
        let () = pipeline.set("name", "Mina", None, None, false).await?;
        let () = pipeline.incr("n").await?;
        assert_eq!(pipeline.all::<(String, i64)>().await?, ("OK".into(), 1));

        let fault = fake.inject(Fault::disconnect_before().on("INCR").times(1));
        assert_eq!((client.incr::<i64, _>("n").await?, fault.hits()), (2, 1));
        client.quit().await?;
    }
    Ok(())
}

#[test]
fn redis_rs_pubsub() -> redis::RedisResult<()> {
    use redis::TypedCommands;

    for (_fake, client) in both_protocols() {
        let (mut publisher, mut listener) = (client.get_connection()?, client.get_connection()?);
        let mut subscriber = listener.as_pubsub();
        subscriber.set_read_timeout(Some(PATIENCE))?;
        subscriber.subscribe("news")?;
        subscriber.psubscribe("n*")?;
        assert_eq!(publisher.publish("news", "hello")?, 2);
        for from_pattern in [false, true] {
            let message = subscriber.get_message()?;
            assert_eq!(
                (message.get_channel_name(), message.from_pattern()),
                ("news", from_pattern)
            );
            assert_eq!(message.get_payload_bytes(), b"hello");
        }

        drop(subscriber);
        assert_eq!(listener.publish("news", "to nobody")?, 0);
    }
    Ok(())
}

#[tokio::test]
async fn redis_rs_gets_pushes_between_replies_in_resp3() -> redis::RedisResult<()> {
    use redis::{AsyncTypedCommands, PushKind};

    let [_, (_fake, client)] = both_protocols();
    let (sender, mut pushes) = tokio::sync::mpsc::unbounded_channel();
    let config = redis::AsyncConnectionConfig::new()
        .set_connection_timeout(Some(PATIENCE))
        .set_response_timeout(Some(PATIENCE))
        .set_push_sender(sender);
    let mut redis = client.get_multiplexed_async_connection_with_config(&config).await?;
    redis.subscribe("news").await?;
    assert_eq!((redis.publish("news", "hello").await?, redis.incr("n", 1).await?), (1, 1));
    let kinds = [(); 2].map(|()| pushes.try_recv().unwrap().kind);
    assert_eq!(kinds, [PushKind::Subscribe, PushKind::Message]);
    Ok(())
}
