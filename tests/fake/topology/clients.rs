//! redis-rs and fred, unchanged, on every topology and transport, through moves and failovers.

use std::time::Duration;

use fred::prelude::{ClientLike, Config, KeysInterface, ReconnectPolicy, ServerConfig};
use keyloft::FakeRedis;
use keyloft::fake::{FakeBuilder, Node, key_slot};
use redis::cluster::ClusterClient;
use redis::sentinel::{SentinelClient, SentinelClientBuilder, SentinelServerType};
use redis::{AsyncTypedCommands, IntoConnectionInfo, ProtocolVersion, TlsCertificates, TlsMode};

use super::talk::Talk;
use crate::wire::PATIENCE;

const PASSWORD: &str = "secret";

/// A fake for each transport that nodes can name, with a protocol to use on it.
fn fakes(builder: FakeBuilder) -> Vec<(FakeRedis, ProtocolVersion)> {
    let builder = builder.password(PASSWORD);
    vec![
        (builder.clone().start(), ProtocolVersion::RESP2),
        (builder.clone().start(), ProtocolVersion::RESP3),
        #[cfg(feature = "tls")]
        (builder.tls().start(), ProtocolVersion::RESP3),
    ]
}

/// The authority to trust, if the fake speaks TLS.
fn authority(fake: &FakeRedis) -> Option<Vec<u8>> {
    match fake.url().starts_with("rediss:") {
        #[cfg(feature = "tls")]
        true => Some(fake.certificates().ca_pem.clone().into()),
        _ => None,
    }
}

fn certificates(fake: &FakeRedis) -> Option<TlsCertificates> {
    authority(fake).map(|pem| TlsCertificates { root_cert: Some(pem), client_tls: None })
}

/// Has `incr` count up keys on every node, after each of the things that happen to a cluster.
async fn put_through_a_cluster(
    fake: &FakeRedis,
    follows_ask: bool,
    mut incr: impl AsyncFnMut(&str) -> isize,
) {
    let mut round = 0;
    let mut count = async || {
        round += 1;
        for key in ["a", "b", "c", &format!("{{b}}new:{round}")] {
            assert_eq!(incr(key).await, if key.len() == 1 { round } else { 1 }, "{key}");
        }
    };
    count().await;
    fake.move_slot(key_slot("b"), fake.node(1));
    count().await;
    let migration = fake.migrate_slot(key_slot("b"), fake.node(2));
    if follows_ask {
        count().await;
        migration.move_key("b");
        count().await;
    }
    migration.finish();
    count().await;
    fake.node_for("c").fail_over();
    count().await;
    let outage = fake.node_for("a").go_down();
    count().await;
    outage.end();
    count().await;
}

/// The same for sentinels.
async fn put_through_sentinels(fake: &FakeRedis, mut incr: impl AsyncFnMut() -> isize) {
    assert_eq!(incr().await, 1);
    fake.primary().fail_over();
    assert_eq!(incr().await, 2);
    let _outages = (fake.sentinels()[0].go_down(), fake.primary().go_down());
    fake.clear_commands();
    assert_eq!(incr().await, 3);
    assert!(fake.primary().commands().iter().any(|command| command.keys() == ["visits"]));
}

fn cluster_client(fake: &FakeRedis, protocol: ProtocolVersion) -> ClusterClient {
    let builder = ClusterClient::builder(fake.urls())
        .use_protocol(protocol)
        .connection_timeout(PATIENCE)
        .response_timeout(PATIENCE)
        .min_retry_wait(1)
        .max_retry_wait(20);
    certificates(fake).into_iter().fold(builder, |builder, it| builder.certs(it)).build().unwrap()
}

#[tokio::test]
async fn redis_rs_blocking_on_a_cluster() {
    for (fake, protocol) in fakes(FakeRedis::builder().cluster(3).replicas(1)) {
        let client = cluster_client(&fake, protocol);
        let mut redis = client.get_connection().unwrap();
        let incr = async |key: &str| match redis::Commands::incr(&mut redis, key, 1) {
            // This client looks for a new primary only when a node redirects it.
            Err(error) if error.is_connection_refusal() => {
                redis = client.get_connection().unwrap();
                redis::Commands::incr(&mut redis, key, 1).unwrap()
            }
            reply => reply.unwrap(),
        };
        put_through_a_cluster(&fake, true, incr).await;
    }
}

