//! Going down, and coming back on the same port.

use std::{io, mem, thread};

use socket2::Socket;

use super::FakeRedis;
use super::listener::{self, Listener};

pub(super) enum Availability {
    Up(Listener),
    Down {
        /// Keeps the port from the other tests, where the system can and still refuse callers.
        reserved: Option<Socket>,
        outages: usize,
    },
}

/// A time in which a [`FakeRedis`] is down. Dropping this ends it, with the data intact.
///
/// Where outages overlap, the fake comes back when the last one ends. As after a real restart,
/// the scripts that clients had loaded are then forgotten.
///
/// # Panics
///
/// Ending it panics if the port cannot be opened again. On Linux the port stays reserved meanwhile.
#[derive(Debug)]
#[must_use = "the fake comes back when this is dropped; bind it to a name"]
pub struct Outage<'a>(pub(super) &'a FakeRedis);

impl FakeRedis {
    /// Closes every connection and refuses new ones, until the [`Outage`] ends.
    ///
    /// # Examples
    ///
    /// ```
    /// let fake = keyloft::FakeRedis::start();
    /// let client = redis::Client::open(fake.url())?;
    ///
    /// let outage = fake.go_down();
    /// assert!(client.get_connection().is_err());
    /// outage.end();
    /// assert!(client.get_connection().is_ok());
    /// # Ok::<(), redis::RedisError>(())
    /// ```
    pub fn go_down(&self) -> Outage<'_> {
        let mut availability = self.availability.lock();
        if let Availability::Down { outages, .. } = &mut *availability {
            *outages += 1;
        } else {
            // Elsewhere, a caller to a port that is bound but not listening waits in vain.
            let reserve =
                || listener::reserve(self.address).ok().filter(|_| cfg!(target_os = "linux"));
            drop(mem::replace(
                &mut *availability,
                Availability::Down { reserved: None, outages: 1 },
            ));
            *availability = Availability::Down { reserved: reserve(), outages: 1 };
        }
        Outage(self)
    }

    fn end_outage(&self) -> io::Result<()> {
        let mut availability = self.availability.lock();
        let Availability::Down { reserved, outages } = &mut *availability else { return Ok(()) };
        *outages -= 1;
        if *outages == 0 {
            self.store().connect().execute(["SCRIPT", "FLUSH"]);
            let socket = reserved.take().map_or_else(|| listener::reserve(self.address), Ok)?;
            *availability = Availability::Up(Listener::start(socket, &self.service)?.0);
        }
        Ok(())
    }
}

impl Outage<'_> {
    /// Comes back with the data, as a server with persistence would.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// fake.store().string("name").set("Mina")?;
    /// fake.go_down().end();
    /// assert_eq!(fake.store().len(), 1);
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn end(self) {}

    /// Comes back with no keys and no functions.
    ///
    /// # Examples
    ///
    /// ```
    /// # let fake = keyloft::FakeRedis::start();
    /// fake.store().string("name").set("Mina")?;
    /// fake.go_down().end_without_data();
    /// assert!(fake.store().is_empty());
    /// # Ok::<(), keyloft::Error>(())
    /// ```
    pub fn end_without_data(self) {
        let mut redis = self.0.store().connect();
        redis.execute(["FLUSHALL"]);
        redis.execute(["FUNCTION", "FLUSH"]);
    }
}

impl Drop for Outage<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.0.end_outage()
            && !thread::panicking()
        {
            panic!("keyloft: the fake Redis cannot come back on {}: {error}", self.0.address);
        }
    }
}
