//! Causal graphs, and what follows from them.

/// A set of nodes, one bit each.
pub(super) type Set = u32;

pub(super) fn only(node: usize) -> Set {
    1 << node
}

pub(super) fn members(set: Set) -> impl Iterator<Item = usize> {
    (0..Set::BITS as usize).filter(move |node| set & only(*node) != 0)
}

/// Every subset of `set` that has `size` members.
pub(super) fn subsets(set: Set, size: u32) -> Vec<Set> {
    let smaller = std::iter::successors(Some(set), |subset| subset.checked_sub(1).map(|below| below & set));
    smaller.filter(|subset| subset.count_ones() == size).collect()
}

pub(super) const TREATMENT: usize = 0;
pub(super) const OUTCOME: usize = 1;

#[derive(Debug, Clone, Default)]
pub(super) struct Graph {
    /// One set for each node.
    pub children: Vec<Set>,
    pub hidden: Set,
    /// The study holds only those who were selected, so these are always conditioned on.
    pub selected: Set,
    /// Where the question is to carry a trial's result elsewhere: the node that tells the two places apart.
    pub site: Option<usize>,
}

impl Graph {
    pub(super) fn add_node(&mut self) -> usize {
        self.children.push(0);
        self.children.len() - 1
    }

    pub(super) fn add_edge(&mut self, from: usize, to: usize) {
        self.children[from] |= only(to);
    }

    pub(super) fn has_edge(&self, from: usize, to: usize) -> bool {
        self.children[from] & only(to) != 0
    }

    pub(super) fn are_joined(&self, one: usize, other: usize) -> bool {
        self.has_edge(one, other) || self.has_edge(other, one)
    }

    pub(super) fn nodes(&self) -> Set {
        only(self.children.len()) - 1
    }

    pub(super) fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.children
            .iter()
            .enumerate()
            .flat_map(|(from, children)| members(*children).map(move |to| (from, to)))
    }

    /// What an analyst can adjust for.
    pub(super) fn covariates(&self) -> Set {
        self.nodes()
            & !(only(TREATMENT) | only(OUTCOME) | self.hidden | self.selected | self.site.map_or(0, only))
    }

    /// With the node itself.
    pub(super) fn descendants(&self, node: usize) -> Set {
        members(self.children[node]).fold(only(node), |found, child| found | self.descendants(child))
    }

    /// Every path that visits no node twice, whichever way its arrows point.
    fn paths(&self, from: usize, to: usize) -> Vec<Vec<usize>> {
        let (mut found, mut open) = (Vec::new(), vec![vec![from]]);
        while let Some(path) = open.pop() {
            let last = path[path.len() - 1];
            if last == to {
                found.push(path);
                continue;
            }
            let next =
                members(self.nodes()).filter(|node| self.are_joined(last, *node) && !path.contains(node));
            open.extend(next.map(|node| [&path[..], &[node]].concat()));
        }
        found
    }

    /// The paths that `given` does not block.
    pub(super) fn open_paths(&self, from: usize, to: usize, given: Set) -> Vec<Vec<usize>> {
        let lets_through = |step: &[usize]| {
            let is_collider = self.has_edge(step[0], step[1]) && self.has_edge(step[2], step[1]);
            if is_collider { self.descendants(step[1]) & given != 0 } else { given & only(step[1]) == 0 }
        };
        let mut paths = self.paths(from, to);
        paths.retain(|path| path.windows(3).all(lets_through));
        paths
    }

    /// d-separation.
    pub(super) fn separates(&self, one: usize, other: usize, given: Set) -> bool {
        self.open_paths(one, other, given).is_empty()
    }

    /// Whether adjusting for `set` gives the treatment's total effect, by the complete adjustment criterion of
    /// Shpitser, VanderWeele and Robins. For a trial's result elsewhere, `set` must also make the site irrelevant
    /// to the outcome: Pearl and Bareinboim's S-admissibility.
    pub(super) fn is_sufficient(&self, set: Set) -> bool {
        let (given, effects) = (set | self.selected, self.descendants(TREATMENT));
        let on_causal_paths =
            members(effects & !only(TREATMENT)).filter(|node| self.descendants(*node) & only(OUTCOME) != 0);
        let forbidden = on_causal_paths.fold(0, |forbidden, node| forbidden | self.descendants(node));
        let is_causal = |path: &Vec<usize>| path.windows(2).all(|step| self.has_edge(step[0], step[1]));
        let is_transportable = |site| self.separates(site, OUTCOME, set | only(TREATMENT));
        given & forbidden == 0
            && self.open_paths(TREATMENT, OUTCOME, given).iter().all(is_causal)
            && self.site.is_none_or(is_transportable)
    }
}
