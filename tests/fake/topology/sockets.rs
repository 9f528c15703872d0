//! Fixed ports, Unix sockets and TLS.

use std::io::ErrorKind;

use keyloft::FakeRedis;

fn ports_of(fake: &FakeRedis) -> [u16; 3] {
    [0, 1, 2].map(|index| fake.node(index).port())
}

#[test]
fn nodes_listen_where_they_are_told() {
    // Another test may take a port between its being freed and taken again.
    let restart = || {
        let ports = ports_of(&FakeRedis::builder().sentinels(1).start());
        Some((FakeRedis::builder().sentinels(1).ports(ports).try_start().ok()?, ports))
    };
    let (fake, ports) = (0..20).find_map(|_| restart()).unwrap();
    assert_eq!(ports_of(&fake), ports);

    let error = FakeRedis::builder().cluster(2).ports([0, ports[1]]).try_start().unwrap_err();
    assert!(
        error.kind() == ErrorKind::AddrInUse && error.to_string().contains(&ports[1].to_string())
    );

    let in_a_row = || {
        FakeRedis::builder().cluster(3).port(crate::support::redis::free_port()).try_start().ok()
    };
    let [first, second, third] = ports_of(&(0..20).find_map(|_| in_a_row()).unwrap());
    assert_eq!([first + 1, first + 2], [second, third]);
}

#[cfg(unix)]
mod unix {
    use std::fs;
    use std::os::unix::net::UnixListener;

    use keyloft::FakeRedis;
    use redis::Commands;

    #[test]
    fn the_socket_is_there_only_while_the_fake_is_up() {
        let fake = FakeRedis::builder().unix_socket().login("app", "p@ss&word").start();
        let (path, mut client) =
            (fake.unix_path().to_owned(), redis::Client::open(fake.unix_url()).unwrap());
        let line: String = redis::cmd("CLIENT").arg("INFO").query(&mut client).unwrap();
        assert!(line.contains(&format!(" addr={}:0 ", path.display())) && line.contains("flags=U"));

        let outage = fake.go_down();
        assert!(!path.exists() && client.get_connection().is_err());
        outage.end();
        assert_eq!(client.incr("visits", 1), Ok(1));
        drop(fake);
        assert!(!path.parent().unwrap().exists());
    }

    #[test]
    fn a_monitor_names_the_socket_on_one_line() {
        let folder = tempfile::tempdir().unwrap();
        let fake = FakeRedis::builder().unix_socket_at(folder.path().join("a\r\nb")).start();
        let mut redis = redis::Client::open(fake.unix_url()).unwrap().get_connection().unwrap();
        let mut monitor = crate::topology::talk::Talk::to(fake.node(0));
        monitor.check("MONITOR", "+OK");
        assert_eq!(redis.exists("a"), Ok(false));
        let line = monitor.next();
        assert!(line.contains(&format!(" [0 unix:{}/a??b] ", folder.path().display())), "{line}");
    }

    #[test]
    fn only_a_dead_socket_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("my redis.sock");
        let builder = FakeRedis::builder().unix_socket_at(&path);

        fs::write(&path, "precious").unwrap();
        assert!(builder.clone().try_start().unwrap_err().to_string().contains("my redis.sock"));
        assert_eq!(fs::read(&path).unwrap(), b"precious");

        fs::remove_file(&path).unwrap();
        drop(UnixListener::bind(&path).unwrap());
        // A process that another test is starting may hold the socket open for a moment.
        let mut fake = None;
        crate::wire::eventually(|| {
            fake = builder.clone().replicas(1).try_start().ok();
            fake.is_some()
        });
        let fake = fake.unwrap();
        assert!(builder.try_start().is_err());
        for node in fake.nodes() {
            assert_eq!(redis::Client::open(node.unix_url()).unwrap().exists("a"), Ok(false));
        }
    }
}

#[cfg(feature = "tls")]
mod tls {
    use keyloft::FakeRedis;
    use keyloft::fake::{Certificates, TlsOptions};
    use redis::{Client, ClientTlsConfig, Commands, RedisResult, TlsCertificates};

    use crate::topology::talk::Talk;
    use crate::wire::await_blocked;

    fn connect(
        fake: &FakeRedis,
        trusted: &Certificates,
        own: Option<&Certificates>,
    ) -> RedisResult<redis::Connection> {
        let client_tls = own.map(|own| ClientTlsConfig {
            client_cert: own.client_certificate_pem.clone().into(),
            client_key: own.client_key_pem.clone().into(),
        });
        let certificates =
            TlsCertificates { root_cert: Some(trusted.ca_pem.clone().into()), client_tls };
        let mut redis =
            Client::build_with_tls(fake.node(0).tls_url(), certificates)?.get_connection()?;
        redis.ping::<()>().map(|()| redis)
    }