#[tokio::test]
async fn redis_rs_async_on_a_cluster() {
    for (fake, protocol) in fakes(FakeRedis::builder().cluster(3).replicas(1)) {
        let mut redis = cluster_client(&fake, protocol).get_async_connection().await.unwrap();
        put_through_a_cluster(&fake, true, async |key| redis.incr(key, 1).await.unwrap()).await;

        // These go to several nodes, and their replies are put together.
        assert_eq!(redis.mget(&["a", "b", "c"]).await.unwrap(), vec![Some("8".to_owned()); 3]);
        assert_eq!(redis::cmd("DBSIZE").query_async(&mut redis).await, Ok(fake.store().len()));
        let library = "#!lua name=lib\nredis.register_function('one', function() return 1 end)";
        redis::cmd("FUNCTION").arg("LOAD").arg(library).exec_async(&mut redis).await.unwrap();
        assert_eq!(redis::cmd("FCALL").arg(("one", 1, "c")).query_async(&mut redis).await, Ok(1));
        redis.flushall().await.unwrap();
        assert!(fake.store().is_empty());
    }
}

fn sentinel_client(
    fake: &FakeRedis,
    protocol: ProtocolVersion,
    wanted: SentinelServerType,
) -> SentinelClient {
    let address = |node: Node<'_>| node.url().into_connection_info().unwrap().addr().clone();
    let mut builder =
        SentinelClientBuilder::new(fake.sentinels().into_iter().map(address), "mymaster", wanted)
            .unwrap()
            .set_client_to_redis_password(PASSWORD)
            .set_client_to_redis_protocol(protocol)
            .set_client_to_sentinel_protocol(protocol);
    if let Some(certificates) = certificates(fake) {
        builder = builder
            .set_client_to_redis_tls_mode(TlsMode::Secure)
            .set_client_to_sentinel_tls_mode(TlsMode::Secure)
            .set_client_to_redis_certificates(certificates.clone())
            .set_client_to_sentinel_certificates(certificates);
    }
    builder.build().unwrap()
}

#[tokio::test]
async fn redis_rs_blocking_with_sentinels() {
    for (fake, protocol) in fakes(FakeRedis::builder().sentinels(3)) {
        let mut replicas = sentinel_client(&fake, protocol, SentinelServerType::Replica);
        let refused = redis::cmd("DEL").arg("visits").exec(&mut replicas.get_connection().unwrap());
        assert_eq!(refused.unwrap_err().code(), Some("READONLY"));

        let mut client = sentinel_client(&fake, protocol, SentinelServerType::Master);
        let incr = async || {
            redis::Commands::incr(&mut client.get_connection().unwrap(), "visits", 1).unwrap()
        };
        put_through_sentinels(&fake, incr).await;
    }
}

fn patient() -> redis::AsyncConnectionConfig {
    let config = redis::AsyncConnectionConfig::new();
    config.set_connection_timeout(Some(PATIENCE)).set_response_timeout(Some(PATIENCE))
}

#[tokio::test]
async fn redis_rs_async_with_sentinels() {
    for (fake, protocol) in fakes(FakeRedis::builder().sentinels(3)) {
        let mut client = sentinel_client(&fake, protocol, SentinelServerType::Master);
        let incr = async || {
            let mut redis = client.get_async_connection_with_config(&patient()).await.unwrap();
            redis.incr("visits", 1).await.unwrap()
        };
        put_through_sentinels(&fake, incr).await;
    }
}

