//! Greedy hierarchical grouping: the cheapest pair of neighbours merges, until no neighbours are left.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::segmentation::graph::pair_key;

/// What merging costs, and what it does to the regions' own statistics.
pub trait Criterion {
    type Border: Copy;
    /// If true, a merge takes time for the borders of the region with fewer only, which makes the whole
    /// n log n on any graph. If false, it prices every border of the merged region again.
    const BORDER_ALONE_DECIDES: bool = false;

    /// Must not depend on which region is named first.
    fn cost(&self, a: u32, b: u32, border: &Self::Border) -> f32;
    /// `kept` names the merged region from now on.
    fn join(&mut self, kept: u32, gone: u32);
    /// Two borders between the same regions, as one.
    fn pool(a: Self::Border, b: Self::Border) -> Self::Border;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merge {
    pub kept: u32,
    pub gone: u32,
    pub cost: f32,
}

const NONE: u32 = u32::MAX;
const DEAD: u64 = u64::MAX;

struct Edge<B> {
    ends: [u32; 2],
    /// For each end, the next link in its region's list. A link is twice an edge's number, plus the end.
    next: [u32; 2],
    /// The cost above the edge's number, so that ties go to the earlier edge.
    rank: u64,
    border: B,
}

#[derive(Clone, Copy)]
struct Node {
    first: u32,
    degree: u32,
    /// The rank under which the region waits in the heap.
    queued: u64,
}

/// Scratch space for borders of type `B`.
pub struct Grouping<B> {
    edges: Vec<Edge<B>>,
    nodes: Vec<Node>,
    by_ends: FxHashMap<u64, u32>,
    /// Ranks, each with the region whose cheapest edge it was, or with `NONE` where edges wait one by one.
    heap: BinaryHeap<Reverse<u128>>,
    merges: Vec<Merge>,
}

impl<B> Default for Grouping<B> {
    fn default() -> Self {
        let (edges, nodes, by_ends, heap, merges) = Default::default();
        Self { edges, nodes, by_ends, heap, merges }
    }
}

/// Turns a float's bits into a number of the same order, and back.
fn reorder(bits: u32) -> u32 {
    bits ^ ((bits as i32 >> 31) as u32 >> 1)
}

fn cost_of(rank: u64) -> f32 {
    f32::from_bits(reorder((rank >> 32) as u32 ^ 1 << 31))
}

impl<B: Copy> Grouping<B> {
    /// The merges in order. Repeats of a pair among `borders` are pooled; a region's with itself is ignored.
    pub fn run<C: Criterion<Border = B>>(
        &mut self,
        criterion: &mut C,
        regions: usize,
        borders: impl IntoIterator<Item = (u32, u32, B)>,
    ) -> &[Merge] {
        self.run_while(criterion, regions, borders, |_, _| true)
    }

    /// Stops before the first merge that is not `wanted`, given the regions that are left and its cost.
    pub fn run_while<C: Criterion<Border = B>>(
        &mut self,
        criterion: &mut C,
        regions: usize,
        borders: impl IntoIterator<Item = (u32, u32, B)>,
        wanted: impl Fn(usize, f32) -> bool,
    ) -> &[Merge] {
        self.build::<C>(regions, borders);
        (0..self.edges.len()).for_each(|edge| self.price(criterion, edge));
        if !C::BORDER_ALONE_DECIDES {
            (0..regions as u32).for_each(|region| self.queue_cheapest(region, None::<&C>));
        }
        while self.merges.len() + 1 < regions
            && let Some(Reverse(entry)) = self.heap.pop()
        {
            let (rank, region) = ((entry >> 64) as u64, entry as u32);
            if self.edges[rank as u32 as usize].rank == rank {
                if !wanted(regions - self.merges.len(), cost_of(rank)) {
                    break;
                }
                self.merge(criterion, rank);
            }
            if region != NONE && self.nodes[region as usize].queued == rank {
                self.queue_cheapest(region, None::<&C>);
            }
        }
        &self.merges
    }

    fn build<C: Criterion<Border = B>>(
        &mut self,
        regions: usize,
        borders: impl IntoIterator<Item = (u32, u32, B)>,
    ) {
        self.edges.clear();
        self.by_ends.clear();
        self.heap.clear();
        self.merges.clear();
        self.nodes.clear();
        self.nodes.resize(regions, Node { first: NONE, degree: 0, queued: DEAD });
        for (a, b, border) in borders.into_iter().filter(|(a, b, _)| a != b) {
            let number = *self.by_ends.entry(pair_key(a, b)).or_insert(self.edges.len() as u32);
            if let Some(known) = self.edges.get_mut(number as usize) {
                known.border = C::pool(known.border, border);
            } else {
                let next = [self.prepend(a, 2 * number), self.prepend(b, 2 * number + 1)];
                self.edges.push(Edge { ends: [a, b], next, rank: DEAD, border });
            }
        }
    }

    /// Returns the link that was first.
    fn prepend(&mut self, region: u32, link: u32) -> u32 {
        let node = &mut self.nodes[region as usize];
        node.degree += 1;
        std::mem::replace(&mut node.first, link)
    }

    #[inline(always)]
    fn price<C: Criterion<Border = B>>(&mut self, criterion: &C, number: usize) {
        let edge = &mut self.edges[number];
        let cost = criterion.cost(edge.ends[0], edge.ends[1], &edge.border);
        edge.rank = u64::from(reorder(cost.to_bits()) ^ 1 << 31) << 32 | number as u64;
        if C::BORDER_ALONE_DECIDES {
            self.heap.push(Reverse(u128::from(edge.rank) << 64 | u128::from(NONE)));
        }
    }

