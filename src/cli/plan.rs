//! [`Plan`]: the directives, sorted by who acts on them.

use std::collections::BTreeMap;

use super::directive::Directive;
use crate::command::why_absent;

/// The directives that the program reads itself, because `CONFIG SET` cannot change them, or would
/// come too late for the users that are declared.
const OWN: &str = "acl-pubsub-default as bind cluster cluster-replicas daemonize databases \
    enable-debug-command port sentinels shutdown-on-sigint shutdown-on-sigterm tls-auth-clients \
    tls-port unixsocketperm";

/// More of those, for which an empty value means none.
const OWN_OPTIONAL: &str = "aclfile dbfilename logfile pidfile requirepass tls-ca-cert-file \
    tls-cert-file tls-key-file unixsocket";

/// Settings whose value is several words.
const LISTS: [&str; 3] =
    ["client-output-buffer-limit", "latency-tracking-info-percentiles", "save"];

#[derive(Default)]
pub(super) struct Plan {
    /// The last of each name.
    own: BTreeMap<&'static str, Directive>,
    pub(super) users: Vec<Directive>,
    /// For `CONFIG SET`, in order, each with its value.
    pub(super) settings: Vec<(Directive, Vec<u8>)>,
    /// The names of those that tune what keyloft does not have.
    pub(super) passed_over: Vec<String>,
}

impl Plan {
    pub(super) fn new(directives: Vec<Directive>) -> Result<Self, String> {
        let mut plan = Self::default();
        for directive in directives {
            let name = &*directive.name;
            let among = |names: &'static str| names.split(' ').find(|&own| own == name);
            if let Some(name) = among(OWN_OPTIONAL).filter(|_| directive.values == [b""]) {
                plan.own.remove(name);
            } else if let Some(name) = among(OWN).or(among(OWN_OPTIONAL)) {
                plan.own.insert(name, directive);
            } else if let Some(why) = why_refused(&directive)? {
                return Err(directive.complaint(why));
            } else if name == "user" {
                plan.users.push(directive);
            } else if why_absent(name.as_bytes()).is_some() {
                plan.passed_over.push(directive.name);
            } else if name != "cluster-enabled" {
                plan.add_setting(directive)?;
            }
        }
        Ok(plan)
    }

    fn add_setting(&mut self, directive: Directive) -> Result<(), String> {
        let mut value = match LISTS.contains(&&*directive.name) {
            true => directive.values.join(&b' '),
            false => directive.value()?.into(),
        };
        // Redis: save points add up, until an empty one.
        if let Some(earlier @ [_, ..]) = self.save_points()
            && directive.name == "save"
            && !value.is_empty()
        {
            value = [earlier, &value].join(&b' ');
        }
        self.settings.push((directive, value));
        Ok(())
    }

    pub(super) fn save_points(&self) -> Option<&[u8]> {
        let last = self.settings.iter().rfind(|(directive, _)| directive.name == "save");
        last.map(|(_, value)| &value[..])
    }

    /// One of the program's own directives.
    pub(super) fn get(&self, name: &str) -> Option<&Directive> {
        self.own.get(name)
    }

    pub(super) fn read<'a, T>(
        &'a self,
        name: &str,
        read: impl FnOnce(&'a Directive) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        self.get(name).map(read).transpose()
    }
}

fn why_refused(directive: &Directive) -> Result<Option<&'static str>, String> {
    Ok(Some(match &*directive.name {
        "cluster-enabled" if directive.is_on()? => {
            "separate processes cannot join a cluster; --cluster N starts a whole one"
        }
        "replicaof" | "slaveof" => "keyloft never dials out; --sentinels N starts replicas too",
        "sentinel" => "a sentinel cannot watch another process; --sentinels N starts a whole set",
        "loadmodule" => "keyloft has no modules",
        "rename-command" => "keyloft renames no commands; a user line can forbid them",
        _ => return Ok(None),
    }))
}
