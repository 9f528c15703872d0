//! The test with one connection, through `Connection`.

use std::fmt::Write;

use crate::compare::differences;
use crate::episode::Mode;
use crate::generate::{Generator, MULTI_CLIENT, Menu};
use crate::grammar;
use crate::report::{Report, brief, contrast};
use crate::run::{ADVANCE, Both, Exchange, Oracle, Role};
use crate::settings::Settings;
use crate::shrink::shrink;
use crate::support::frame::{Frame, Shape};
use crate::support::local::StoreKind;
use crate::support::words::{listed, spell};

pub fn run(settings: &Settings) {
    let mut oracle = Oracle::start();
    let commands = grammar::load(oracle.control());
    let read_only = commands.iter().filter(|c| c.read_only).map(|c| c.name.clone()).collect();
    let menu = Menu::new(&commands, settings);
    let mut seeds = fastrand::Rng::with_seed(settings.seed);
    let mut report = Report::default();
    let mut stores = StoreKind::ALL.into_iter().cycle();
    while report.commands < settings.commands && report.distinct() < settings.differences {
        let (store, seed) = (stores.next().expect("a cycle"), seeds.u64(..));
        let episode = Generator::new(&menu, seed).episode();
        let log = oracle.play(&episode, store, seed);
        report.compared += log.len();
        for step in log.iter().filter(|step| step.role == Role::Step && step.name != ADVANCE) {
            report.count(&step.name, &step.replies.ours, &step.replies.theirs);
        }
        for difference in differences(&log, &read_only) {
            let signature = difference.signature;
            report.note(signature.clone(), || {
                let mut shortest = transcript(store, episode.mode, &log, difference.index);
                if log.iter().any(|exchange| exchange.replies.theirs == Frame::remark("no answer"))
                {
                    // Each candidate would wait as long again.
                    return shortest;
                }
                shrink(episode.clone(), |candidate| {
                    let log = oracle.play(candidate, store, seed);
                    let same = differences(&log, &read_only)
                        .into_iter()
                        .find(|d| d.signature == signature);
                    let found =
                        same.map(|same| transcript(store, candidate.mode, &log, same.index));
                    found.map(|text| shortest = text).is_some()
                });
                shortest
            });
        }
    }
    let scope = commands.iter().filter(|c| settings.wants(c) && !listed(MULTI_CLIENT, &c.name));
    report.conclude(&scope.map(|command| command.name.as_str()).collect());
}

/// The steps up to a difference, with Redis's replies.
fn transcript(store: StoreKind, mode: Mode, log: &[Exchange], index: usize) -> String {
    let mut text = format!("# store: {store:?}, mode: {mode:?}\n");
    let line = |exchange: &Exchange| {
        let prompt = if exchange.name == ADVANCE { "" } else { "> " };
        format!("{prompt}{}\n", brief(spell(&exchange.words)))
    };
    for step in log[..index].iter().filter(|exchange| exchange.role == Role::Step) {
        text += &line(step);
        if step.name != ADVANCE {
            writeln!(text, "{}", brief(&step.replies.theirs)).unwrap();
        }
    }
    let Exchange { replies: Both { ours, theirs }, events, .. } = &log[index];
    text += &line(&log[index]);
    text += &contrast(&ours.to_string(), &theirs.to_string());
    if events.ours != events.theirs {
        let spell = |events: &[Frame]| {
            let gist = events.iter().flat_map(|event| event.items().iter().skip(2).cloned());
            Frame::List(Shape::Push, gist.collect()).to_string()
        };
        text += &contrast(&spell(&events.ours), &spell(&events.theirs));
    }
    text
}
