//! A family's figures, as a table of ratios.

use std::fmt;

use crate::measure::Job;
use crate::options::Options;

pub const KEYLOFT: &str = "keyloft";
/// No workload counts for more than this in a mean.
const CAP: f64 = 4.0;
/// Within this, two figures are a tie.
pub const TIE: f64 = 1.05;

/// In every unit, less is better.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Nanoseconds,
    Bytes,
    Percent,
}

pub struct Family {
    pub name: &'static str,
    pub unit: Unit,
    pub jobs: fn(&Options) -> Vec<Job>,
}

pub struct Row {
    fixture: String,
    workload: String,
    figures: Vec<(&'static str, Vec<f64>)>,
}

impl Row {
    fn medians(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.figures.iter().map(|(contender, figures)| (*contender, figures[figures.len() / 2]))
    }

    fn ours(&self) -> Option<f64> {
        self.medians().find(|(contender, _)| *contender == KEYLOFT).map(|(_, figure)| figure)
    }

    fn best_peer(&self) -> Option<(&'static str, f64)> {
        self.medians().filter(|(name, _)| *name != KEYLOFT).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// How many times better keyloft is than the best peer.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.best_peer()?.1 / self.ours()?)
    }
}

pub struct Table {
    pub family: &'static Family,
    pub rows: Vec<Row>,
}

impl Table {
    pub fn new(family: &'static Family) -> Self {
        Self { family, rows: Vec::new() }
    }

    pub fn add(&mut self, fixture: &str, workload: &str, contender: &'static str, figure: f64) {
        let row = find_or_push(
            &mut self.rows,
            |row| row.fixture == fixture && row.workload == workload,
            || Row { fixture: fixture.into(), workload: workload.into(), figures: Vec::new() },
        );
        let (_, figures) = find_or_push(
            &mut row.figures,
            |(name, _)| *name == contender,
            || (contender, Vec::new()),
        );
        figures.insert(figures.partition_point(|&other| other < figure), figure);
    }

    pub fn geometric_mean(&self) -> f64 {
        let logs: Vec<_> =
            self.rows.iter().filter_map(Row::ratio).map(|ratio| ratio.min(CAP).ln()).collect();
        (logs.iter().sum::<f64>() / logs.len() as f64).exp()
    }
}

fn find_or_push<T>(
    items: &mut Vec<T>,
    is_it: impl Fn(&T) -> bool,
    new: impl FnOnce() -> T,
) -> &mut T {
    let at = items.iter().position(is_it).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    });
    &mut items[at]
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = match self.family.unit {
            Unit::Nanoseconds => "ns a call",
            Unit::Bytes => "bytes an item",
            Unit::Percent => "% missed",
        };
        let number = |figure: f64| format!("{figure:.*}", usize::from(figure < 100.0));
        writeln!(
            f,
            "| Data | Workload | keyloft, {unit} | Best peer | Ratio |\n|---|---|--:|--:|--:|"
        )?;
        let mut last_fixture = "";
        for row in &self.rows {
            let fixture = if row.fixture == last_fixture { "" } else { &row.fixture };
            last_fixture = &row.fixture;
            let ours = row.ours().map(number).unwrap_or_default();
            let peer = row.best_peer().map(|(name, figure)| format!("{name} {}", number(figure)));
            let ratio = row.ratio().map(|ratio| match ratio * TIE < 1.0 {
                true => format!("**{ratio:.2}**"),
                false => format!("{ratio:.2}"),
            });
            let (peer, ratio) = (peer.unwrap_or_default(), ratio.unwrap_or_default());
            writeln!(f, "| {fixture} | {} | {ours} | {peer} | {ratio} |", row.workload)?;
        }
        let behind =
            self.rows.iter().filter_map(Row::ratio).filter(|ratio| ratio * TIE < 1.0).count();
        let (name, mean, count) = (self.family.name, self.geometric_mean(), self.rows.len());
        writeln!(f, "\n{name}: geometric mean {mean:.2}, behind on {behind} of {count}.")
    }
}
