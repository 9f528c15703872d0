//! Messages, notifications and invalidations, over sockets.

use std::error::Error;
use std::io::Read;
use std::sync::mpsc;
use std::time::Duration;

use futures_util::StreamExt;
use keyloft::FakeRedis;
use redis::{AsyncCommands, Commands, PushKind, Value};

use crate::wire::{PATIENCE, Wire, await_blocked, eventually, info};

type Outcome = Result<(), Box<dyn Error>>;

fn client(fake: &FakeRedis, protocol: &str) -> redis::Client {
    redis::Client::open(format!("{}/?protocol={protocol}", fake.url())).unwrap()
}

#[test]
fn redis_rs_receives_messages_and_notifications_on_a_thread() -> Outcome {
    for protocol in ["resp2", "resp3"] {
        let fake = FakeRedis::builder().frozen().start();
        let client = client(&fake, protocol);
        let (mut redis, mut listener) = (client.get_connection()?, client.get_connection()?);
        redis::cmd("CONFIG").arg(&["SET", "notify-keyspace-events", "Ex"]).exec(&mut redis)?;
        let mut pubsub = listener.as_pubsub();
        pubsub.set_read_timeout(Some(PATIENCE))?;
        pubsub.subscribe("news")?;
        pubsub.psubscribe("__keyevent*")?;

        assert_eq!(redis.publish::<_, _, i64>("news", "hello")?, 1);
        let () = redis.set_ex("session", "token", 60)?;
        fake.advance(Duration::from_secs(61));
        for expected in [("news", "hello"), ("__keyevent@0__:expired", "session")] {
            let message = pubsub.get_message()?;
            assert_eq!((message.get_channel_name(), &*message.get_payload::<String>()?), expected);
        }
        drop(pubsub);
        assert!(!listener.exists::<_, bool>("session")?, "{protocol}");
    }
    Ok(())
}

#[tokio::test]
async fn redis_rs_receives_messages_in_a_task() -> Outcome {
    for protocol in ["resp2", "resp3"] {
        let fake = FakeRedis::start();
        let mut pubsub = client(&fake, protocol).get_async_pubsub().await?;
        pubsub.subscribe("news").await?;
        assert_eq!(fake.store().publish("news", "hello")?, 1);
        let message = pubsub.on_message().next().await.ok_or("no message")?;
        assert_eq!(message.get_payload::<String>()?, "hello");
        drop(pubsub);
        while fake.store().subscriber_count("news") > 0 {
            tokio::task::yield_now().await;
        }
    }
    Ok(())
}

#[tokio::test]
async fn redis_rs_gets_pushes_beside_its_replies() -> Outcome {
    let fake = FakeRedis::start();
    let (sender, mut pushes) = tokio::sync::mpsc::unbounded_channel();
    let config = redis::AsyncConnectionConfig::new().set_push_sender(sender);
    let config = config.set_response_timeout(Some(PATIENCE)).set_connection_timeout(Some(PATIENCE));
    let client = client(&fake, "resp3");
    let mut redis = client.get_multiplexed_async_connection_with_config(&config).await?;
    redis.subscribe("news").await?;
    redis::cmd("CLIENT").arg(&["TRACKING", "ON"]).exec_async(&mut redis).await?;
    assert_eq!(redis.get::<_, Option<String>>("name").await?, None);
    assert_eq!(redis.publish::<_, _, i64>("news", "hello").await?, 1);
    fake.store().string("name").set("Mina")?;
    for kind in [PushKind::Subscribe, PushKind::Message, PushKind::Invalidate] {
        assert_eq!(pushes.recv().await.map(|push| push.kind), Some(kind));
    }
    Ok(())
}

#[test]
fn redis_rs_gets_invalidations_on_a_thread() -> Outcome {
    let fake = FakeRedis::start();
    let (mut redis, (sender, pushes)) = (client(&fake, "resp3").get_connection()?, mpsc::channel());
    redis.set_push_sender(sender);
    redis::cmd("CLIENT").arg(&["TRACKING", "ON", "BCAST"]).exec(&mut redis)?;
    fake.store().string("name").set("Mina")?;
    assert_eq!(redis.get::<_, String>("name")?, "Mina");
    assert_eq!(pushes.try_recv()?.data, [Value::Array(vec![Value::BulkString("name".into())])]);
    Ok(())
}

