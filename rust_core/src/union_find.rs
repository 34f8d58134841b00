//! Disjoint sets of numbered items.

#[derive(Clone, Debug, Default)]
pub struct UnionFind {
    parents: Vec<u32>,
    sizes: Vec<u32>,
}

impl UnionFind {
    /// Puts each of `count` items in a set of its own.
    pub fn restart(&mut self, count: usize) {
        self.parents.clear();
        self.parents.extend(0..count as u32);
        self.sizes.clear();
        self.sizes.resize(count, 1);
    }

    /// The item that stands for `item`'s set.
    #[inline(always)]
    pub fn find(&mut self, item: u32) -> u32 {
        // Nearly every path is this short, and steps taken blindly cost less than a mispredicted branch.
        let mut root = self.parents[self.parents[item as usize] as usize];
        while self.parents[root as usize] != root {
            let above = self.parents[self.parents[root as usize] as usize];
            self.parents[root as usize] = above;
            root = above;
        }
        self.parents[item as usize] = root;
        root
    }

    /// How many items the set that `root` stands for has.
    #[inline(always)]
    pub fn size(&self, root: u32) -> u32 {
        self.sizes[root as usize]
    }

    /// Joins the sets of two different roots, and returns the one that stays a root.
    #[inline(always)]
    pub fn join(&mut self, a: u32, b: u32) -> u32 {
        let (kept, gone) = std::hint::select_unpredictable(self.size(a) >= self.size(b), (a, b), (b, a));
        self.sizes[kept as usize] = self.size(a) + self.size(b);
        self.parents[gone as usize] = kept;
        kept
    }
}
