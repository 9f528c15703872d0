//! Changing a topology, and what its clients then meet. Every call needs every shard held.

use std::sync::Arc;

use super::group::Topology;
use super::layout::Layout;
use super::slot::key_slot;
use crate::command::session::{Server, SharedSession};
use crate::error::Result;
use crate::keyspace::{Event, Free, KeyId, Scope, Sources, Topic, Tracker};
use crate::reply::Reply;

const UNBLOCKED: &str =
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)";

impl Topology {
    /// Puts an edited copy of the layout in force.
    pub(crate) fn replace(&self, scope: &Scope<'_>, mut new: Layout) -> Result<()> {
        new.settle();
        let (old, new) = (self.layout(), Arc::new(new));
        if old.holders != new.holders || old.migrations.len() > new.migrations.len() {
            let shard = |layout: &Layout, key: &[u8]| layout.nodes[layout.holder(key)].shard;
            let leaving = scope.names_where(0, &|key| shard(&old, key) != shard(&new, key))?;
            leaving.iter().try_for_each(|key| announce_departure(scope, key))?;
        }
        *self.layout.lock() = Arc::clone(&new);
        // Redis: sentinels end a failover by dropping the clients of every node.
        let drops_clients = new.shape.sentinels > 0 && old.leader != new.leader;
        for node in new.shape.data_nodes() {
            let Some(server) = self.server(node) else { continue };
            let is_demoted = old.is_primary(node) && !new.is_primary(node);
            for client in server.live_clients() {
                if is_demoted && client.is_blocked() && !server.pause.holds(client.id) {
                    client.send(Reply::Error(UNBLOCKED.into()));
                    disconnect(scope, &client)?;
                } else if drops_clients {
                    disconnect(scope, &client)?;
                } else {
                    self.review_waits(scope, &new, node, &client)?;
                    review_subscriptions(&server, &new, node, &client);
                }
            }
        }
        self.announce(scope, &old, &new);
        Ok(())
    }

    /// Redirects the commands that wait for another node's keys, and lets `WAIT` count again.
    fn review_waits(
        &self,
        scope: &Scope<'_>,
        layout: &Layout,
        node: usize,
        client: &SharedSession,
    ) -> Result<()> {
        for wait in client.waits.lock().values() {
            let keys = wait.terms().keys();
            if let Err(refusal) = layout.route_waiter(node, &keys) {
                let error = refusal.to_error(self, client.transport());
                wait.interrupt(scope, Some(error.into_reply()))?;
            } else if keys.is_empty() {
                wait.try_again(scope)?;
            }
        }
        Ok(())
    }

    /// Moves a key to the target of its slot's migration, if there is one.
    pub(crate) fn move_key(&self, scope: &Scope<'_>, key: &[u8]) -> Result<()> {
        if let Some(migration) = self.layout().migrations.get(&key_slot(key)) {
            announce_departure(scope, key)?;
            migration.moved.lock().insert(key.into());
        }
        Ok(())
    }

    /// Removes the keys of a cluster's primary, and tells the clients that track any on its shard.
    pub(super) fn flush(&self, scope: &Scope<'_>, primary: usize) -> Result<()> {
        let (layout, mut wakers) = (self.layout(), Vec::new());
        scope.clear_where(0, &|key| layout.holds(primary, key))?;
        for server in layout.replicas(primary).chain([primary]).filter_map(|it| self.server(it)) {
            server.tracking.flushed(&mut wakers);
        }
        scope.wake_later(wakers);
        Ok(())
    }

    /// Has a node lose its keys and functions. A replica gets them back, and so loses nothing.
    pub(crate) fn wipe(&self, scope: &Scope<'_>, node: usize) -> Result<()> {
        let layout = self.layout();
        if !layout.is_primary(node) {
            return Ok(());
        }
        let shard = layout.nodes[node].shard;
        self.libraries.lock().replace(shard, scope.keyspace(), Sources::default());
        if layout.shape.is_cluster { self.flush(scope, node) } else { scope.clear(None, Free::Now) }
    }
}

/// A key that leaves a node is gone for those who watch or track it there.
fn announce_departure(scope: &Scope<'_>, name: &[u8]) -> Result<()> {
    scope.announce(KeyId { hash: scope.keyspace().hash(name), db: 0, name }, Event::SILENT)
}

fn disconnect(scope: &Scope<'_>, client: &SharedSession) -> Result<()> {
    client.close();
    client.unblock(scope, Some(&Reply::closed())).map(drop)
}

/// Ends the subscriptions to shard channels that are now another node's.
fn review_subscriptions(server: &Server, layout: &Layout, node: usize, client: &SharedSession) {
    let mut membership = client.membership.lock();
    for channel in membership.names(Topic::ShardChannel).clone() {
        if layout.shape.is_cluster && !layout.has_slot(node, key_slot(&channel)) {
            membership.leave(&server.registry, Topic::ShardChannel, &channel);
            let left = membership.names(Topic::ShardChannel).len();
            client.send(Reply::Push(vec!["sunsubscribe".into(), channel.into(), left.into()]));
        }
    }
}
