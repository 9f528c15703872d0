//! Specimen commands from three clients, with their arguments bent.
//!
//! ```text
//! input:  | kind of store | step | step | ...
//! step:   | client, and number of edits | specimen: 2 bytes | edit | edit | ...
//! edit:   | position | how | with what: 2 bytes |
//! ```

use std::sync::LazyLock;
use std::time::Duration;

use keyloft::Eviction;

use crate::specimens::{self, EXTREMES, Encodings, FIXTURES, SPECIMENS, Words};

const MOST_STEPS: usize = 64;
const MAX_KEYS: usize = 14;

/// Every word of every specimen, but for the names of commands.
static VOCABULARY: LazyLock<Words> = LazyLock::new(|| {
    let mut words: Words = SPECIMENS.iter().flat_map(|command| command[1..].to_vec()).collect();
    words.sort();
    words.dedup();
    words
});

struct Input<'a>(&'a [u8]);

impl Input<'_> {
    fn byte(&mut self) -> usize {
        self.0.split_off_first().map_or(0, |&byte| byte.into())
    }

    fn pick<'t, T>(&mut self, choices: &'t [T]) -> &'t T {
        &choices[(self.byte() | self.byte() << 8) % choices.len()]
    }

    /// Changes anything but the command's name.
    fn edit(&mut self, command: &mut Words) {
        let (at, how) = (1 + self.byte() % command.len(), self.byte());
        let word: Vec<u8> = match how % 8 {
            0 => self.pick(&VOCABULARY).clone(),
            1 | 2 => self.pick(&FIXTURES).0.into(),
            3 => self.pick(EXTREMES).as_bytes().into(),
            4 => (self.byte() as i8).to_string().into(),
            5 => format!("{}-{}", self.pick(EXTREMES), self.byte() % 4).into(),
            6 => vec![b'a' + self.byte() as u8 % 4; self.byte() * 2],
            _ => (0..self.byte() % 8).map(|_| self.byte() as u8).collect(),
        };
        match how / 8 % 4 {
            _ if at == command.len() => command.push(word),
            0 => command.insert(at, word),
            1 => _ = command.remove(at),
            _ => command[at] = word,
        }
    }
}

pub fn check(input: &[u8]) {
    let mut input = Input(input);
    let kind = input.byte();
    let (builder, clock) =
        specimens::builder([Encodings::Small, Encodings::Large][kind % 2].limits());
    let eviction = [Eviction::AnyKey, Eviction::WithDeadline, Eviction::Never].get(kind / 2 % 4);
    let store = match eviction {
        Some(&eviction) => {
            builder.max_keys(MAX_KEYS).eviction(eviction).on_removal(|_, _| {}).build()
        }
        None => builder.build(),
    };
    specimens::furnish(&store, |_| true);

    let (clients, mut blocked) = ([(); 3].map(|()| store.connect()), [None, None, None]);
    for _ in 0..MOST_STEPS {
        if input.0.is_empty() {
            break;
        }
        let (step, mut command) = (input.byte(), input.pick(&SPECIMENS).clone());
        (0..step / 4 % 4).for_each(|_| input.edit(&mut command));
        match clients.get(step % 4) {
            Some(client) => {
                // A client that is blocked gives up, and puts back whatever it was served.
                drop(blocked[step % 4].take());
                blocked[step % 4] = specimens::start(client, command).err();
            }
            None => clock.advance(Duration::from_millis(1 << (step / 14))),
        }
    }
    blocked.into_iter().flatten().for_each(|command| _ = specimens::resume(command));
    specimens::audit(&store);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds: Vec<_> = (0..8).map(|kind| vec![kind]).collect();
    seeds.resize_with(SPECIMENS.len().div_ceil(6), || vec![6]);
    let count = seeds.len();
    for number in 0..SPECIMENS.len() {
        seeds[number % count].extend([number as u8 % 3, number as u8, (number >> 8) as u8]);
    }
    seeds
}
