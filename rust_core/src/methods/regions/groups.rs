//! The groups of regions that are proposed: all that a grouping forms, and all that it considers.

use std::cell::RefCell;

use crate::segmentation::graph::{Border, Region};
use crate::segmentation::grouping::{Criterion, Grouping};
use crate::segmentation::hierarchy::Cut;

/// Pairs that fall apart earlier in the grouping are too many, and seldom objects.
const MOST_RIVALS_OF_PAIRS: u32 = 200;

/// A starting region, or two neighbouring groups together.
#[derive(Clone, Copy)]
pub struct Group {
    pub region: Region,
    /// With all other regions; the picture's own rim is no part of it.
    pub outline: Border,
    /// Their places among the groups.
    pub parts: Option<[u32; 2]>,
    /// The smaller part's share of the area.
    pub balance: f32,
    /// Whether it comes from the contour hierarchy, and not from colour and size.
    pub by_contours: bool,
    /// Whether the grouping formed it, and did not only consider it.
    pub formed: bool,
    /// How many regions were left when it, or else one of its parts, was merged into another.
    pub rivals: u32,
}

/// Lists the starting regions, so that region and group numbers agree.
pub fn start(cut: &Cut, borders: &[(u32, u32, Border)], groups: &mut Vec<Group>) {
    let (outline, rivals) = (Border::default(), u32::MAX);
    let alone = |&region| Group {
        region,
        outline,
        parts: None,
        balance: 0.0,
        by_contours: false,
        formed: true,
        rivals,
    };
    groups.clear();
    groups.extend(cut.regions.iter().map(alone));
    for &(a, b, border) in borders {
        for end in [a, b] {
            groups[end as usize].outline = groups[end as usize].outline.pooled(border);
        }
    }
}

/// A node of one tree: a starting region, or the result of a merge.
#[derive(Clone, Copy)]
struct Node {
    /// The merge that ended it.
    end: u32,
    group: u32,
}

/// Notes each pair of nodes that a criterion is asked to price.
struct Witness<C> {
    criterion: C,
    nodes: Vec<Node>,
    node_of: Vec<u32>,
    pairs: RefCell<Vec<(u32, u32, Border)>>,
}

impl<C: Criterion<Border = Border>> Criterion for Witness<C> {
    type Border = Border;

    fn cost(&self, a: u32, b: u32, border: &Border) -> f32 {
        self.pairs.borrow_mut().push((self.node_of[a as usize], self.node_of[b as usize], *border));
        self.criterion.cost(a, b, border)
    }

    fn join(&mut self, kept: u32, gone: u32) {
        let merge = (self.nodes.len() - self.node_of.len()) as u32;
        for region in [kept, gone] {
            self.nodes[self.node_of[region as usize] as usize].end = merge;
        }
        self.node_of[kept as usize] = self.nodes.len() as u32;
        self.nodes.push(Node { end: merge + 1, group: 0 });
        self.criterion.join(kept, gone);
    }

    fn pool(a: Border, b: Border) -> Border {
        a.pooled(b)
    }
}

/// Groups the first `count` of `groups` by one criterion, and appends the groups that this gives.
pub fn add_tree(
    criterion: impl Criterion<Border = Border>,
    count: usize,
    borders: &[(u32, u32, Border)],
    grouping: &mut Grouping<Border>,
    groups: &mut Vec<Group>,
) {
    let nodes = (0..count as u32).map(|group| Node { end: 0, group }).collect();
    let mut witness =
        Witness { criterion, nodes, node_of: (0..count as u32).collect(), pairs: RefCell::default() };
    grouping.run(&mut witness, count, borders.iter().copied());
    let Witness { mut nodes, pairs, .. } = witness;
    let rivals = |node: Node| count as u32 - node.end;
    for (group, &node) in groups.iter_mut().zip(&nodes[..count]) {
        group.rivals = group.rivals.min(rivals(node));
    }
    // A pair is priced after both its nodes were formed, so their groups are known by then.
    for (a, b, seam) in pairs.into_inner() {
        let (a, b) = (nodes[a as usize], nodes[b as usize]);
        let (formed, mut rivals_left) = (a.end == b.end, rivals(a).max(rivals(b)));
        if formed {
            let parent = &mut nodes[count + a.end as usize];
            (parent.group, rivals_left) = (groups.len() as u32, rivals(*parent));
        } else if rivals_left > MOST_RIVALS_OF_PAIRS {
            continue;
        }
        let (first, second) = (&groups[a.group as usize], &groups[b.group as usize]);
        let twice_out = Border { length: -2.0 * seam.length, strength: -2.0 * seam.strength };
        let (region, outline) =
            (first.region.joined(&second.region), first.outline.pooled(second.outline).pooled(twice_out));
        let (parts, balance) =
            (Some([a.group, b.group]), first.region.area.min(second.region.area) / region.area);
        groups.push(Group {
            region,
            outline,
            parts,
            balance,
            by_contours: false,
            formed,
            rivals: rivals_left,
        });
    }
}
