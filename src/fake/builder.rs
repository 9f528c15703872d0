//! [`FakeBuilder`]: a fake's settings.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use parking_lot::Mutex;

use super::cron::Cron;
use super::log::Recorder;
use super::outage::Availability;
use super::port::Reserved;
use super::setup::{Ports, Setup, invalid};
use super::{FakeRedis, Service, Version, disk};
use crate::clock::{Clock, ManualClock};
use crate::command::acl::{Credentials, DEFAULT_USER, Declared};
use crate::command::session::Server;
use crate::command::table::{SENTINEL_TABLE, TABLE};
use crate::handle::{Builder, Store};

/// The settings for a new [`FakeRedis`]. [`FakeRedis::builder`] makes one.
#[derive(Clone)]
#[must_use = "a builder does nothing until `start` is called"]
pub struct FakeBuilder {
    /// `None` until the clock or the seed is chosen.
    settings: Option<Builder>,
    store: Option<Store>,
    pub(super) setup: Setup,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<super::TlsOptions>,
    pub(crate) declared: Declared,
    log_capacity: usize,
    pub(super) snapshot_file: Option<PathBuf>,
}

impl Default for FakeBuilder {
    fn default() -> Self {
        Self {
            settings: None,
            store: None,
            setup: Setup::default(),
            #[cfg(feature = "tls")]
            tls: None,
            declared: Declared::default(),
            log_capacity: 10_000,
            snapshot_file: None,
        }
    }
}

fn default_settings() -> Builder {
    Store::builder().clock(ManualClock::ticking()).track_idle_time(true)
}

impl FakeBuilder {
    fn with_settings(self, change: impl FnOnce(Builder) -> Builder) -> Self {
        Self { settings: Some(change(self.settings.unwrap_or_else(default_settings))), ..self }
    }

    /// Stops the clock, so that only [`FakeRedis::advance`] moves it.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().frozen().start();
    /// assert_eq!(fake.store().now(), fake.store().now());
    /// ```
    pub fn frozen(self) -> Self {
        self.clock(ManualClock::new())
    }

    /// Takes all time from `clock`. [`FakeRedis::advance`] works only with a [`ManualClock`].
    ///
    /// # Examples
    ///
    /// ```
    /// use std::time::UNIX_EPOCH;
    /// use keyloft::{FakeRedis, ManualClock};
    ///
    /// let fake = FakeRedis::builder().clock(ManualClock::starting_at(UNIX_EPOCH)).start();
    /// assert_eq!(fake.store().now(), UNIX_EPOCH);
    /// ```
    pub fn clock(self, clock: impl Clock) -> Self {
        self.with_settings(|settings| settings.clock(clock))
    }

    /// Makes iteration order and random picks repeatable, on any machine.
    ///
    /// # Examples
    ///
    /// ```
    /// let repeatable = keyloft::FakeRedis::builder().frozen().seed(7).start();
    /// ```
    pub fn seed(self, seed: u64) -> Self {
        self.with_settings(|settings| settings.seed(seed))
    }

    /// Serves this store, with its own clock and seed, in place of a new one.
    ///
    /// Clients start in the database that `store` looks at.
    ///
    /// # Examples
    ///
    /// ```
    /// let store = keyloft::Store::new();
    /// store.string("name").set("Mina")?;
    /// let fake = keyloft::FakeRedis::builder().store(store).start();
    /// assert_eq!(fake.store().len(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn store(self, store: Store) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Listens on this port of 127.0.0.1. The default, 0, takes any that is free. Further nodes
    /// count upwards from it, unless [`ports`](FakeBuilder::ports) lists them.
    ///
    /// # Examples
    ///
    /// ```
    /// let first = keyloft::FakeRedis::start();
    /// assert!(keyloft::FakeRedis::builder().port(first.port()).try_start().is_err());
    /// ```
    pub fn port(mut self, port: u16) -> Self {
        self.setup.ports = Ports::From(port);
        self
    }

