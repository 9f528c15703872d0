//! Choosing keys and items, and writing them into commands.

use std::collections::HashMap;
use std::iter;

use fastrand::Rng;

use crate::plan::Size;
use crate::support::words::Words;

/// What one call is about.
#[derive(Clone, Copy)]
pub struct Draw {
    key: usize,
    item: usize,
    serial: usize,
}

/// Commands, laid end to end as a server's input is.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    /// For each command, the lengths of its words.
    lengths: Vec<usize>,
    word_counts: Vec<usize>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.word_counts.len()
    }

    /// Gives `run` the commands, each as its words.
    pub fn with_commands<R>(&self, run: impl FnOnce(&[&[&[u8]]]) -> R) -> R {
        run(&cut(&cut(&self.bytes, &self.lengths), &self.word_counts))
    }
}

fn cut<'a, T>(mut whole: &'a [T], lengths: &[usize]) -> Vec<&'a [T]> {
    lengths.iter().map(|&length| whole.split_off(..length).expect("a part")).collect()
}

/// The source of one section's arguments. A clone repeats its draws.
#[derive(Clone)]
pub struct Dealer {
    pub size: Size,
    pub variables: HashMap<&'static [u8], Vec<u8>>,
    seed: u64,
    rng: Rng,
    /// The keys in random order, or if there is only one, its items.
    deck: Vec<usize>,
    dealt: usize,
    /// Values are windows on this.
    letters: Vec<u8>,
}

impl Dealer {
    pub fn new(size: Size, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let cards = if size.keys > 1 { size.keys } else { size.items - size.span + 1 };
        let mut deck: Vec<_> = (0..cards).collect();
        rng.shuffle(&mut deck);
        let letters = iter::repeat_with(|| rng.lowercase() as u8).take(size.bytes + 1000).collect();
        Self { size, variables: HashMap::new(), seed, rng, deck, dealt: 0, letters }
    }

    /// The most draws that a round may have, if it is not to repeat itself or use the data up.
    pub fn most_draws(&self) -> usize {
        let Size { keys, items, span, .. } = self.size;
        if keys > 1 { keys } else { items / span / 4 }.clamp(1, 1000)
    }

    pub fn deal(&mut self, count: usize) -> Vec<Draw> {
        let Size { keys, items, span, .. } = self.size;
        let next = || {
            self.dealt += 1;
            let card = self.deck[self.dealt % self.deck.len()];
            let (key, item) =
                if keys > 1 { (card, self.rng.usize(..=items - span)) } else { (0, card) };
            Draw { key, item, serial: 100_000_000 + self.dealt }
        };
        iter::repeat_with(next).take(count).collect()
    }

    /// The first `items` items of every key.
    pub fn every(&self, items: usize) -> Vec<Draw> {
        let of_key = |key| (0..items).map(move |item| Draw { key, item, serial: 0 });
        (0..self.size.keys).flat_map(of_key).collect()
    }

    pub fn shuffled(&self, mut draws: Vec<Draw>) -> Vec<Draw> {
        Rng::with_seed(self.seed).shuffle(&mut draws);
        draws
    }

    /// Writes out all the steps for each draw in turn.
    pub fn write(&self, steps: &[Words], draws: &[Draw]) -> Batch {
        let mut batch = Batch::default();
        for (draw, step) in draws.iter().flat_map(|draw| iter::repeat(draw).zip(steps)) {
            for word in step {
                let start = batch.bytes.len();
                self.write_word(word, *draw, &mut batch.bytes);
                batch.lengths.push(batch.bytes.len() - start);
            }
            batch.word_counts.push(step.len());
        }
        batch
    }

    fn write_word(&self, word: &[u8], draw: Draw, out: &mut Vec<u8>) {
        let mut parts = word.split(|&byte| byte == b'{');
        out.extend(parts.next().unwrap_or_default());
        for part in parts {
            let end = part.iter().position(|&byte| byte == b'}');
            match end.and_then(|end| self.write_blank(&part[..end], draw, out).map(|()| end)) {
                Some(end) => out.extend(&part[end + 1..]),
                None => out.extend(b"{".iter().chain(part)),
            }
        }
    }

    /// Fills in what stood between braces, unless it is no blank but a script's own text.
    fn write_blank(&self, blank: &[u8], draw: Draw, out: &mut Vec<u8>) -> Option<()> {
        let (name, other) = match blank {
            [name @ .., b'+', digit] => (name, usize::from(digit - b'0')),
            name => (name, 0),
        };
        let Size { keys, items, span, bytes, .. } = self.size;
        let key = (draw.key + other * 7919) % keys;
        let item = (draw.item + other * 7919) % items;
        let pick = |topic: usize, below: usize| {
            let place = (topic << 56 | draw.key << 28 | item) as u64;
            Rng::with_seed(self.seed ^ Rng::with_seed(place).u64(..)).usize(..below)
        };
        let mut number = |prefix: &str, number: usize, digits: usize| {
            let mut buffer = itoa::Buffer::new();
            let text = buffer.format(number);
            let zeros = iter::repeat_n(b'0', digits.saturating_sub(text.len()));
            out.extend(prefix.bytes().chain(zeros).chain(text.bytes()));
        };
        match name {
            b"k" => number("key:", key, 12),
            b"m" => number("member:", item, 9),
            b"mj" => number("member:", item + span - 1, 9),
            b"r" => number("member:", 2 * item + pick(0, 2), 9),
            b"i" => number("", item, 0),
            b"j" => number("", item + span - 1, 0),
            b"n" => number("", draw.serial, 0),
            b"items" => number("", items, 0),
            b"span" => number("", span, 0),
            b"byte" => number("", pick(draw.serial % 251, bytes), 0),
            b"bit" => number("", pick(draw.serial % 251, bytes * 8 - 8), 0),
            b"lon" | b"lat" => {
                let (topic, tens) = if name == b"lon" { (1, "1") } else { (2, "4") };
                number(tens, pick(topic, 10), 0);
                number(".", pick(topic + 2, 1_000_000), 6);
            }
            b"v" => out.extend(&self.letters[(key + item) % 1000..][..bytes]),
            _ => out.extend(self.variables.get(name)?),
        }
        Some(())
    }
}
