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

    /// An item of the same set that is nearly always its root, found without a branch.
    #[inline(always)]
    pub fn ancestor(&mut self, item: u32) -> u32 {
        let parents = &mut self.parents[..];
        let ancestor = parents[parents[parents[item as usize] as usize] as usize];
        parents[item as usize] = ancestor;
        ancestor
    }

    /// The item that stands for `item`'s set.
    #[inline(always)]
    pub fn find(&mut self, item: u32) -> u32 {
        let parents = &mut self.parents[..];
        let mut root = parents[parents[item as usize] as usize];
        while parents[root as usize] != root {
            let above = parents[parents[root as usize] as usize];
            parents[root as usize] = above;
            root = above;
        }
        parents[item as usize] = root;
        root
    }

    /// How many items the set that `root` stands for has, or had when it last stood for one.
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
