//! Cuts a failing episode down to the steps and arguments that matter.

use crate::episode::{Episode, Step};
use crate::generate::is_safe;
use crate::support::START_MS;

/// About how many steps may be replayed for one failure.
const BUDGET: usize = 25_000;

/// Shrinks an episode for as long as `fails` holds.
pub fn shrink(mut episode: Episode, mut fails: impl FnMut(&Episode) -> bool) -> Episode {
    let mode = episode.mode;
    let mut budget = BUDGET;
    let mut fails = |steps: &[Step]| {
        budget = budget.saturating_sub(steps.len() + 20);
        budget > 0 && fails(&Episode { mode, steps: steps.to_vec() })
    };
    for _ in 0..2 {
        episode.steps = cut(episode.steps, &mut fails);
        for index in 0..episode.steps.len() {
            let Step::Command(words) = episode.steps[index].clone() else { continue };
            let mut candidate = episode.steps.clone();
            let with_args = |args: &[Vec<u8>]| [&words[..1], args].concat();
            let args = cut(words[1..].to_vec(), |args| {
                candidate[index] = Step::Command(with_args(args));
                is_safe(&with_args(args), START_MS) && fails(&candidate)
            });
            episode.steps[index] = Step::Command(with_args(&args));
        }
    }
    episode
}

/// Removes runs of items, long ones first. Gives up on the short ones in a list that stays long,
/// since the failure then depends on its size.
pub fn cut<T: Clone>(mut items: Vec<T>, mut fails: impl FnMut(&[T]) -> bool) -> Vec<T> {
    let mut run = items.len().next_power_of_two();
    while run > 0 && items.len() <= run * 64 {
        let mut end = items.len();
        while end > 0 {
            let start = end.saturating_sub(run);
            let candidate = [&items[..start], &items[end..]].concat();
            if fails(&candidate) {
                items = candidate;
                end = start;
            } else {
                end = if run <= 2 { end - 1 } else { start };
            }
        }
        run /= 2;
    }
    items
}
