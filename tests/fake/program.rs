//! `keyloft-fake`, started as harnesses start `redis-server`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::support::client::Client;
use crate::support::emulator;
use crate::wire::eventually;

fn program(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = emulator::command(env!("CARGO_BIN_EXE_keyloft-fake"));
    command.current_dir(folder).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

fn ports_in(log: &str) -> Vec<u16> {
    let port = |line: &str| line.split_once(" port=")?.1.trim_end_matches('.').parse().ok();
    log.lines().filter_map(port).collect()
}

struct Running {
    process: Child,
    log: String,
}

impl Running {
    fn start(folder: &Path, arguments: &[&str], input: &str) -> Self {
        let mut process = program(folder, arguments).spawn().unwrap();
        process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        let mut running = Self { process, log: String::new() };
        while !running.log.contains("Ready to accept connections") {
            assert_ne!(output.read_line(&mut running.log).unwrap(), 0, "{}", running.log);
        }
        running
    }

    fn client(&self, node: usize) -> Client {
        Client::connect(ports_in(&self.log)[node]).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn shut_down(mut client: Client) {
    client.queue(&["SHUTDOWN"]);
    assert!(client.read().is_err(), "there is no reply");
}

#[test]
fn settings_come_from_files_and_input_and_flags_in_that_order() {
    let folder = tempfile::tempdir().unwrap();
    let config = "\u{feff}# It's saved on Windows.\r\n  PORT 0\r\ntimeout 1\r\nhz 50\r\nsave 900 1\r\n\
        requirepass \"two words\"\r\nbind * -::*\r\ninclude more-*.conf\r\nuser app on >pw ~* +get";
    fs::write(folder.path().join("redis.conf"), config).unwrap();
    fs::write(folder.path().join("more-1.conf"), "MaxMemory '10MB'\ntimeout 2").unwrap();
    let flags = ["redis.conf", "--save 300 10", "--maxclients", "9", "--databases", "8", "-"];
    let server = Running::start(folder.path(), &flags, "timeout 300\nmaxclients 5");
    assert!(
        server.log.contains("does not have: hz") && server.log.contains("127.0.0.1, and not *")
    );

    let mut redis = server.client(0);
    let mut refusal = |words: &[&str]| {
        redis.queue(words);
        redis.read().unwrap().to_string()
    };
    assert!(refusal(&["PING"]).contains("NOAUTH"));
    assert_eq!(refusal(&["AUTH", "two words"]), "+OK");
    assert!(refusal(&["SELECT", "8"]).contains("out of range"));
    for (name, want) in [
        ("timeout", "300"),
        ("maxclients", "9"),
        ("maxmemory", "10485760"),
        ("save", "900 1 300 10"),
    ] {
        assert_eq!(redis.call(&format!("CONFIG GET {name}")).items()[1].text(), want);
    }
    redis.call("AUTH app pw");
}

#[test]
fn what_cannot_be_honoured_is_an_error_that_names_it() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("loop.conf"), "include loop.conf").unwrap();
    fs::write(folder.path().join("bad.conf"), "\ntimeout 5 # seconds").unwrap();
    fs::write(folder.path().join("wide.conf"), b"\xff\xfep\0").unwrap();
    for (line, want) in [
        ("--appendonly yes", "--appendonly: keyloft has no append-only log"),
        ("--bind example", "--bind: \"example\" is not a loopback address"),
        ("--cluster-enabled yes", "--cluster N"),
        ("--databases 17", "--databases: it must be from 1 to 16"),
        ("--dbfilename ../dump.rdb", "--dbfilename: it must be a file's name"),
        ("--dir absent", "--dir: "),
        ("--loadmodule json.so", "--loadmodule: keyloft has no modules"),
        ("--maxmemory lots", "--maxmemory: argument must be a memory value"),
        ("--nope 1", "keyloft-fake: --nope: there is no such setting"),
        ("--as ", "--as: unknown version"),
        ("--tls-port ", "--tls-port: it must be from 0 to 65535"),
        ("--as redis-2", "--as: unknown version"),
        ("absent.conf", "absent.conf: "),
        ("bad.conf", "bad.conf:2: timeout: it takes one value, and a comment"),
        ("loop.conf", "does it include itself?"),
        ("wide.conf", "save it as UTF-8"),
    ] {
        let arguments: Vec<_> = line.split(' ').chain(["--port", "0"]).collect();
        let output = program(folder.path(), &arguments).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && complaint.contains(want), "{line}: {complaint}");
    }
}

#[test]
fn declared_users_override_requirepass_and_follow_acl_pubsub_default() {
    let folder = tempfile::tempdir().unwrap();
    let users = "user default on >right ~* +@all\n";
    fs::write(folder.path().join("users.acl"), users).unwrap();
    for source in [users, "aclfile users.acl\n"] {
        let config = format!("{source}requirepass wrong\nacl-pubsub-default allchannels\nport 0");
        let server = Running::start(folder.path(), &["-"], &config);
        let mut redis = server.client(0);
        redis.queue(&["AUTH", "wrong"]);
        assert!(redis.read().unwrap().is_error(), "{source}");
        redis.call("AUTH right");
        redis.call("PUBLISH news 1");
        assert!(redis.call("CONFIG GET requirepass").items()[1].is("wrong"));
    }
}

