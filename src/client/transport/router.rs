//! Sending commands to their nodes, and again where that is safe.
//!
//! A command is sent again only if it is known not to have run: it never left, or the server
//! refused it with an error that says so. A read is also sent again if its reply was lost.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::link::Link;
use super::node::{Lease, Node};
use super::topology::Topology;
use crate::client::protocol::{Command, Raw, Spread, error_line};
use crate::error::{Error, Result};
use crate::snapshot::transfer::slot;

/// The longest pause between two tries.
const MAX_PAUSE: Duration = Duration::from_millis(100);

/// A read is given up after so many lost replies, since it may be what breaks the connection.
const MAX_LOST: u32 = 3;

/// Where a command goes next.
#[derive(Clone)]
struct Stop {
    node: Arc<Node>,
    /// It needs `ASKING` there.
    asks: bool,
}

/// Why a command has to be sent again.
struct Setback {
    why: Box<str>,
    redirect: Option<Stop>,
    /// It is a read whose reply was lost.
    is_lost: bool,
}

impl Setback {
    /// The outcome, if it is not sent again after all.
    fn error(&self) -> Error {
        Error::Unavailable(self.why.clone())
    }
}

/// The tries of one call.
struct Tries {
    deadline: Instant,
    count: u32,
    lost: u32,
}

impl Tries {
    fn new(now: Instant, timeout: Duration) -> Self {
        Self { deadline: now + timeout, count: 0, lost: 0 }
    }

    /// Waits until the next try is due, or returns `false` if there is no time for one.
    async fn pause(&mut self, is_redirected: bool, is_lost: bool) -> bool {
        self.count += 1;
        self.lost += u32::from(is_lost);
        if self.lost == MAX_LOST {
            return false;
        } else if is_redirected && self.count < 4 {
            return Instant::now() < self.deadline;
        }
        let pause = jitter(self.count, MAX_PAUSE);
        // A write that is sent at the last moment would only end in doubt.
        let has_time = Instant::now() + 2 * pause + MAX_PAUSE / 10 < self.deadline;
        if has_time {
            tokio::time::sleep(pause).await;
        }
        has_time
    }
}

