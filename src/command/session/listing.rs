//! A client's line of `CLIENT LIST`.

use super::endpoints::Transport;
use super::server::Server;
use super::shared::SharedSession;
use super::status::Mode;
use crate::command::protocol::{Commands, Protocol};
use crate::keyspace::Topic;
use crate::value::Value;

/// Redis's figures for its buffers, which have no counterpart here. Clients expect the names.
const BUFFERS: &str = "qbuf=0 qbuf-free=0 argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll=0 omem=0 \
    omem-shared=0 omem-unshared=0 tot-mem=0 events=r";

impl Server {
    /// A client's line of `CLIENT LIST`.
    pub(crate) fn describe(
        &self,
        client: &SharedSession,
        commands: &Commands,
        now_ms: i64,
    ) -> String {
        let (shown, queued) = (client.status.published(), client.status.queued());
        let tracking = self.tracking.options(client.id);
        let is_dirty = client.status.has_watched_key_changed();
        let flags = [
            ('O', shown.modes.has(Mode::Monitor)),
            ('P', client.is_subscribed()),
            ('x', queued.is_some()),
            ('b', client.is_blocked()),
            ('t', tracking.is_some()),
            ('R', tracking.as_ref().is_some_and(|options| options.has_broken_redirect)),
            ('B', tracking.as_ref().is_some_and(|options| options.broadcast)),
            ('d', is_dirty),
            ('U', client.transport() == Transport::Unix),
            ('r', shown.modes.has(Mode::ReadOnly)),
            ('e', shown.modes.has(Mode::NoEvict)),
            ('T', shown.modes.has(Mode::NoTouch)),
        ];
        let flags: String =
            flags.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag).collect();
        let [sub, psub, ssub] = [Topic::Channel, Topic::Pattern, Topic::ShardChannel]
            .map(|topic| client.membership.lock().names(topic).len());
        let labels = client.labels.lock();
        let label = |text: &Value| -> String {
            text.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte)).collect()
        };
        format!(
            "id={} addr={} laddr={} fd=-1 name={} age={} idle={} flags={} db={} sub={sub} \
             psub={psub} ssub={ssub} multi={} watch={} {BUFFERS} cmd={} user={} redir={} \
             resp={} lib-name={} lib-ver={} io-thread=0 tot-net-in=0 tot-net-out=0 tot-cmds={} \
             read-events=0 avg-pipeline-len-sum=0 avg-pipeline-len-cnt=0\n",
            client.id,
            client.address(),
            client.local_address(),
            label(&labels.name),
            client.age_seconds(now_ms),
            client.idle_seconds(now_ms),
            if flags.is_empty() { "N" } else { &flags },
            shown.db,
            queued.map_or(-1, |commands| commands as i64),
            // Redis: a client stops watching as soon as one of its keys changes.
            if is_dirty { 0 } else { shown.watched_keys },
            client.status.last_command(commands).map_or("NULL", |command| command.name),
            one_word(&client.login.name()),
            tracking.map_or(-1, |options| options.redirect_id()),
            if shown.protocol == Protocol::Resp3 { 3 } else { 2 },
            label(&labels.library),
            label(&labels.library_version),
            client.total_calls(),
        )
    }
}

/// A name with its spaces and control characters escaped, so that it cannot end its field.
fn one_word(name: &[u8]) -> String {
    let escape = |letter: char| match letter == ' ' || letter.is_ascii_control() {
        true => format!("\\x{:02x}", letter as u8),
        false => letter.into(),
    };
    String::from_utf8_lossy(name).chars().map(escape).collect()
}