#[test]
fn a_file_is_loaded_under_the_limits_on_encodings_but_whatever_its_size() {
    let (folder, store) = (tempfile::tempdir().unwrap(), keyloft::Store::new());
    for field in 0..600 {
        store.hash("hash").insert(field.to_string(), 1).unwrap();
    }
    store.save(folder.path().join("dump.rdb")).unwrap();
    let flags = "--port 0 --dir . --hash-max-listpack-entries 600 --maxmemory 1";
    let server = Running::start(folder.path(), &Vec::from_iter(flags.split(' ')), "");
    assert!(server.log.contains(" * DB loaded from disk: "), "{}", server.log);
    assert!(server.client(0).call("OBJECT ENCODING hash").is("listpack"));
}

#[test]
fn a_daemon_that_cannot_start_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--daemonize", "yes", "--nope", "1", "--port", "0"];
    let output = program(folder.path(), &flags).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(complaint.contains("keyloft-fake: --nope: there is no such setting"), "{complaint}");
}

#[test]
fn a_daemon_saves_when_it_is_shut_down_and_loads_at_its_next_start() {
    let folder = tempfile::tempdir().unwrap();
    let flags = "--port 0 --dir . --daemonize yes --logfile log --pidfile pid";
    let read = |name| fs::read_to_string(folder.path().join(name));
    for visits in 1..=2 {
        let flags: Vec<_> = flags.split(' ').collect();
        assert!(program(folder.path(), &flags).output().unwrap().status.success());
        let mut redis = Client::connect(ports_in(&read("log").unwrap())[visits - 1]).unwrap();
        let (count, info, pid) = (redis.call("INCR visits"), redis.call("INFO"), read("pid"));
        redis.call(r#"EVAL "redis.log(redis.LOG_WARNING, 'two\\nlines', 2)" 0"#);
        shut_down(redis);
        assert_eq!(count.integer(), Some(visits as i64));
        assert!(info.text().contains(&format!("process_id:{}\r", pid.unwrap().trim())));
        eventually(|| read("pid").is_err());
    }
    assert!(read("log").unwrap().contains(" # two\\nlines 2\n"));
}

#[test]
#[cfg(unix)]
fn a_signal_ends_it_and_leaves_a_file_only_if_there_is_a_dir() {
    for (flags, files) in [(&["--port", "0"][..], 0), (&["--port", "0", "--dir", "."], 1)] {
        let folder = tempfile::tempdir().unwrap();
        let mut server = Running::start(folder.path(), flags, "");
        server.client(0).call("SET a 1");
        let kill = format!("kill {}", server.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(server.process.wait().unwrap().success());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), files);
    }
}

#[test]
#[cfg(unix)]
fn port_zero_beside_a_unix_socket_means_no_tcp() {
    use std::os::unix::fs::MetadataExt;

    let folder = tempfile::tempdir().unwrap();
    let flags = ["--port", "0", "--unixsocket", "r.sock", "--unixsocketperm", "640"];
    let server = Running::start(folder.path(), &flags, "");
    assert_eq!(fs::metadata(folder.path().join("r.sock")).unwrap().mode() & 0o777, 0o640);
    assert!(server.log.ends_with("connections unix\n") && ports_in(&server.log).is_empty());
    let url = format!("redis+unix://{}", folder.path().join("r.sock").display());
    let mut redis = redis::Client::open(url).unwrap().get_connection().unwrap();
    redis::cmd("INFO").exec(&mut redis).unwrap();
}

/// The one key pair at hand is a client's. So a client that trusts its issuer gets as far as the
/// certificate's purpose.
#[test]
#[cfg(feature = "tls")]
fn the_tls_port_presents_the_certificate_that_it_is_given() {
    let (folder, issuer) =
        (tempfile::tempdir().unwrap(), keyloft::FakeRedis::builder().tls().start());
    let (certificates, port) = (issuer.certificates().clone(), issuer.port());
    fs::write(folder.path().join("crt"), &certificates.client_certificate_pem).unwrap();
    fs::write(folder.path().join("key"), &certificates.client_key_pem).unwrap();
    let _keeps_the_port_from_other_tests = issuer.go_down();
    let config = format!(
        "port 0\ntls-port {port}\ntls-cert-file crt\ntls-key-file key\ntls-auth-clients no"
    );
    let server = Running::start(folder.path(), &["-"], &config);
    assert!(server.log.ends_with("connections tls\n"), "{}", server.log);

    let trusted =
        redis::TlsCertificates { root_cert: Some(certificates.ca_pem.into()), client_tls: None };
    let client =
        redis::Client::build_with_tls(format!("rediss://127.0.0.1:{port}"), trusted).unwrap();
    let error = client.get_connection().and_then(|mut redis| redis::cmd("PING").exec(&mut redis));
    assert!(format!("{error:?}").contains("server authentication"), "{error:?}");
}

#[test]
fn a_cluster_of_another_version_ends_with_its_last_node() {
    let folder = tempfile::tempdir().unwrap();
    let version = program(folder.path(), &["--as", "7.2", "-v"]).output().unwrap().stdout;
    assert!(version.starts_with(b"Redis server v=7.2."));
    let flags = ["--port", "0", "--cluster", "3", "--as", "redis-7.2", "--timeout", "77", "-"];
    let mut server = Running::start(folder.path(), &flags, "databases 16");
    for node in 0..3 {
        let mut redis = server.client(node);
        let info = redis.call("INFO").text();
        assert!(info.contains("redis_version:7.2.") && info.contains("cluster_enabled:1"));
        assert!(redis.call("CONFIG GET timeout").items()[1].is("77"));
        assert!(redis.call("CONFIG GET databases").items()[1].is("1"));
        shut_down(redis);
    }
    assert!(server.process.wait().unwrap().success());
}
