//! What sentinels publish when the layout changes.

use super::group::Topology;
use super::layout::Layout;
use crate::command::session::Transport;
use crate::keyspace::{Scope, Topic};

/// A channel and a message.
type Event = (&'static str, String);

impl Topology {
    /// Has every sentinel that is up announce the differences.
    pub(super) fn announce(&self, scope: &Scope<'_>, old: &Layout, new: &Layout) {
        let mut wakers = Vec::new();
        for (rank, sentinel) in new.live_sentinels().enumerate() {
            let Some(server) = self.server(sentinel) else { continue };
            let mut events = self.health_events(old, new);
            if old.leader != new.leader {
                events.extend(self.failover_events(old, new, rank == 0));
            }
            for (channel, text) in events {
                let (channel, text) = (channel.as_bytes(), text.as_bytes());
                server.registry.publish(Topic::Channel, channel, text, &mut wakers);
            }
        }
        scope.wake_later(wakers);
    }

    fn health_events(&self, old: &Layout, new: &Layout) -> Vec<Event> {
        let mut events = Vec::new();
        for (node, (before, now)) in old.nodes.iter().zip(&new.nodes).enumerate() {
            if before.is_up == now.is_up {
                continue;
            }
            let instance = self.instance(old, node);
            events.push((if now.is_up { "-sdown" } else { "+sdown" }, instance.clone()));
            if node == old.leader && new.has_quorum() {
                let (votes, quorum) =
                    (new.live_sentinels().count(), new.sentinel_settings["quorum"]);
                events.push(match now.is_up {
                    true => ("-odown", instance),
                    false => ("+odown", format!("{instance} #quorum {votes}/{quorum}")),
                });
            }
        }
        events
    }

    /// Only the sentinel that `runs_it` tells of the steps on the way.
    fn failover_events(&self, old: &Layout, new: &Layout, runs_it: bool) -> Vec<Event> {
        let mut events = vec![("+new-epoch", new.epoch.to_string())];
        let steps = [
            ("+try-failover", old.leader),
            ("+elected-leader", old.leader),
            ("+selected-slave", new.leader),
            ("+promoted-slave", new.leader),
            ("+failover-end", old.leader),
        ];
        if runs_it {
            events.extend(steps.map(|(channel, node)| (channel, self.instance(old, node))));
        }
        let [from, to] = [old.leader, new.leader].map(|node| self.spell(node, Transport::Tcp, ' '));
        events.push(("+switch-master", format!("{} {from} {to}", self.service_name)));
        events.extend(new.replicas(new.leader).map(|node| ("+slave", self.instance(new, node))));
        events
    }

    /// How an event names a node.
    fn instance(&self, layout: &Layout, node: usize) -> String {
        let spell = |node, separator| self.spell(node, Transport::Tcp, separator);
        let primary = format!("{} {}", self.service_name, spell(layout.leader, ' '));
        if node == layout.leader {
            format!("master {primary}")
        } else if layout.shape.sentinels().contains(&node) {
            format!("sentinel {} {} @ {primary}", self.name(node), spell(node, ' '))
        } else {
            format!("slave {} {} @ {primary}", spell(node, ':'), spell(node, ' '))
        }
    }
}
