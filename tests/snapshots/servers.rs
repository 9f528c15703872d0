//! Servers of the tests' own, each on a free loopback port and in a folder of its own.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use redis::Connection;
use tempfile::TempDir;

use crate::call;
use crate::census::ask;
use crate::data::Level;

/// A running server, which stops when this is dropped.
pub struct Server {
    pub connection: Connection,
    port: u16,
    cluster_port: u16,
    _process: Process,
    folder: TempDir,
}

/// A child that is killed when this is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn program(level: Level) -> PathBuf {
    let variable = match level {
        Level::Redis62 => "KEYLOFT_REDIS62_SERVER",
        Level::Redis70 => "KEYLOFT_REDIS70_SERVER",
        Level::Valkey9 => "KEYLOFT_VALKEY_SERVER",
        Level::Redis88 => "KEYLOFT_REDIS_SERVER",
    };
    env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} must name a server's program"))
        .into()
}

fn wait_until<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "still waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

impl Server {
    /// Starts a server, which loads `file` if there is one.
    pub fn start(level: Level, file: Option<&[u8]>) -> Self {
        Self::launch(level, file, false)
    }

    fn launch(level: Level, file: Option<&[u8]>, in_cluster: bool) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        file.inspect(|file| fs::write(folder.path().join("dump.rdb"), file).unwrap());
        // Another program may take a port between our finding it free and the server binding it.
        let mut log = String::new();
        for _ in 0..3 {
            let listeners = [(); 2].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
            let [port, cluster_port] =
                listeners.map(|listener| listener.local_addr().unwrap().port());
            let mut options = format!("--bind 127.0.0.1 --port {port} --sanitize-dump-payload yes");
            if in_cluster {
                options += &format!(" --cluster-enabled yes --cluster-port {cluster_port}");
            }
            let log_path = folder.path().join(format!("{port}.log"));
            let mut command = Command::new(program(level));
            command.args(options.split(' ')).args(["--save", ""]).current_dir(&folder);
            command.stdout(fs::File::create(&log_path).unwrap()).stderr(Stdio::null());
            let mut process = Process(command.spawn().expect("the server's program runs"));
            let is_ready = wait_until("the server starts", || {
                log = String::from_utf8_lossy(&fs::read(&log_path).unwrap()).into();
                let has_ended = process.0.try_wait().unwrap().map(|_| false);
                has_ended.or(log.contains("Ready to accept").then_some(true))
            });
            if is_ready {
                let connection = redis::Client::open(url(port)).unwrap().get_connection().unwrap();
                return Self { connection, port, cluster_port, _process: process, folder };
            }
        }
        panic!("{level:?} does not start:\n{log}");
    }

    /// Starts three nodes of Redis 8.8, which share the slots.
    pub fn cluster() -> [Self; 3] {
        let mut nodes = [(); 3].map(|()| Self::launch(Level::Redis88, None, true));
        let meet = format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[0].port, nodes[0].cluster_port);
        for (node, slots) in nodes.iter_mut().zip(["0 5460", "5461 10922", "10923 16383"]) {
            call(&mut node.connection, &format!("CLUSTER ADDSLOTSRANGE {slots}"));
            call(&mut node.connection, &meet);
        }
        for node in &mut nodes {
            wait_until("the cluster forms", || {
                let info: String = ask(&mut node.connection, "CLUSTER", b"INFO", "");
                info.contains("cluster_state:ok").then_some(())
            });
        }
        nodes
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    /// Has the server write its file, and returns that.
    pub fn save(&mut self) -> Vec<u8> {
        call(&mut self.connection, "SAVE");
        fs::read(self.folder.path().join("dump.rdb")).unwrap()
    }
}

fn url(port: u16) -> String {
    format!("redis://127.0.0.1:{port}")
}