    /// Makes clients log in with this password, as the user `default`.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().password("secret").start();
    /// assert!(fake.url().starts_with("redis://:secret@127.0.0.1:"));
    /// ```
    #[doc(alias = "requirepass", alias = "AUTH")]
    pub fn password(self, password: impl Into<String>) -> Self {
        self.login(DEFAULT_USER, password)
    }

    /// Makes clients log in as this user, with this password, and disables `default`.
    ///
    /// The user may do everything, unless [`user`](FakeBuilder::user) or an
    /// [`acl_file`](FakeBuilder::acl_file) gives its rules.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().login("app", "p@ss").start();
    /// assert!(fake.url().starts_with("redis://app:p%40ss@127.0.0.1:"));
    /// ```
    pub fn login(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        self.declared.login = Some(Credentials { user: user.into(), password: password.into() });
        self
    }

    /// Adds a user with these rules and no others, as a line `user` of Redis's config file does.
    ///
    /// The rules are those of `ACL SETUSER`. A wrong one makes the start fail.
    ///
    /// # Examples
    ///
    /// ```
    /// use redis::Commands;
    ///
    /// let fake = keyloft::FakeRedis::builder()
    ///     .user("app", ["on", ">secret", "~app:*", "+@all"])
    ///     .login("app", "secret")
    ///     .start();
    /// let mut redis = redis::Client::open(fake.url())?.get_connection()?;
    /// assert_eq!(redis.incr("app:visits", 1), Ok(1));
    /// assert_eq!(redis.del::<_, ()>("billing:7").unwrap_err().code(), Some("NOPERM"));
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    #[doc(alias = "ACL")]
    pub fn user(
        mut self,
        name: impl AsRef<[u8]>,
        rules: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Self {
        let rules = rules.into_iter().map(|rule| rule.as_ref().into()).collect();
        self.declared.users.push((name.as_ref().into(), rules));
        self
    }

    /// Takes the users from a file in Redis's format, which `ACL LOAD` reads again and `ACL SAVE`
    /// replaces. It cannot go with [`user`](FakeBuilder::user).
    ///
    /// # Examples
    ///
    /// ```no_run
    /// let fake = keyloft::FakeRedis::builder().acl_file("deploy/users.acl").start();
    /// ```
    #[doc(alias = "aclfile")]
    pub fn acl_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.declared.file = Some(path.into());
        self
    }

    /// Acts as this release of Redis or Valkey, in place of Redis 8.8: reports that version, and
    /// refuses the commands and options that it lacks.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::fake::{FakeRedis, Version};
    ///
    /// let fake = FakeRedis::builder().version(Version::Redis7_2).start();
    /// let mut redis = redis::Client::open(fake.url())?.get_connection()?;
    /// assert!(redis::cmd("INFO").query::<String>(&mut redis)?.contains("redis_version:7.2."));
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    pub fn version(mut self, version: Version) -> Self {
        self.declared.version = version;
        self
    }

    /// Keeps the latest `commands` for [`FakeRedis::commands`], in place of 10,000. Whatever the
    /// number, the log holds at most 16 MiB of requests.
    ///
    /// # Examples
    ///
    /// ```
    /// let forgetful = keyloft::FakeRedis::builder().log_capacity(0).start();
    /// ```
    pub fn log_capacity(self, commands: usize) -> Self {
        Self { log_capacity: commands, ..self }
    }

    /// Starts the fake. It accepts connections by the time that this returns.
    ///
    /// # Panics
    ///
    /// Where [`try_start`](FakeBuilder::try_start) would fail.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(keyloft::FakeRedis::builder().start().store().is_empty());
    /// ```
    #[must_use = "the fake stops when it is dropped"]
    #[track_caller]
    pub fn start(self) -> FakeRedis {
        match self.try_start() {
            Ok(fake) => fake,
            Err(error) => panic!("keyloft: cannot start a fake Redis: {error}"),
        }
    }

