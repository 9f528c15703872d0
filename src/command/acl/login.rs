//! [`Login`]: whom one client acts as.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::selector::Selector;
use super::user::{DEFAULT_USER, User};
use super::users::{Acl, Users};
use crate::command::protocol::Version;
use crate::value::Value;

pub(crate) struct Login {
    pub(crate) acl: Arc<Acl>,
    /// It starts with every right, as no user.
    is_trusted: bool,
    /// It changes only under the lock of the users.
    state: Mutex<State>,
    /// Whether anything may be refused that Redis 8.8's default user can do.
    is_limited: AtomicBool,
}

#[derive(Default)]
struct State {
    /// `None` for every right.
    user: Option<Arc<User>>,
    is_authenticated: bool,
}

impl Login {
    /// Call [`Login::reset`] once changes to the users can reach it.
    pub(crate) fn new(acl: Arc<Acl>, is_in_process: bool) -> Self {
        let is_trusted = is_in_process && acl.trusts_own_process;
        Self { acl, is_trusted, state: Mutex::default(), is_limited: true.into() }
    }

    /// Makes it what a new client is.
    pub(crate) fn reset(&self) {
        let users = self.acl.users.lock();
        let user = (!self.is_trusted).then(|| Arc::clone(users.default_user()));
        self.set(State { user, is_authenticated: self.is_trusted || users.are_open() });
    }

    /// Returns whether the name and the password are right. If not, nothing changes.
    pub(crate) fn authenticate(&self, name: &[u8], password: &[u8]) -> bool {
        let users = self.acl.users.lock();
        let user = users.get(name).filter(|user| user.accepts(password));
        user.inspect(|&user| {
            self.set(State { user: Some(Arc::clone(user)), is_authenticated: true })
        })
        .is_some()
    }

    /// Takes on the rules that its user now has, or no rights if that is gone. Returns whether the
    /// client may stay, which for new rules `may_stay` decides.
    pub(crate) fn follow(&self, users: &Users, may_stay: impl FnOnce(&User) -> bool) -> bool {
        let Some(old) = self.state.lock().user.clone() else { return true };
        let (user, stays) = match users.get(&old.name) {
            Some(new) if Arc::ptr_eq(new, &old) => return true,
            Some(new) => (Arc::clone(new), may_stay(new)),
            None => (User::new(&old.name, Selector::NOTHING).into(), false),
        };
        self.set(State { user: Some(user), is_authenticated: self.is_authenticated() });
        stays
    }

    fn set(&self, new: State) {
        let is_free = new.is_authenticated
            && self.acl.version == Version::default()
            && new.user.as_ref().is_none_or(|user| user.may_do_everything());
        *self.state.lock() = new;
        self.is_limited.store(!is_free, Relaxed);
    }

    /// Whether its commands must be checked against its user and the server's version.
    #[inline]
    pub(crate) fn is_limited(&self) -> bool {
        self.is_limited.load(Relaxed)
    }

    /// The user to check its commands against, unless it is sure to allow them all.
    #[inline]
    pub(crate) fn limiting_user(&self) -> Option<Arc<User>> {
        if self.is_limited() { self.state.lock().user.clone() } else { None }
    }

    pub(crate) fn name(&self) -> Value {
        self.state.lock().user.as_ref().map_or(DEFAULT_USER.into(), |user| user.name.clone())
    }

    pub(crate) fn is_authenticated(&self) -> bool {
        self.state.lock().is_authenticated
    }

    /// Whether it must log in before anything else.
    #[inline]
    pub(crate) fn needs_auth(&self) -> bool {
        self.is_limited() && !self.is_authenticated() && !self.acl.users.lock().are_open()
    }
}
