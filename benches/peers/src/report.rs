//! A family's figures as a table of ratios, and the means of all families.

use std::fmt;

use crate::measure::{Figure, Job};
use crate::options::Options;

pub const KEYLOFT: &str = "keyloft";
pub const LRU: &str = "LRU";
/// No workload counts for more than this in a mean.
const CAP: f64 = 4.0;
/// Within this, two figures are a tie.
pub const TIE: f64 = 1.05;
/// A ratio under this is a clear loss.
const LOSS: f64 = 0.85;
/// A smaller figure counts as this, so that a cache that never misses still has a ratio.
const FLOOR: f64 = 1.0;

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
    /// The table shows the best of each of these.
    pub columns: &'static [Peers],
    pub means: &'static [Mean],
}

/// Some of the contenders, chosen by name.
pub struct Peers {
    pub title: &'static str,
    pub includes: fn(&str) -> bool,
}

/// A geometric mean of the ratios of some rows to some peers.
pub struct Mean {
    pub title: &'static str,
    pub peers: Peers,
    pub includes: fn(&Row) -> bool,
}

pub struct Row {
    pub fixture: String,
    workload: String,
    /// Each contender's, in rising order.
    figures: Vec<(&'static str, Vec<Figure>)>,
}

impl Row {
    fn medians(&self) -> impl Iterator<Item = (&'static str, Figure)> {
        self.figures.iter().map(|(contender, figures)| (*contender, figures[figures.len() / 2]))
    }

    fn median(&self, contender: &str) -> Option<Figure> {
        self.medians().find(|(name, _)| *name == contender).map(|(_, figure)| figure)
    }

    fn best(&self, peers: &Peers) -> Option<(&'static str, Figure)> {
        let peers = self.medians().filter(|(name, _)| *name != KEYLOFT && (peers.includes)(name));
        peers.min_by(|a, b| a.1.value.total_cmp(&b.1.value))
    }

    /// How many times better keyloft is than the best of `peers`.
    fn ratio(&self, peers: &Peers) -> Option<f64> {
        Some(self.best(peers)?.1.value.max(FLOOR) / self.median(KEYLOFT)?.value.max(FLOOR))
    }

    pub fn is_threaded(&self) -> bool {
        self.medians().any(|(_, figure)| figure.hop.is_some())
    }
}

pub struct Table {
    pub family: &'static Family,
    rows: Vec<Row>,
}

impl Table {
    pub fn new(family: &'static Family) -> Self {
        Self { family, rows: Vec::new() }
    }

    pub fn add(&mut self, fixture: &str, workload: &str, contender: &'static str, figure: Figure) {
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
        figures.insert(figures.partition_point(|other| other.value < figure.value), figure);
    }

    /// The title and the ratios of each of the family's means that was measured.
    pub fn means(&self) -> impl Iterator<Item = (&'static str, Vec<f64>)> {
        let ratios = |mean: &Mean| {
            let rows = self.rows.iter().filter(|row| (mean.includes)(row));
            (mean.title, rows.filter_map(|row| row.ratio(&mean.peers)).collect::<Vec<_>>())
        };
        self.family.means.iter().map(ratios).filter(|(_, ratios)| !ratios.is_empty())
    }

    /// The row where keyloft misses most beyond LRU, and by how many requests in 100.
    fn worst_gap_to_lru(&self) -> Option<(&Row, f64)> {
        let gap = |row: &Row| Some(row.median(KEYLOFT)?.value - row.median(LRU)?.value);
        let gaps = self.rows.iter().filter_map(|row| Some((row, gap(row)?)));
        gaps.max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.min(CAP).ln()).sum::<f64>() / ratios.len() as f64).exp()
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
        let Family { unit, columns, .. } = self.family;
        let unit = match unit {
            Unit::Nanoseconds => "ns a call",
            Unit::Bytes => "bytes an item",
            Unit::Percent => "% missed",
        };
        write!(f, "| Data | Workload | keyloft, {unit} |")?;
        columns.iter().try_for_each(|peers| write!(f, " {} | Ratio |", peers.title))?;
        writeln!(f, "\n|---|---|--:|{}", "--:|--:|".repeat(columns.len()))?;
        let mut last_fixture = "";
        for row in &self.rows {
            let fixture = if row.fixture == last_fixture { "" } else { &row.fixture };
            last_fixture = &row.fixture;
            let ours = row.median(KEYLOFT).map(cell).unwrap_or_default();
            write!(f, "| {fixture} | {} | {ours} |", row.workload)?;
            for peers in *columns {
                let best = row.best(peers).map(|(name, figure)| format!("{name} {}", cell(figure)));
                let ratio = row.ratio(peers).map(|ratio| match ratio * TIE < 1.0 {
                    true => format!("**{ratio:.2}**"),
                    false => format!("{ratio:.2}"),
                });
                write!(f, " {} | {} |", best.unwrap_or_default(), ratio.unwrap_or_default())?;
            }
            writeln!(f)?;
        }
        if let Some((Row { fixture, workload, .. }, gap)) = self.worst_gap_to_lru() {
            writeln!(
                f,
                "\nThe worst gap to LRU is {gap:+.1} misses in 100: {fixture}, {workload}."
            )?;
        }
        Ok(())
    }
}

fn cell(Figure { value, hop }: Figure) -> String {
    let hop = hop.map(|hop| format!(" (hop {hop:.0})")).unwrap_or_default();
    format!("{value:.*}{hop}", usize::from(value < 100.0))
}

/// One table of every family's means.
pub fn summary(tables: &[Table]) -> String {
    let mut text =
        format!("| Family | Geometric mean | Rows | Behind on | Under {LOSS}x | Worst |\n");
    text += "|---|--:|--:|--:|--:|--:|\n";
    for (title, ratios) in tables.iter().flat_map(Table::means) {
        let under = |bar: f64| ratios.iter().filter(|&&ratio| ratio < bar).count();
        let (mean, rows) = (geometric_mean(&ratios), ratios.len());
        let (behind, lost) = (under(1.0 / TIE), under(LOSS));
        let worst = ratios.iter().copied().fold(f64::INFINITY, f64::min);
        text += &format!("| {title} | {mean:.2}x | {rows} | {behind} | {lost} | {worst:.2}x |\n");
    }
    text
}