    /// Like [`start`](FakeBuilder::start), but returns a failure.
    ///
    /// # Errors
    ///
    /// The system's, if the port is taken or no socket or thread is to be had. A
    /// [snapshot file](FakeBuilder::snapshot_file)'s, if it cannot be loaded, or has a database
    /// that a cluster lacks.
    /// [`InvalidInput`](io::ErrorKind::InvalidInput) for settings that cannot go together, such as
    /// a store and a clock, or if a user's rules are wrong. An error that names the ACL file, if
    /// that cannot be read.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::builder().try_start()?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn try_start(self) -> io::Result<FakeRedis> {
        let has_file = self.snapshot_file.is_some();
        let fake = self.assemble()?;
        if has_file {
            fake.load_at_start()?;
        }
        fake.listen()?;
        Ok(fake)
    }

    /// Makes a fake that has taken its ports, but has loaded no file and does not yet listen.
    pub(crate) fn assemble(self) -> io::Result<FakeRedis> {
        let (setup, shape) = (&self.setup, self.setup.shape()?);
        let store = match (self.store, self.settings) {
            (Some(store), None) => store,
            (None, settings) => settings.unwrap_or_else(default_settings).build(),
            (Some(_), Some(_)) => {
                let why = "a given store has its own clock and seed; set them on its builder";
                return Err(invalid(why));
            }
        };
        if shape.is_cluster && store.db != 0 {
            return Err(invalid("a cluster has only database 0"));
        }
        #[cfg(feature = "tls")]
        let (tls, certificates) =
            self.tls.as_ref().map(|tls| tls.build(setup.ip())).transpose()?.unzip();
        let (mut endpoints, socket_folder) = setup.endpoints(shape)?;
        let reserved: Vec<_> =
            endpoints.iter_mut().map(Reserved::new).collect::<io::Result<_>>()?;
        let endpoints: Vec<_> = endpoints.into_iter().map(Arc::new).collect();
        let topology = setup.topology(shape, &endpoints);

        disk::attach(&store, self.snapshot_file.as_deref())?;

        let (faults, log) =
            (Arc::default(), Arc::new(Mutex::new(Recorder::new(self.log_capacity))));
        let of_sentinels = Declared {
            version: self.declared.version,
            login: (setup.sentinel_password.clone())
                .map(|password| Credentials { user: DEFAULT_USER.into(), password }),
            is_sentinel: true,
            ..Declared::default()
        };
        let service = |(node, endpoints)| {
            let server = match &topology {
                Some(topology) => topology.start_server(&store, node),
                None => Server::of(&store),
            };
            let (declared, table) = match shape.sentinels().contains(&node) {
                true => (&of_sentinels, &*SENTINEL_TABLE),
                false => (&self.declared, &*TABLE),
            };
            let acl = Arc::new(declared.build()?);
            server.adopt(&acl);
            disk::share(&store, &server);
            let fixed = &server.served.settings.fixed;
            fixed.lock().insert("bind", setup.ip().to_string().into());
            #[cfg(feature = "tls")]
            fixed
                .lock()
                .extend(self.tls.iter().map(|it| ("tls-auth-clients", it.auth_clients().into())));
            Ok(Arc::new(Service {
                _cron: Cron::start(&store, &server),
                store: store.clone(),
                node,
                server,
                table,
                endpoints,
                #[cfg(feature = "tls")]
                tls: tls.clone(),
                acl,
                login: declared.login.clone(),
                faults: Arc::clone(&faults),
                log: Arc::clone(&log),
            }))
        };
        let services =
            endpoints.into_iter().enumerate().map(service).collect::<io::Result<Vec<_>>>()?;
        Server::of(&store).adopt(&services[0].acl);
        let down = |ports| Availability::Down { reserved: Some(ports), outages: 0 };
        Ok(FakeRedis {
            availability: Mutex::new(reserved.into_iter().map(down).collect()),
            services,
            topology,
            #[cfg(feature = "tls")]
            certificates,
            _socket_folder: socket_folder,
        })
    }
}

impl fmt::Debug for FakeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeBuilder").field("ports", &self.setup.ports).finish_non_exhaustive()
    }
}
