//! Refusing a command to a client's user, and what a change to the users does to clients.

use std::sync::Arc;

use super::context::{Context, Table};
use super::server::Server;
use super::shared::SharedSession;
use super::state::Session;
use crate::command::acl::{Acl, Denial, Event, Place, User, Users};
use crate::command::protocol::{Command, Outcome};
use crate::keyspace::Topic;
use crate::reply::Reply;

impl Session {
    /// Checks that its user may run the command.
    #[inline]
    pub(crate) fn check(&self, command: &Command, argv: &[&[u8]]) -> Result<(), Denial> {
        self.shared.login.limiting_user().map_or(Ok(()), |user| user.check(command, argv))
    }

    /// Adds a refusal to `ACL LOG`.
    #[cold]
    pub(crate) fn log_denial(&self, server: &Server, table: &Table, denial: Denial, at_ms: i64) {
        let place = match self {
            Self { in_script: true, .. } => Place::Script,
            Self { in_exec: false, transaction: None, .. } => Place::TopLevel,
            _ => Place::Transaction,
        };
        let client = server.describe(&self.shared, &table.commands, at_ms).trim_end().into();
        self.shared.login.acl.log.lock().add(Event { denial, place, client, at_ms });
    }
}

impl Context<'_> {
    pub(crate) fn acl(&self) -> &Acl {
        &self.session.shared.login.acl
    }

    /// Checks a command of a transaction or a script, or one that has waited. If the user may not
    /// run it, logs that and returns the error that `word` makes.
    #[inline]
    pub(crate) fn authorize<E>(
        &self,
        command: &Command,
        argv: &[&[u8]],
        word: fn(&Denial) -> E,
    ) -> Result<(), E> {
        self.session.check(command, argv).map_err(|denial| {
            let error = word(&denial);
            self.session.log_denial(self.server, self.table, denial, self.now_ms());
            error
        })
    }

    /// Changes the users, for their clients too. One is disconnected if its user is gone, or may no
    /// longer have one of its subscriptions. The command needs the flag `+maybe_all`.
    pub(crate) fn change_users<R>(
        &self,
        change: impl FnOnce(&mut Users) -> Outcome<R>,
    ) -> Outcome<R> {
        let mut users = self.acl().users.lock();
        let result = change(&mut users)?;
        let ousted = self.update_clients(&users);
        drop(users);
        self.disconnect(&ousted).map(|()| result)
    }

    /// Sets `requirepass`, which disconnects nobody.
    pub(crate) fn require_password(&self, password: &[u8]) {
        let mut users = self.acl().users.lock();
        // Redis: setting it to what it is leaves the default user's passwords alone.
        if *users.required_password() != password {
            users.require_password(password);
            self.update_clients(&users);
        }
    }

    /// Gives each client its user's present rules. Returns those that may not stay.
    fn update_clients(&self, users: &Users) -> Vec<Arc<SharedSession>> {
        self.server.live_clients_where(&|client| {
            Arc::ptr_eq(&client.login.acl, &self.session.shared.login.acl)
                && !client.login.follow(users, |user| keeps_subscriptions(client, user))
        })
    }

    /// Ends these connections, and their blocked commands. The command needs the flag `+maybe_all`.
    pub(crate) fn disconnect(&self, clients: &[Arc<SharedSession>]) -> Outcome<()> {
        if clients.is_empty() {
            return Ok(());
        }
        self.with_every_shard(|scope| {
            for client in clients {
                client.close();
                client.unblock(scope, Some(&Reply::closed()))?;
            }
            Ok(())
        })
    }
}

fn keeps_subscriptions(client: &SharedSession, user: &User) -> bool {
    let membership = client.membership.lock();
    [Topic::Channel, Topic::Pattern, Topic::ShardChannel].into_iter().all(|topic| {
        membership.names(topic).iter().all(|name| user.may_stay_subscribed(topic, name))
    })
}
