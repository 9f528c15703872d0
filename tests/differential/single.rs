//! The test with one connection, through `Connection`.

use std::collections::HashSet;
use std::fmt::Write;

use crate::compare::differences;
use crate::episode::{Episode, Mode};
use crate::generate::{Generator, Menu, SOCIAL};
use crate::grammar;
use crate::report::{Report, brief, contrast};
use crate::run::{ADVANCE, Both, Exchange, Judge, Role};
use crate::settings::Settings;
use crate::shrink::shrink;
use crate::support::frame::{Frame, Shape};
use crate::support::words::{listed, spell};

pub fn run(settings: &Settings) {
    let mut judge = Judge::start();
    let commands = grammar::load(judge.control());
    let read_only = commands.iter().filter(|c| c.read_only).map(|c| c.name.clone()).collect();
    let menu = Menu::new(&commands, settings);
    let mut seeds = fastrand::Rng::with_seed(settings.seed);
    let mut report = Report::default();
    while report.commands < settings.commands && report.distinct() < settings.differences {
        let episode = Generator::new(&menu, seeds.u64(..)).episode();
        let log = judge.play(&episode);
        report.compared += log.len();
        for step in log.iter().filter(|step| step.role == Role::Step && step.name != ADVANCE) {
            report.count(&step.name, &step.replies.ours, &step.replies.theirs);
        }
        for difference in differences(&log, &read_only) {
            let signature = difference.signature;
            report.note(signature.clone(), || {
                let mut shortest = transcript(episode.mode, &log, difference.index);
                if log.iter().any(|exchange| exchange.replies.theirs == Frame::remark("no answer"))
                {
                    // Each trial would wait as long again.
                    return shortest;
                }
                shrink(episode.clone(), |trial| {
                    let found = reproduce(&mut judge, trial, &signature, &read_only);
                    found.map(|text| shortest = text).is_some()
                });
                shortest
            });
        }
    }
    let scope = commands.iter().filter(|c| settings.wants(c) && !listed(SOCIAL, &c.name));
    report.conclude(&scope.map(|command| command.name.as_str()).collect());
}

fn reproduce(
    judge: &mut Judge,
    episode: &Episode,
    signature: &str,
    read_only: &HashSet<String>,
) -> Option<String> {
    let log = judge.play(episode);
    let same = differences(&log, read_only).into_iter().find(|d| d.signature == signature)?;
    Some(transcript(episode.mode, &log, same.index))
}

/// The steps up to a difference, with Redis's replies.
fn transcript(mode: Mode, log: &[Exchange], index: usize) -> String {
    let mut text = if mode == Mode::Plain { String::new() } else { format!("# {mode:?}\n") };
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
