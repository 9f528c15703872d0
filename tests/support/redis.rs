//! A live Redis 8.8 of the test's own, with a wall clock that moves only when told to.

use std::io::{self, BufRead, BufReader};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, thread};

use super::START_MS;
use super::client::Client;
use super::frame::Frame;
use super::words::{Words, parse};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// More flags for the server that is to listen on a port.
type Flags<'a> = &'a dyn Fn(u16) -> Vec<String>;

/// A running `redis-server`, which stops when this is dropped.
#[derive(Debug)]
pub struct Redis {
    /// A connection for the test's own bookkeeping.
    pub control: Client,
    /// Where it listens, on 127.0.0.1.
    pub port: u16,
    process: Child,
}

impl Redis {
    /// Starts the program that `KEYLOFT_REDIS_SERVER` names, or `redis-server` from the path.
    pub fn start() -> Redis {
        let (redis, info) = Redis::start_with(frozen_clock(), &|_| Vec::new());
        let frozen = format!("server_time_usec:{START_MS}000");
        assert!(info.contains(&frozen), "redis-server must be dynamically linked, for LD_PRELOAD");
        redis
    }

    /// Like [`Redis::start`], but time passes, so that Redis can time its commands.
    pub fn start_with_real_clock() -> Redis {
        Redis::start_with(Path::new(""), &|_| Vec::new()).0
    }

    /// Returns the server and its `INFO server`. `flags` is given the port.
    pub(super) fn start_with(preload: &Path, flags: Flags<'_>) -> (Redis, String) {
        let debug = ["--enable-debug-command", "yes"].map(String::from);
        let flags = |port| [&debug[..], &flags(port)].concat();
        let mut redis = Redis::start_program(&program(), preload, &flags);
        let info = redis.control.call("INFO server").text();
        assert!(info.contains("redis_version:8.8."), "these tests need Redis 8.8:\n{info}");
        (redis, info)
    }

    /// Starts any version of Redis or Valkey, with a clock that stands still.
    pub fn start_other(program: &Path) -> Redis {
        Redis::start_program(program, frozen_clock(), &|_| Vec::new())
    }

    fn start_program(program: &Path, preload: &Path, flags: Flags<'_>) -> Redis {
        // Another program may take the port between our finding it free and Redis binding it.
        let (process, port) = (0..5)
            .find_map(|_| launch(program, preload, free_port(), flags))
            .unwrap_or_else(|| panic!("{program:?} does not start"));
        Redis { control: Client::connect(port).expect("a connection to Redis"), port, process }
    }

    /// Ends it as a crash would.
    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Kills it, and starts Redis 8.8 on its port, with the real clock and what it last saved.
    pub(super) fn restart(&mut self, flags: Flags<'_>) {
        self.kill();
        self.process = launch(&program(), Path::new(""), self.port, flags).expect("its port").0;
        self.control = Client::connect(self.port).expect("a connection to Redis");
    }

    /// How often a command such as `config|get` has run since `CONFIG RESETSTAT`, and for how long.
    pub fn time_spent_in(&mut self, command: &str) -> (usize, Duration) {
        let info = self.control.call("INFO commandstats").text();
        let line = info.lines().find_map(|line| line.strip_prefix(&format!("cmdstat_{command}:")));
        let figure = |name| {
            let found = line?.split(',').find_map(|field| field.strip_prefix(name))?;
            found.parse::<u64>().ok()
        };
        let [calls, micros] = ["calls=", "usec="].map(|name| figure(name).unwrap_or(0));
        (calls as usize, Duration::from_micros(micros))
    }

    /// Opens a connection, and returns it with its client id.
    pub fn connect(&self) -> (Client, i64) {
        let mut client = Client::connect(self.port).expect("a connection to Redis");
        let id = client.call("CLIENT ID").integer().expect("a client id");
        (client, id)
    }

    /// Returns once Redis has run all that was sent to it, and written all that follows from it.
    ///
    /// A turn of its event loop reads every socket, and then writes every reply. The first ping
    /// is read no earlier than what came before it, and each later one proves a whole turn over:
    /// one for the replies, and one for the commands that waited behind a client that woke.
    pub fn settle(&mut self) {
        for _ in 0..3 {
            self.control.call("PING");
        }
    }

    /// Times out a client if it is blocked, which a frozen clock never does, and says if it was.
    pub fn time_out(&mut self, id: i64) -> bool {
        self.control.call(&format!("CLIENT UNBLOCK {id} TIMEOUT")) == Frame::Integer(1)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
        let _ = fs::remove_file(snapshot_path(self.port));
    }
}

/// The command that sets Redis's clock to a Unix time.
pub fn set_clock(now_ms: u64) -> Words {
    parse(&format!("DEBUG SLEEP {}.{:03}", now_ms / 1000, now_ms % 1000))
}

/// Where the server on this port saves: a file of its own, which no other loads as it starts.
pub fn snapshot_path(port: u16) -> PathBuf {
    Path::new(SCRATCH).join(format!("redis-{}-{port}.rdb", process::id()))
}

/// A port of 127.0.0.1 that was free a moment ago.
pub fn free_port() -> u16 {
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
    socket.local_addr().expect("a bound socket").port()
}

fn program() -> PathBuf {
    env::var_os("KEYLOFT_REDIS_SERVER").unwrap_or_else(|| "redis-server".into()).into()
}

fn launch(program: &Path, preload: &Path, port: u16, flags: Flags<'_>) -> Option<(Child, u16)> {
    let mut process = Command::new(program)
        .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", "", "--dir", SCRATCH])
        .arg("--dbfilename")
        .arg(snapshot_path(port).file_name()?)
        .args(["--crash-log-enabled", "no"])
        .args(flags(port))
        .env("LD_PRELOAD", preload)
        .env("LC_ALL", "C")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("{program:?}: {error}; set KEYLOFT_REDIS_SERVER"));
    let mut log = BufReader::new(process.stdout.take().expect("its output is piped"));
    if !(&mut log).lines().map_while(Result::ok).any(|line| line.contains("Ready to accept")) {
        _ = process.wait();
        return None;
    }
    thread::spawn(move || io::copy(&mut log, &mut io::sink()));
    Some((process, port))
}

/// Compiles `frozen_clock.c`, once a run.
pub(super) fn frozen_clock() -> &'static Path {
    static LIBRARY: OnceLock<PathBuf> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        let library = Path::new(SCRATCH).join("frozen_clock.so");
        let draft = library.with_extension(process::id().to_string());
        fs::create_dir_all(SCRATCH).expect("a scratch directory");
        let compiled = Command::new("cc")
            .args(["-shared", "-fPIC", "-O2", &format!("-DSTART_MS={START_MS}"), "-o"])
            .arg(&draft)
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/frozen_clock.c"))
            .status();
        assert!(compiled.is_ok_and(|status| status.success()), "cc cannot build frozen_clock.c");
        fs::rename(draft, &library).expect("a scratch directory");
        library
    })
}