async fn fred(
    fake: &FakeRedis,
    protocol: ProtocolVersion,
    server: ServerConfig,
) -> fred::clients::Client {
    use fred::rustls::pki_types::CertificateDer;
    use fred::rustls::pki_types::pem::PemObject;
    use fred::rustls::{ClientConfig, RootCertStore};
    use fred::types::RespVersion::{RESP2, RESP3};

    let tls = authority(fake).map(|pem| {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&pem).unwrap()).unwrap();
        #[allow(deprecated, reason = "it is how most programs choose their provider")]
        let builder = ClientConfig::builder();
        builder.with_root_certificates(roots).with_no_client_auth().into()
    });
    let version = if protocol == ProtocolVersion::RESP3 { RESP3 } else { RESP2 };
    let config =
        Config { server, tls, version, password: Some(PASSWORD.into()), ..Config::default() };
    let client = fred::types::Builder::from_config(config)
        .set_policy(ReconnectPolicy::new_constant(0, 1))
        .with_connection_config(|config| {
            config.cluster_cache_update_delay = Duration::ZERO;
            config.max_command_attempts = 10;
        })
        .with_performance_config(|config| config.default_command_timeout = PATIENCE)
        .build()
        .unwrap();
    client.init().await.unwrap();
    client
}

fn hosts(nodes: Vec<Node<'_>>) -> Vec<(&'static str, u16)> {
    nodes.into_iter().map(|node| ("127.0.0.1", node.port())).collect()
}

#[tokio::test]
async fn fred_on_a_cluster() {
    for (fake, protocol) in fakes(FakeRedis::builder().cluster(3).replicas(1)) {
        let client = fred(&fake, protocol, ServerConfig::new_clustered(hosts(fake.nodes()))).await;
        // After `ASKING`, fred 10.1 sends the command to the old node again, on Redis too.
        put_through_a_cluster(&fake, false, async |key| client.incr(key).await.unwrap()).await;
    }
}

#[tokio::test]
async fn fred_with_sentinels() {
    for (fake, protocol) in fakes(FakeRedis::builder().sentinels(3)) {
        let server = ServerConfig::new_sentinel(hosts(fake.sentinels()), "mymaster");
        let client = fred(&fake, protocol, server).await;
        put_through_sentinels(&fake, async || client.incr("visits").await.unwrap()).await;
    }
}

#[tokio::test]
async fn each_client_on_one_server() {
    for (fake, protocol) in fakes(FakeRedis::builder()) {
        let mut client = match certificates(&fake) {
            Some(certificates) => redis::Client::build_with_tls(fake.url(), certificates).unwrap(),
            None => redis::Client::open(fake.url()).unwrap(),
        };
        let server = ServerConfig::new_centralized("127.0.0.1", fake.port());
        count_with_each(&fake, &mut client, fred(&fake, protocol, server).await).await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn each_client_on_a_unix_socket() {
    let fake = FakeRedis::builder().unix_socket().password(PASSWORD).start();
    let fred = fred(&fake, ProtocolVersion::RESP3, ServerConfig::new_unix_socket(fake.unix_path()));
    count_with_each(&fake, &mut redis::Client::open(fake.unix_url()).unwrap(), fred.await).await;
}

/// Counts up with redis-rs, blocking and not, and with fred, before an outage and after it.
async fn count_with_each(
    fake: &FakeRedis,
    client: &mut redis::Client,
    fred: fred::clients::Client,
) {
    for before in [0, 3] {
        assert_eq!(redis::Commands::incr(client, "visits", 1), Ok(before + 1));
        let redis = client.get_multiplexed_async_connection_with_config(&patient()).await;
        assert_eq!(redis.unwrap().incr("visits", 1).await, Ok(before + 2));
        assert_eq!(fred.incr("visits").await, Ok(before + 3));
        fake.go_down().end();
    }
}

#[tokio::test]
async fn redis_rs_reads_from_replicas() {
    let fake = FakeRedis::builder().cluster(3).replicas(1).start();
    Talk::to(fake.node(0)).check("SET b 1", "+OK");
    let strategy = redis::cluster_read_routing::RandomReplicaStrategy;
    let client = ClusterClient::builder(fake.urls()).read_routing_strategy(strategy);
    let client = client.connection_timeout(PATIENCE).response_timeout(PATIENCE).build().unwrap();
    assert_eq!(client.get_async_connection().await.unwrap().get("b").await, Ok(Some("1".into())));
    assert_eq!(fake.node(3).commands().last().unwrap(), "GET b");
}