    /// Also unlinks the region's dead edges and, given a criterion, prices the others again.
    #[inline(always)]
    fn queue_cheapest<C: Criterion<Border = B>>(&mut self, region: u32, criterion: Option<&C>) {
        let mut link = std::mem::replace(&mut self.nodes[region as usize].first, NONE);
        let (mut first, mut cheapest) = (NONE, DEAD);
        while link != NONE {
            let (number, end) = (link as usize / 2, link as usize % 2);
            let next = std::mem::replace(&mut self.edges[number].next[end], first);
            if self.edges[number].rank != DEAD {
                if let Some(criterion) = criterion {
                    self.price(criterion, number);
                }
                (first, cheapest) = (link, cheapest.min(self.edges[number].rank));
            }
            link = next;
        }
        let node = &mut self.nodes[region as usize];
        (node.first, node.queued) = (first, cheapest);
        if cheapest != DEAD {
            self.heap.push(Reverse(u128::from(cheapest) << 64 | u128::from(region)));
        }
    }

    fn merge<C: Criterion<Border = B>>(&mut self, criterion: &mut C, rank: u64) {
        let edge = &mut self.edges[rank as u32 as usize];
        edge.rank = DEAD;
        let [a, b] = edge.ends;
        let (kept, gone) =
            if self.nodes[a as usize].degree >= self.nodes[b as usize].degree { (a, b) } else { (b, a) };
        self.by_ends.remove(&pair_key(a, b));
        self.merges.push(Merge { kept, gone, cost: cost_of(rank) });
        criterion.join(kept, gone);

        let mut next = self.nodes[gone as usize].first;
        self.nodes[gone as usize].queued = DEAD;
        self.nodes[kept as usize].degree -= 1;
        while next != NONE {
            let (link, number, end) = (next, next as usize / 2, next as usize % 2);
            let Edge { ends, rank, border, .. } = self.edges[number];
            next = self.edges[number].next[end];
            if rank == DEAD {
                continue;
            }
            let neighbour = ends[1 - end];
            self.by_ends.remove(&pair_key(gone, neighbour));
            match self.by_ends.entry(pair_key(kept, neighbour)) {
                Entry::Occupied(twin) => {
                    let twin = *twin.get() as usize;
                    self.edges[twin].border = C::pool(self.edges[twin].border, border);
                    self.edges[number].rank = DEAD;
                    self.nodes[neighbour as usize].degree -= 1;
                    if C::BORDER_ALONE_DECIDES {
                        self.price(criterion, twin);
                    }
                }
                Entry::Vacant(place) => {
                    place.insert(number as u32);
                    self.edges[number].ends[end] = kept;
                    self.edges[number].next[end] = self.prepend(kept, link);
                }
            }
        }
        if !C::BORDER_ALONE_DECIDES {
            self.queue_cheapest(kept, Some(&*criterion));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// Mean border strength, and unless `ALONE`, the regions' sizes.
    struct Mean<const ALONE: bool>(Vec<f32>);

    impl<const ALONE: bool> Criterion for Mean<ALONE> {
        type Border = [i32; 2];
        const BORDER_ALONE_DECIDES: bool = ALONE;

        fn cost(&self, a: u32, b: u32, &[sum, count]: &[i32; 2]) -> f32 {
            sum as f32 / count as f32
                + if ALONE { 0.0 } else { self.0[a as usize] * self.0[b as usize] % 7.0 }
        }
        fn join(&mut self, kept: u32, gone: u32) {
            self.0[kept as usize] += self.0[gone as usize];
        }
        fn pool(a: [i32; 2], b: [i32; 2]) -> [i32; 2] {
            [a[0] + b[0], a[1] + b[1]]
        }
    }

    fn check<const ALONE: bool>(grouping: &mut Grouping<[i32; 2]>, mut borders: Vec<(u32, u32, [i32; 2])>) {
        let merges = grouping.run(&mut Mean::<ALONE>(vec![1.0; 30]), 30, borders.iter().copied());
        let mut criterion = Mean::<ALONE>(vec![1.0; 30]);
        for &Merge { kept, gone, cost } in merges {
            let mut pooled = BTreeMap::new();
            for &(a, b, border) in borders.iter().filter(|(a, b, _)| a != b) {
                let sum = pooled.entry((a.min(b), a.max(b))).or_default();
                *sum = Mean::<ALONE>::pool(*sum, border);
            }
            assert_eq!(cost, criterion.cost(kept, gone, &pooled[&(kept.min(gone), kept.max(gone))]));
            assert!(pooled.iter().all(|(&(a, b), border)| criterion.cost(a, b, border) >= cost));
            criterion.join(kept, gone);
            borders
                .iter_mut()
                .flat_map(|(a, b, _)| [a, b])
                .filter(|end| **end == gone)
                .for_each(|end| *end = kept);
        }
        assert!(borders.iter().all(|(a, b, _)| a == b));
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn every_merge_is_the_cheapest_there_is(borders in prop::collection::vec((0..30_u32, 0..30_u32, [-9..9, 1..3]), 0..120)) {
            let mut grouping = Grouping::default();
            check::<true>(&mut grouping, borders.clone());
            check::<false>(&mut grouping, borders);
        }
    }
}
