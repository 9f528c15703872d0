//! The settings that say where a server listens, and what its place in a topology is.

use crate::command::family::server::setting::{
    COUNT, Change, IMMUTABLE, Setting, Syntax, TextSetting, only,
};
use crate::command::session::{Context, Endpoints, Node, NodeKind, Rules};
use crate::value::Value;

/// The setting for one field of [`Rules`].
macro_rules! rule {
    ($names:expr, $syntax:expr, $field:ident, $convert:expr) => {
        TextSetting {
            names: $names,
            get: |cx| $syntax.format(rules(cx).$field as i64),
            check: Ok(|cx, text| {
                let value = $convert($syntax.parse(text)?);
                if cx.node().is_none() && value != Rules::default().$field {
                    return Err("keyloft has this only in a cluster, or with replicas".into());
                }
                Ok(change(move |rules| rules.$field = value))
            }),
        }
    };
}

const REPLICAS: Syntax = Syntax::Integer(0..=i32::MAX as i64);
const NOTHING: Syntax = Syntax::Choice(&[""]);

#[rustfmt::skip]
pub(super) const TEXT_SETTINGS: &[TextSetting] = &[
    rule!(&["cluster-allow-pubsubshard-when-down"], Syntax::Switch, allows_channels_when_down, is_on),
    rule!(&["cluster-allow-reads-when-down"], Syntax::Switch, allows_reads_when_down, is_on),
    rule!(&["cluster-replica-no-failover", "cluster-slave-no-failover"], Syntax::Switch, is_failover_manual, is_on),
    rule!(&["cluster-require-full-coverage"], Syntax::Switch, needs_full_coverage, is_on),
    rule!(&["min-replicas-to-write", "min-slaves-to-write"], REPLICAS, min_replicas_to_write, |count| count as usize),
    TextSetting { names: &["replicaof", "slaveof"], get: primary, check: Err(IMMUTABLE) },
    TextSetting { names: &["unixsocket"], get: unix_path, check: Err(IMMUTABLE) },
];

#[rustfmt::skip]
pub(super) const SETTINGS: &[Setting] = &[
    Setting { names: &["cluster-enabled"], syntax: Syntax::Switch, get: |cx| Ok((cx.node_kind() == NodeKind::Cluster).into()), set: None },
    Setting { names: &["port"], syntax: COUNT, get: |cx| Ok(endpoints(cx).and_then(|it| it.port).unwrap_or(0).into()), set: None },
    Setting { names: &["tls-port"], syntax: COUNT, get: |cx| Ok(endpoints(cx).and_then(|it| it.tls_port).unwrap_or(0).into()), set: None },

    only!(&["cluster-announce-hostname"], NOTHING, 0, "keyloft announces the address that it listens on"),
    only!(&["cluster-announce-human-nodename"], NOTHING, 0, "keyloft's nodes have no such names"),
    only!(&["cluster-announce-ip"], NOTHING, 0, "keyloft announces the address that it listens on"),
    only!(&["cluster-announce-port"], COUNT, 0, "keyloft announces the port that it listens on"),
    only!(&["cluster-announce-tls-port"], COUNT, 0, "keyloft announces the port that it listens on"),
    only!(&["cluster-preferred-endpoint-type"], Syntax::Choice(&["ip"]), 0, "keyloft announces the address that it listens on"),
    only!(&["cluster-slot-stats-enabled"], Syntax::Switch, 0, "keyloft counts only the keys of a slot"),
    only!(&["replica-announce-ip", "slave-announce-ip"], NOTHING, 0, "keyloft announces the address that it listens on"),
    only!(&["replica-announce-port", "slave-announce-port"], COUNT, 0, "keyloft announces the port that it listens on"),
    only!(&["replica-announced"], Syntax::Switch, 1, "keyloft's sentinels list every replica"),
    only!(&["replica-read-only", "slave-read-only"], Syntax::Switch, 1, "keyloft's replicas have no data of their own"),
    only!(&["tls-auth-clients-user"], Syntax::Choice(&["off"]), 0, "keyloft logs nobody in by a certificate"),
    only!(&["tls-ca-cert-dir"], NOTHING, 0, "keyloft reads authorities only from tls-ca-cert-file"),
    only!(&["tls-key-file-pass"], NOTHING, 0, "keyloft reads no encrypted keys"),
    only!(&["tls-protocols"], NOTHING, 0, "keyloft always speaks TLS 1.2 and 1.3"),
];

fn is_on(switch: i64) -> bool {
    switch != 0
}

fn rules(cx: &Context<'_>) -> Rules {
    cx.node().map(Node::rules).unwrap_or_default()
}

fn change(edit: impl FnOnce(&mut Rules) + 'static) -> Change {
    Box::new(|cx| {
        let mut rules = rules(cx);
        edit(&mut rules);
        cx.node().map_or(Ok(()), |node| node.set_rules(cx.db.scope, rules))
    })
}

/// `None` for a client in this process.
fn endpoints<'a>(cx: &'a Context<'_>) -> Option<&'a Endpoints> {
    Some(&cx.session.shared.socket.as_ref()?.endpoints)
}

fn unix_path(cx: &Context<'_>) -> Value {
    let path = endpoints(cx).and_then(|endpoints| endpoints.unix_path.as_ref());
    path.map(|path| path.as_os_str().as_encoded_bytes().into()).unwrap_or_default()
}

fn primary(cx: &Context<'_>) -> Value {
    let primary = cx.replication().primary;
    primary.map(|(at, _)| format!("{} {}", at.ip(), at.port()).into()).unwrap_or_default()
}
