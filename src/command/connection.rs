//! [`Connection`]: one client of a store, with no socket.

use std::sync::Arc;
use std::{fmt, future};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Reply;
use super::dispatch::{Client, Step};
use crate::handle::Store;

/// One client of a [`Store`], which takes Redis's commands and gives Redis's replies.
///
/// It has a client's state: its database, its protocol, its transaction. Clones share that state,
/// as those of a multiplexed connection do. For another client, call [`Store::connect`] again.
///
/// # Examples
///
/// ```
/// let store = keyloft::Store::new();
/// store.connect().execute(["SET", "name", "Mina"]);
/// assert_eq!(store.string("name").get()?.unwrap(), "Mina");
/// # Ok::<(), keyloft::Error>(())
/// ```
#[derive(Clone)]
pub struct Connection {
    client: Arc<Mutex<Client>>,
}

impl Store {
    /// Makes a client that speaks Redis's commands, starting in this database and in RESP2.
    ///
    /// # Examples
    ///
    /// ```
    /// let mut redis = keyloft::Store::new().connect();
    /// assert_eq!(redis.execute(["INCR", "visits"]), keyloft::Reply::Integer(1));
    /// ```
    #[must_use]
    pub fn connect(&self) -> Connection {
        Connection { client: Arc::new(Mutex::new(Client::new(self))) }
    }
}

impl Connection {
    /// Runs one command, given as its name and arguments. A blocking command blocks this thread.
    ///
    /// # Examples
    ///
    /// ```
    /// use keyloft::{Reply, Store};
    ///
    /// let mut redis = Store::new().connect();
    /// redis.execute(["SET", "name", "Mina"]);
    /// assert_eq!(redis.execute(["GET", "name"]), Reply::Bulk("Mina".into()));
    /// assert!(redis.execute(["INCR", "name"]).is_error());
    /// ```
    #[inline]
    pub fn execute(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Reply {
        match self.start(command) {
            Step::Done(reply) => reply,
            Step::Blocked(blocked) => blocked.block(),
        }
    }

    /// Like [`execute`](Connection::execute), but a blocking command waits without blocking the
    /// thread. It works on any runtime.
    ///
    /// Dropping the future cancels a command that is waiting, and loses no element.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// let mut redis = keyloft::Store::new().connect();
    /// assert_eq!(redis.execute_async(["INCR", "visits"]).await, keyloft::Reply::Integer(1));
    /// # }
    /// ```
    pub async fn execute_async(&mut self, command: impl IntoIterator<Item: AsRef<[u8]>>) -> Reply {
        match self.start(command) {
            Step::Done(reply) => reply,
            Step::Blocked(mut blocked) => future::poll_fn(|cx| blocked.poll(cx)).await,
        }
    }

    #[inline]
    fn start<A: AsRef<[u8]>>(&self, command: impl IntoIterator<Item = A>) -> Step {
        let arguments: SmallVec<[A; 8]> = command.into_iter().collect();
        let argv: SmallVec<[&[u8]; 8]> = arguments.iter().map(A::as_ref).collect();
        self.client.lock().run(&argv)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