    #[test]
    fn only_a_client_that_speaks_tls_and_trusts_the_fake_gets_through() {
        let [fake, other] = [(); 2].map(|()| FakeRedis::builder().tls().start());
        assert!(connect(&fake, other.certificates(), None).is_err());
        Talk::to(fake.node(0)).check("SET a 1", "closed");
        fake.go_down().end();
        assert_eq!(connect(&fake, fake.certificates(), None).unwrap().exists("a"), Ok(false));
    }

    #[test]
    fn a_clients_certificate_is_checked_as_the_options_say() {
        let (other, options) = (FakeRedis::builder().tls().start(), TlsOptions::default);
        let theirs = other.certificates();
        // Whether a client gets in with no certificate, with the fake's, and with another's.
        let cases = [
            (options(), [true, true, true]),
            (options().request_client_certificate(), [true, true, false]),
            (options().require_client_certificate(), [false, true, false]),
            (
                options().require_client_certificate().client_authorities(&*theirs.ca_pem),
                [false, false, true],
            ),
        ];
        for (options, want) in cases {
            let fake = FakeRedis::builder().tls_with(options.clone()).start();
            let ours = fake.certificates();
            let got = [None, Some(ours), Some(theirs)].map(|own| connect(&fake, ours, own).is_ok());
            assert_eq!(got, want, "{options:?}");
        }
    }

    #[test]
    fn a_certificate_that_only_other_libraries_can_read_is_presented() {
        let (pem, options) = (include_str!("version_1.pem"), TlsOptions::default());
        let fake = FakeRedis::builder().tls_with(options.identity(pem, pem)).start();
        let error = connect(&fake, fake.certificates(), None).err().unwrap();
        assert!(error.to_string().contains("UnsupportedCertVersion"), "{error}");
    }

    #[test]
    fn a_bad_certificate_or_key_fails_the_start() {
        let fakes = [(); 2].map(|()| FakeRedis::builder().tls().start());
        let [one, other] = fakes.each_ref().map(FakeRedis::certificates);
        let start = |chain: &str, key: &str| {
            FakeRedis::builder().tls_with(TlsOptions::default().identity(chain, key)).try_start()
        };
        let (chain, key) = (&one.client_certificate_pem, &one.client_key_pem);
        assert!(start(chain, key).is_ok());
        for (chain, key) in [(&**chain, &*other.client_key_pem), (chain, "junk"), ("junk", key)] {
            assert!(start(chain, key).unwrap_err().to_string().starts_with("bad TLS"));
        }
    }

    #[test]
    fn large_requests_and_replies_arrive_whole() {
        let fake = FakeRedis::builder().tls().start();
        let mut redis = connect(&fake, fake.certificates(), None).unwrap();
        let value: Vec<u8> = (0..3_000_000_u32).map(|at| (at % 251) as u8).collect();
        let () = redis.set("large", &value).unwrap();
        let replies: (Vec<u8>, Vec<u8>, Vec<u8>, String) = redis::pipe()
            .get("large")
            .get("large")
            .get("large")
            .cmd("QUIT")
            .query(&mut redis)
            .unwrap();
        assert!(replies == (value.clone(), value.clone(), value, "OK".into()));
    }

    #[test]
    fn a_blocked_client_that_leaves_takes_nothing() {
        let fake = FakeRedis::builder().tls().start();
        let mut redis = connect(&fake, fake.certificates(), None).unwrap();
        redis.send_packed_command(b"BLPOP jobs 0\r\n").unwrap();
        await_blocked(fake.store(), 1);
        drop(redis);
        await_blocked(fake.store(), 0);
        assert_eq!(fake.store().list("jobs").push_back("resize"), Ok(1));
    }

    #[test]
    fn with_two_ports_a_client_is_redirected_to_its_own_kind() {
        let fake =
            FakeRedis::builder().cluster(3).tls_with(TlsOptions::default().second_port(0)).start();
        Talk::to(fake.node(0)).finds("GET a", &fake.node(2).address().to_string());
        let error =
            connect(&fake, fake.certificates(), None).unwrap().exists::<_, bool>("a").unwrap_err();
        assert_eq!(
            format!("rediss://{}", error.redirect_node().unwrap().0),
            fake.node(2).tls_url()
        );
    }
}
