//! Finding the places in an area.
//!
//! The sorted set serves as a quadtree: a cell's members are one range of ranks, and a crowded
//! cell is looked at as its four quarters, of which those too far away are skipped.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::ops::Range;

use super::Coordinates;
use smallvec::SmallVec;

use super::cell::{Cell, FINEST};
use super::cover::cover;
use super::prefilter::Prefilter;
use super::query::{GeoSearch, Order, Place, Shape};
use crate::object::zset::ZSetView;
use crate::sort;

/// Measuring this many members costs less than splitting their cell.
const FEW: usize = 16;

/// The places around `center` that `query` asks for. Both must have been checked.
pub(crate) fn search(
    set: ZSetView<'_>,
    center: Coordinates,
    query: GeoSearch,
) -> Vec<Place<&[u8]>> {
    let area =
        Area { set, center, shape: query.shape, prefilter: Prefilter::new(center, query.shape) };
    let limit = query.limit.unwrap_or(usize::MAX);
    let implied = (query.limit.is_some() && !query.any).then_some(Order::NearestFirst);
    let order = query.order.or(implied);
    let roots = if set.len() <= FEW {
        // Reading a few scores once is quicker than searching the set for each edge.
        let mut scores = SmallVec::<[f64; FEW]>::new();
        set.iter::<false>(0..set.len()).for_each(|(_, score)| scores.push(score));
        area.roots(|edge| scores.iter().filter(|&&score| score < edge).count())
    } else {
        area.roots(|edge| area.rank_at(edge))
    };
    let candidates: usize = roots.iter().map(|root| root.ranks.len()).sum();

    let mut places = Vec::new();
    if order == Some(Order::NearestFirst) && !query.any && limit < candidates / 4 {
        places = area.nearest(roots, limit);
    } else {
        let enough = if query.any { limit } else { usize::MAX };
        roots.into_iter().for_each(|root| area.collect(root, enough, &mut places));
        if let Some(order) = order {
            // No distance is negative, so their bits sort as they do.
            let flip = if order == Order::FarthestFirst { u64::MAX } else { 0 };
            sort::by_key(&mut places, |place| place.distance.to_bits() ^ flip);
        }
        places.truncate(limit);
    }
    places.iter_mut().for_each(|place| place.distance /= query.unit.in_meters());
    places
}

struct Area<'a> {
    set: ZSetView<'a>,
    center: Coordinates,
    shape: Shape,
    prefilter: Prefilter,
}

/// A cell, and the members in it.
struct Patch {
    cell: Cell,
    ranks: Range<usize>,
    /// Which of the covering cells it lies in.
    root: usize,
}

type Roots = SmallVec<[Patch; 9]>;

impl Patch {
    fn is_small(&self) -> bool {
        self.ranks.len() <= FEW || self.cell.depth == FINEST
    }
}

impl<'a> Area<'a> {
    fn rank_at(&self, score: f64) -> usize {
        self.set.count_where(|other| other < score)
    }

    fn roots(&self, rank_at: impl Fn(f64) -> usize) -> Roots {
        let patch = |(root, cell): (usize, Cell)| {
            let [start, end] = cell.scores();
            Patch { cell, ranks: rank_at(start)..rank_at(end), root }
        };
        let cells = cover(self.center, self.shape).into_iter();
        cells.enumerate().map(patch).filter(|patch| !patch.ranks.is_empty()).collect()
    }

    /// The quarters that have members.
    fn quarters(&self, patch: &Patch) -> impl Iterator<Item = Patch> {
        let (cells, root) = (patch.cell.quarters(), patch.root);
        let [a, b, c] = [1, 2, 3].map(|at| self.rank_at(cells[at].scores()[0]));
        let ranks = [patch.ranks.start..a, a..b, b..c, c..patch.ranks.end];
        let quarters = cells.into_iter().zip(ranks).filter(|(_, ranks)| !ranks.is_empty());
        quarters.map(move |(cell, ranks)| Patch { cell, ranks, root })
    }

    /// The patch's members that are inside the area, with their ranks. Distances are in meters.
    fn matches(&self, patch: &Patch) -> impl Iterator<Item = (usize, Place<&'a [u8]>)> {
        let members = patch.ranks.clone().zip(self.set.iter::<false>(patch.ranks.clone()));
        members.filter_map(|(rank, (member, score))| {
            let coordinates = Coordinates::from_score(score);
            if !self.prefilter.passes(coordinates) {
                return None;
            }
            let distance = self.shape.measure(self.center, coordinates)?;
            Some((rank, Place { member, distance, coordinates, score }))
        })
    }

    /// Adds the patch's matches in order of score, until there are `enough` places.
    fn collect(&self, patch: Patch, enough: usize, places: &mut Vec<Place<&'a [u8]>>) {
        let wanted = enough - places.len();
        if wanted == 0 {
            return;
        }
        if patch.ranks.len() <= 8 * FEW || patch.is_small() {
            places.extend(self.matches(&patch).map(|(_, place)| place).take(wanted));
            return;
        }
        for quarter in self.quarters(&patch) {
            if quarter.cell.least_meters_from(self.center) <= self.shape.bound() {
                self.collect(quarter, enough, places);
            }
        }
    }

    /// Opens patches from near to far, until none can improve on the best `count` places.
    fn nearest(&self, roots: Roots, count: usize) -> Vec<Place<&'a [u8]>> {
        let by_distance = |patch: Patch| {
            let meters = patch.cell.least_meters_from(self.center);
            Reverse(Ranked { meters, tiebreak: (0, 0), item: patch })
        };
        let mut patches: BinaryHeap<_> = roots.into_iter().map(by_distance).collect();
        let mut best = BinaryHeap::with_capacity(count + 1);
        let mut horizon = self.shape.bound();
        while let Some(Reverse(Ranked { meters, item: patch, .. })) = patches.pop()
            && meters <= horizon
        {
            if !patch.is_small() {
                patches.extend(self.quarters(&patch).map(by_distance));
                continue;
            }
            for (rank, place) in self.matches(&patch) {
                if place.distance > horizon {
                    continue;
                }
                best.push(Ranked {
                    meters: place.distance,
                    tiebreak: (patch.root, rank),
                    item: place,
                });
                if best.len() > count {
                    best.pop();
                }
                if best.len() == count {
                    horizon = best.peek().map_or(f64::NEG_INFINITY, |worst| worst.meters);
                }
            }
        }
        best.into_sorted_vec().into_iter().map(|ranked| ranked.item).collect()
    }
}

/// Sorts by distance, and then as [`Area::collect`] would come across it.
struct Ranked<T> {
    meters: f64,
    tiebreak: (usize, usize),
    item: T,
}

impl<T> Ord for Ranked<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.meters.total_cmp(&other.meters).then(self.tiebreak.cmp(&other.tiebreak))
    }
}

impl<T> PartialOrd for Ranked<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Ranked<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for Ranked<T> {}