#[tokio::test]
async fn fred_receives_messages_and_keyspace_events() -> Outcome {
    use fred::prelude::*;
    use fred::types::RespVersion;

    for version in [RespVersion::RESP2, RespVersion::RESP3] {
        let fake = FakeRedis::start();
        fake.store().set_notifications("E$".parse()?);
        let client = Builder::from_config(Config { version, ..Config::from_url(&fake.url())? });
        let client = client.build()?;
        client.init().await?;
        let (mut messages, mut events) = (client.message_rx(), client.keyspace_event_rx());
        client.subscribe("news").await?;
        client.psubscribe("__keyevent*").await?;
        // fred does not wait for the confirmations.
        while info(fake.store(), "pubsub_patterns").as_deref() != Some("1") {
            tokio::task::yield_now().await;
        }

        fake.store().publish("news", "hello")?;
        fake.store().string("name").set("Mina")?;
        assert_eq!(messages.recv().await?.value.as_str().as_deref(), Some("hello"));
        let event = events.recv().await?;
        assert_eq!((&*event.operation, event.key.as_bytes()), ("set", &b"name"[..]));
        client.quit().await?;
    }
    Ok(())
}

#[test]
fn invalidations_reach_a_resp2_subscriber_by_redirect() {
    let fake = FakeRedis::start();
    let mut listener = Wire::to(&fake);
    listener.check("SUBSCRIBE c", "*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1");
    let mut reader = Wire::to(&fake);
    reader.check("CLIENT TRACKING ON REDIRECT 1", "+OK").check("EXISTS k", ":0");
    fake.store().string("k").set(1).unwrap();
    listener.expect("*3\r\n$7\r\nmessage\r\n$20\r\n__redis__:invalidate\r\n*1\r\n$1\r\nk\r\n");
}

#[test]
fn a_socket_that_never_reads_is_cut_off_and_holds_up_nobody() {
    let fake = FakeRedis::start();
    let mut idle = Wire::to(&fake);
    idle.check("SUBSCRIBE c", "*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1");
    let payload = vec![b'x'; 1 << 20];
    eventually(|| fake.store().publish("c", &*payload) == Ok(0));
    Wire::to(&fake).check("PING", "+PONG");
    let mut rest = Vec::new();
    idle.0.read_to_end(&mut rest).unwrap();
    assert!(rest.len() < 32 << 20, "{} bytes", rest.len());
}

#[test]
fn paused_commands_run_in_order_of_arrival() {
    let fake = FakeRedis::builder().frozen().start();
    let [mut admin, mut first, mut second] = [(); 3].map(|()| Wire::to(&fake));
    admin.check("CLIENT PAUSE 600000 WRITE", "+OK");
    first.send("INCR n\r\n");
    await_blocked(fake.store(), 1);
    second.send("INCR n\r\nGET n\r\n");
    await_blocked(fake.store(), 2);
    admin.check("GET n", "$-1").check("CLIENT UNPAUSE", "+OK");
    first.expect(":1\r\n");
    second.expect(":2\r\n$1\r\n2\r\n");
}

#[test]
fn a_monitor_sees_commands_but_no_passwords() {
    let clock = keyloft::ManualClock::starting_at(std::time::UNIX_EPOCH + Duration::from_secs(5));
    let fake = FakeRedis::builder().clock(clock).start();
    let mut monitor = Wire::to(&fake);
    monitor.check("MONITOR", "+OK");
    let mut redis = fake.store().connect();
    redis.execute(["AUTH", "default", "secret"]);
    redis.execute(["EVAL", "redis.call('GET', ARGV[1])", "0", "a\r\n\x07"]);
    monitor.expect(concat!(
        "+5.000000 [0 in-process:2] \"AUTH\" \"(redacted)\" \"(redacted)\"\r\n",
        "+5.000000 [0 in-process:2] \"EVAL\" \"redis.call('GET', ARGV[1])\" \"0\" \"a\\r\\n\\a\"\r\n",
        "+5.000000 [0 lua] \"GET\" \"a\\r\\n\\a\"\r\n",
    ));
}

#[test]
fn a_protocol_that_a_transaction_chooses_applies_to_its_own_invalidations() {
    let mut redis = keyloft::Store::new().connect();
    for line in ["MULTI", "HELLO 3", "CLIENT TRACKING ON", "GET a", "SET a 1", "EXEC"] {
        redis.execute(line.split(' '));
    }
    let invalidation = keyloft::Reply::Push(vec!["invalidate".into(), vec!["a"].into()]);
    assert_eq!(redis.try_receive(), Some(invalidation));
}

#[test]
fn monitors_see_a_rejected_exec_and_no_other_rejected_command() {
    let store = keyloft::Store::new();
    let (mut monitor, mut redis) = (store.connect(), store.connect());
    monitor.execute(["MONITOR"]);
    redis.execute(["GET"]);
    redis.execute(["EXEC", "now"]);
    let Some(keyloft::Reply::Status(line)) = monitor.try_receive() else { panic!("no line") };
    assert!(line.ends_with(br#""EXEC" "now""#), "{line}");
    assert_eq!(monitor.try_receive(), None);
}