/// A pause that doubles with each try up to `most`, and differs between those who wait together.
pub(super) fn jitter(tries: u32, most: Duration) -> Duration {
    Duration::from_millis(1 << tries.min(16)).min(most).mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// The codes of errors that say that a command has not run, and that it might later or elsewhere,
/// each with some of a server's own words for it.
const PASSING: &[(&str, &[&str])] = &[
    ("MOVED ", &[":"]),
    ("ASK ", &[":"]),
    ("TRYAGAIN ", &["during rehashing of slot"]),
    ("CLUSTERDOWN ", &["The cluster is down", "Hash slot not served"]),
    ("LOADING ", &["loading the dataset"]),
    ("MASTERDOWN ", &["Link with MASTER is down"]),
    ("BUSY ", &["is busy running"]),
    ("READONLY ", &["read only replica", "readonly replica"]),
    ("UNBLOCKED force", &[""]),
];

pub(super) fn is_passing(line: &str, command: &Command) -> bool {
    // The user's script may have written, and then returned an error of its own with such a code.
    let is_servers = |words: &[&str]| !command.is_raw || words.iter().any(|it| line.contains(it));
    PASSING.iter().any(|(code, words)| line.starts_with(code) && is_servers(words))
}

fn is_demoted(line: &str) -> bool {
    line.starts_with("READONLY") || line.starts_with("UNBLOCKED force")
}

impl Topology {
    /// Fails if a command's keys are in several slots, where the server would only redirect it.
    pub(super) fn check_slots(&self, command: &Command) -> Result<()> {
        let mut slots = command.keys.iter().map(|key| slot(key));
        if command.keys.len() > 1
            && self.is_cluster()
            && slots.next().is_some_and(|first| slots.any(|it| it != first))
        {
            return Err(Error::CrossSlot);
        }
        Ok(())
    }

    fn first_stop(self: &Arc<Self>, command: &Command) -> Stop {
        let key = command.keys.first().filter(|_| self.is_cluster());
        let slot = key.map(|key| slot(key)).or(command.slot).unwrap_or(0);
        Stop { node: self.node_for(slot), asks: false }
    }

    /// Opens the shared connection to a node, which may be gone for good.
    async fn reconnect(self: &Arc<Self>, node: &Arc<Node>, deadline: Instant) -> Result<Link> {
        self.refresh_soon();
        in_time(node, deadline, node.link()).await
    }

    /// Sends a command on the shared connection. The server's lasting errors are replies.
    pub(super) async fn send(self: &Arc<Self>, command: &Command) -> Result<Raw> {
        self.check_slots(command)?;
        let mut now = Instant::now();
        let (mut tries, mut stop) = (Tries::new(now, self.timeout()), self.first_stop(command));
        loop {
            let mut link = match stop.node.open_link(now) {
                Some(link) => Ok(link),
                None => Box::pin(self.reconnect(&stop.node, tries.deadline)).await,
            };
            let outcome = match &mut link {
                Ok(link) => link.send(command, stop.asks, Some(tries.deadline)).await,
                Err(error) => Err(error.clone()),
            };
            let Some(setback) = self.judge(command, &stop.node, link.as_ref().ok(), &outcome)
            else {
                return outcome;
            };
            stop = Box::pin(self.next_stop(command, setback, &mut tries)).await?;
            now = Instant::now();
        }
    }

    /// Sends a command on a connection of its own, and gives it `wait` longer to answer, or with
    /// `None` for ever.
    pub(super) async fn send_alone(
        self: &Arc<Self>,
        command: &Command,
        wait: Option<Duration>,
    ) -> Result<(Raw, Lease)> {
        self.check_slots(command)?;
        let mut tries = Tries::new(Instant::now(), self.timeout());
        let mut stop = self.first_stop(command);
        loop {
            let mut link = in_time(&stop.node, tries.deadline, stop.node.own_link()).await;
            let (deadline, sent_at) = (tries.deadline, Instant::now());
            let outcome = match &mut link {
                Ok(link) => {
                    let deadline = wait.and_then(|wait| deadline.checked_add(wait));
                    link.send(command, stop.asks, deadline).await
                }
                Err(error) => Err(error.clone()),
            };
            let blocks = wait != Some(Duration::ZERO);
            if blocks && link.is_ok() {
                // Time spent blocked is no time spent trying.
                tries.deadline += sent_at.elapsed();
            }
            match (self.judge(command, &stop.node, link.as_ref().ok(), &outcome), outcome) {
                // A read from the end of a stream would start again further on, and skip entries.
                (Some(_), Err(Error::ReplyLost(why))) if blocks => {
                    return Err(Error::Unavailable(why));
                }
                (Some(setback), _) => stop = self.next_stop(command, setback, &mut tries).await?,
                (None, outcome) => {
                    let (reply, Stop { node, asks }) = (outcome?, stop);
                    return Ok((reply, Lease { link: link?, node: Some(node), asks }));
                }
            }
        }
    }

    async fn next_stop(
        self: &Arc<Self>,
        command: &Command,
        setback: Setback,
        tries: &mut Tries,
    ) -> Result<Stop> {
        if !tries.pause(setback.redirect.is_some(), setback.is_lost).await {
            return Err(setback.error());
        }
        Ok(setback.redirect.unwrap_or_else(|| self.first_stop(command)))
    }

    /// Sends commands to all their nodes at once. Those on one key run in order.
    pub(super) async fn send_all(self: &Arc<Self>, commands: &[&Command]) -> Vec<Result<Raw>> {
        let mut tries = Tries::new(Instant::now(), self.timeout());
        let mut outcomes = vec![Ok(Raw::Nil); commands.len()];
        let mut open: Vec<_> = commands.iter().map(|it| self.first_stop(it)).enumerate().collect();
        loop {
            let mut by_node = Vec::<Vec<(usize, Stop)>>::new();
            for (at, stop) in open {
                match by_node.iter_mut().find(|batch| Arc::ptr_eq(&batch[0].1.node, &stop.node)) {
                    Some(batch) => batch.push((at, stop)),
                    None => by_node.push(vec![(at, stop)]),
                }
            }
            let mut sending = Vec::new();
            for batch in by_node {
                sending.push(self.send_batch(commands, batch, tries.deadline));
            }
            let mut setbacks = BTreeMap::new();
            for (at, outcome, setback) in join_all(sending).await.into_iter().flatten() {
                outcomes[at] = setback.as_ref().map_or(outcome, |it| Err(it.error()));
                setbacks.extend(setback.map(|setback| (at, setback)));
            }
            give_up_overtaken(commands, &mut setbacks);
            let are_redirected = setbacks.values().all(|it| it.redirect.is_some());
            let is_lost = setbacks.values().any(|it| it.is_lost);
            if setbacks.is_empty() || !tries.pause(are_redirected, is_lost).await {
                return outcomes;
            }
            open = Vec::new();
            for (at, Setback { redirect, .. }) in setbacks {
                open.push((at, redirect.unwrap_or_else(|| self.first_stop(commands[at]))));
            }
        }
    }

    /// Sends some of `commands` to one node. Returns the place of each, its outcome, and whether it
    /// is to be sent again.
    async fn send_batch(
        self: &Arc<Self>,
        commands: &[&Command],
        batch: Vec<(usize, Stop)>,
        deadline: Instant,
    ) -> Vec<(usize, Result<Raw>, Option<Setback>)> {
        let node = &batch[0].1.node;
        let mut link = match node.open_link(Instant::now()) {
            Some(link) => Ok(link),
            None => self.reconnect(node, deadline).await,
        };
        let sent: Vec<_> = batch.iter().map(|(at, stop)| (commands[*at], stop.asks)).collect();
        let outcomes = match &mut link {
            Ok(link) => link.send_all(&sent, Some(deadline)).await,
            Err(error) => vec![Err(error.clone()); sent.len()],
        };
        let judged = |(&(at, _), outcome): (&(usize, Stop), _)| {
            let setback = self.judge(commands[at], node, link.as_ref().ok(), &outcome);
            (at, outcome, setback)
        };
        batch.iter().zip(outcomes).map(judged).collect()
    }

    /// Brings the map up to date, and waits out an outage as a call does.
    pub(super) async fn refresh_in_time(&self) -> Result<()> {
        let mut tries = Tries::new(Instant::now(), self.timeout());
        loop {
            let late = |_| Error::Unavailable("no node of the cluster answered in time".into());
            match tokio::time::timeout_at(tries.deadline, self.refresh()).await.map_err(late)? {
                Err(Error::Unavailable(_)) if tries.pause(false, false).await => {}
                outcome => return outcome,
            }
        }
    }

    /// Says why a command has to be sent again, if it has to and may.
    fn judge(
        self: &Arc<Self>,
        command: &Command,
        node: &Node,
        link: Option<&Link>,
        outcome: &Result<Raw>,
    ) -> Option<Setback> {
        let line = match outcome {
            Ok(Raw::ServerError(error)) => error_line(error),
            Ok(_) => return None,
            Err(Error::Unsupported(_)) => return None,
            Err(error) => {
                self.refresh_soon();
                let why = match error {
                    Error::Unavailable(why) => why.clone(),
                    Error::ReplyLost(why) if command.is_read() => {
                        format!("{}: {why}", node.address()).into()
                    }
                    _ => return None,
                };
                return Some(Setback { why, redirect: None, is_lost: link.is_some() });
            }
        };
        if !is_passing(&line, command) {
            return None;
        } else if is_demoted(&line) {
            // The server's name may lead to the new primary by now.
            link?.retire();
        }
        let asks = line.starts_with("ASK ");
        if !asks {
            self.refresh_soon();
        }
        let target = line.split(' ').nth(2).filter(|_| asks || line.starts_with("MOVED "));
        let redirect = target.and_then(|target| {
            let (host, port) = target.rsplit_once(':')?;
            Some(Stop { node: self.node(node.settings.at(host, port.parse().ok()?)), asks })
        });
        Some(Setback {
            why: format!("{}: {line}", node.address()).into(),
            redirect,
            is_lost: false,
        })
    }
}

/// Sent again, a command would come after any later one that has run on its keys, on any node.
fn give_up_overtaken(commands: &[&Command], setbacks: &mut BTreeMap<usize, Setback>) {
    let Some(&first) = setbacks.keys().next() else { return };
    let (mut later_keys, mut later_clears) = (HashSet::new(), false);
    for (at, command) in commands.iter().enumerate().skip(first).rev() {
        let keys = command.all_keys();
        let clears = command.spread == Spread::ByNode && !command.is_read();
        if !setbacks.contains_key(&at) {
            later_keys.extend(keys);
            later_clears |= clears;
        } else if (clears && !later_keys.is_empty())
            || keys.iter().any(|key| later_clears || later_keys.contains(key))
        {
            setbacks.remove(&at);
        }
    }
}

async fn in_time(
    node: &Node,
    deadline: Instant,
    connect: impl Future<Output = Result<Link>>,
) -> Result<Link> {
    let late = |_| Error::Unavailable(format!("{}: no connection in time", node.address()).into());
    tokio::time::timeout_at(deadline, connect).await.map_err(late)?
}
