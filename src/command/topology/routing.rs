//! Whether a cluster's node serves a command's keys, and if not, where it sends the client.

use super::group::Topology;
use super::layout::Layout;
use super::slot::key_slot;
use crate::command::protocol::{Command, CommandError, Flag};
use crate::command::session::scripts::Scripts;
use crate::command::session::{Mode, Session, Transport};
use crate::value::Value;

/// What matters about a command, or about all of a transaction.
#[derive(Default)]
pub(super) struct Request {
    keys: Vec<Value>,
    /// Some of the keys are shard channels.
    has_channels: bool,
    pub(super) writes: bool,
    is_migrate: bool,
    is_asking: bool,
    may_use_replica: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Refusal {
    CrossSlot,
    Unassigned,
    Down,
    DownForWrites,
    TryAgain,
    Ask(u16, usize),
    Moved(u16, usize),
}

impl Request {
    /// The request of a client's command. That of `EXEC` is made of all that is queued.
    pub(super) fn new(
        scripts: &Scripts,
        session: &Session,
        command: &Command,
        argv: &[&[u8]],
    ) -> Self {
        let mut request = Self {
            is_migrate: command.name == "migrate",
            is_asking: session.modes.has(Mode::Asking),
            may_use_replica: session.modes.has(Mode::ReadOnly),
            ..Self::default()
        };
        match &session.transaction {
            Some(queued) if command.name == "exec" => {
                // Redis: it keeps none of the commands that come once it is sure to fail.
                let mut kept = 0..queued.doomed_at.unwrap_or(queued.len());
                queued.for_each(|command, argv| {
                    if kept.next().is_some() {
                        request.add(scripts, command, argv);
                    }
                });
            }
            _ => request.add(scripts, command, argv),
        }
        request
    }

    fn add(&mut self, scripts: &Scripts, command: &Command, argv: &[&[u8]]) {
        // Redis: a script counts as a write only if it has flags, and they allow one.
        self.writes |= command.is(Flag::Write)
            || scripts.flags(command, argv).is_some_and(|flags| !flags.forbid_writes());
        let channels = match command.name {
            "spublish" => &argv[1..2],
            "ssubscribe" => &argv[1..],
            _ => &[],
        };
        self.has_channels |= !channels.is_empty();
        let keys = command.find_keys(argv).into_iter().flatten().map(|(at, _)| argv[at]);
        self.keys.extend(keys.chain(channels.iter().copied()).map(Value::from));
    }
}

impl Layout {
    /// Returns the slot of the keys, if there are any and `node` serves them. `exists` is asked
    /// only about the keys of a slot that is migrating.
    pub(super) fn route(
        &self,
        node: usize,
        request: &Request,
        exists: &dyn Fn(&[u8]) -> bool,
    ) -> Result<Option<u16>, Refusal> {
        let Request { keys, has_channels, writes, .. } = request;
        let Some(first) = keys.first().filter(|_| self.shape.is_cluster) else { return Ok(None) };
        let slot = key_slot(first);
        let owner = self.owner(slot).ok_or(Refusal::Unassigned)?;
        if keys[1..].iter().any(|key| key_slot(key) != slot) {
            return Err(Refusal::CrossSlot);
        }
        self.check_health(request)?;
        let is_missing = |key: &Value| !(*has_channels || self.holds(node, key) && exists(key));
        let migration = self.migrations.get(&slot);
        if let Some(migration) = migration.filter(|it| it.is_migrating && owner == node) {
            return match keys.iter().filter(|key| is_missing(key)).count() {
                missing if missing == 0 || request.is_migrate => Ok(Some(slot)),
                missing if missing < keys.len() => Err(Refusal::TryAgain),
                _ => Err(Refusal::Ask(slot, migration.target)),
            };
        }
        if let Some(import) = self.import(node, slot).filter(|_| request.is_asking) {
            if keys.iter().any(|key| key != first) && keys.iter().any(is_missing) {
                return Err(Refusal::TryAgain);
            }
            if *writes && !exists(first) {
                import.moved.lock().insert(first.clone());
            }
            return Ok(Some(slot));
        }
        let may_use_replica = (request.may_use_replica || *has_channels) && !writes;
        let server = if may_use_replica { self.primary_of(node) } else { node };
        if server == owner { Ok(Some(slot)) } else { Err(Refusal::Moved(slot, owner)) }
    }

    fn check_health(&self, request: &Request) -> Result<(), Refusal> {
        match self.is_down {
            false => Ok(()),
            true if request.has_channels && self.rules.allows_channels_when_down => Ok(()),
            true if request.has_channels || !self.rules.allows_reads_when_down => {
                Err(Refusal::Down)
            }
            true if request.writes => Err(Refusal::DownForWrites),
            true => Ok(()),
        }
    }

    /// Fails unless the node's clients may go on waiting for a slot's keys and channels.
    pub(super) fn check_slot(&self, node: usize, slot: u16) -> Result<(), Refusal> {
        let owner = self.owner(slot).ok_or(Refusal::Unassigned)?;
        if self.has_slot(node, slot) { Ok(()) } else { Err(Refusal::Moved(slot, owner)) }
    }

    /// Whether a blocked command may be served. It may not from a key that has migrated.
    pub(super) fn route_waiter(&self, node: usize, keys: &[Value]) -> Result<bool, Refusal> {
        let Some(first) = keys.first().filter(|_| self.shape.is_cluster) else { return Ok(true) };
        if self.is_down {
            return Err(Refusal::Down);
        }
        let slot = key_slot(first);
        self.check_slot(node, slot)?;
        Ok(self.import(node, slot).is_some() || keys.iter().all(|key| self.holds(node, key)))
    }
}

impl Refusal {
    pub(super) fn to_line(self, topology: &Topology, transport: Transport) -> String {
        let address = |node| topology.spell(node, transport, ':');
        match self {
            Self::CrossSlot => "CROSSSLOT Keys in request don't hash to the same slot".into(),
            Self::Unassigned => "CLUSTERDOWN Hash slot not served".into(),
            Self::Down => "CLUSTERDOWN The cluster is down".into(),
            Self::DownForWrites => {
                "CLUSTERDOWN The cluster is down and only accepts read commands".into()
            }
            Self::TryAgain => "TRYAGAIN Multiple keys request during rehashing of slot".into(),
            Self::Ask(slot, node) => format!("ASK {slot} {}", address(node)),
            Self::Moved(slot, node) => format!("MOVED {slot} {}", address(node)),
        }
    }

    pub(super) fn to_error(self, topology: &Topology, transport: Transport) -> CommandError {
        CommandError::Redirect(self.to_line(topology, transport))
    }

    /// A script cannot follow a redirection, and is told why in other words.
    pub(super) fn in_script(self, command: &Command) -> CommandError {
        let name = command.name;
        let attempt = match self {
            Self::CrossSlot => {
                let what = "attempted to access keys that don't hash to the same slot";
                return format!("ERR Command '{name}' in script {what}").into();
            }
            Self::TryAgain => {
                let why = "undeclared keys were accessed during rehashing of the slot";
                return format!("ERR Unable to execute command '{name}' in script because {why}")
                    .into();
            }
            Self::Unassigned => "access a slot not served",
            Self::Down => "execute a command while the cluster is down",
            Self::DownForWrites => "execute a write command while the cluster is down and readonly",
            Self::Ask(..) | Self::Moved(..) => "access a non local key in a cluster node",
        };
        format!("ERR Script attempted to {attempt}").into()
    }
}
