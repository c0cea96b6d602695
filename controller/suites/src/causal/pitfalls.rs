//! The twenty structures, and the graphs that are grown from them.

use super::graph::{Graph, OUTCOME, TREATMENT, members, only};
use super::numeric::Method::{self, *};
use fastrand::Rng;

pub(super) struct Pitfall {
    pub name: &'static str,
    pub family: &'static str,
    /// Pairs of cause and effect. `X` is the treatment and `Y` the outcome; `U` and `V` are not measured; `S`
    /// selects who is studied, and `T` tells a trial's site from another.
    edges: &'static str,
    pub method: Method,
}

const fn pitfall(name: &'static str, family: &'static str, edges: &'static str, method: Method) -> Pitfall {
    Pitfall { name, family, edges, method }
}

pub(super) const PITFALLS: [Pitfall; 20] = [
    pitfall("simpson", "confounding", "XY AX AY", Standardise),
    pitfall("indication", "confounding", "XY UA AX UY BX BY", AmongTreated),
    pitfall("proxy", "confounding", "XY AX AY AB", Standardise),
    pitfall("instrument", "confounding", "XY AX BX BY", Instrument),
    pitfall("reverse-causation", "confounding", "XY AX AY UA UY", AmongTreated),
    pitfall("m-bias", "colliders", "XY UX UA VA VY", Unconfounded),
    pitfall("butterfly", "colliders", "XY AX AC BC BY CX CY", Standardise),
    pitfall("collider-descendant", "colliders", "XY UX UA VA VY AB", Unconfounded),
    pitfall("common-effect", "colliders", "XY XA YA BX BY", Randomised),
    pitfall("berkson", "selection", "XY XS AS AY", Sampled),
    pitfall("confounding-with-selection", "selection", "XY AX AY XS BS BY", Sampled),
    pitfall("attrition", "selection", "XY XS AS UA UY", FollowUp),
    pitfall("volunteers", "selection", "XY AX AS BS BY", FollowUp),
    pitfall("overadjustment", "mediation", "XA AY XY BX BY", Randomised),
    pitfall("mediator-descendant", "mediation", "XA AY AB CX CY", Randomised),
    pitfall("birth-weight", "mediation", "XA AY UA UY XY", Randomised),
    pitfall("front-door", "mediation", "XY UA UY AX", FrontDoor),
    pitfall("time-varying", "time-and-place", "XY AB BX AX AY UB UY", TwoStages),
    pitfall("treatment-feedback", "time-and-place", "XY XA AB BY UA UY XB", TwoStages),
    pitfall("transport", "time-and-place", "XY TA AY TB BC CY XD DY", Transport),
];

/// So that four sets of one size can be offered.
const LEAST_COVARIATES: u32 = 5;

impl Pitfall {
    /// Its structure, mixed with further issues.
    pub(super) fn grow(&self, dice: &mut Rng) -> Graph {
        let (mut graph, mut letters) = (Graph { children: vec![0; 2], ..Graph::default() }, vec!['X', 'Y']);
        for pair in self.edges.split(' ') {
            let mut ends = [0; 2];
            for (end, letter) in ends.iter_mut().zip(pair.chars()) {
                *end = letters.iter().position(|known| *known == letter).unwrap_or_else(|| {
                    letters.push(letter);
                    graph.add_node()
                });
                match letter {
                    'U' | 'V' => graph.hidden |= only(*end),
                    'S' => graph.selected |= only(*end),
                    'T' => graph.site = Some(*end),
                    _ => {}
                }
            }
            graph.add_edge(ends[0], ends[1]);
        }
        while graph.covariates().count_ones() < LEAST_COVARIATES {
            add_issue(&mut graph, dice);
        }
        graph
    }
}

fn add_issue(graph: &mut Graph, dice: &mut Rng) {
    let other = dice.choice(members(graph.covariates()).collect::<Vec<_>>()).unwrap_or(OUTCOME);
    let new = graph.add_node();
    // A trial's treatment has no causes, and its site stands where they would.
    let cause = graph.site.map_or((new, TREATMENT), |site| (site, new));
    let issues: [&[(usize, usize)]; 6] = [
        &[cause, (new, OUTCOME)],
        &[(TREATMENT, new), (new, OUTCOME)],
        &[(TREATMENT, new), (OUTCOME, new)],
        &[cause],
        &[(new, OUTCOME)],
        &[(other, new)],
    ];
    issues[dice.usize(..issues.len())].iter().for_each(|&(from, to)| graph.add_edge(from, to));
}

/// The graph with one more arrow, which leaves what comes before and after the treatment as it was.
pub(super) fn twist(graph: &Graph, dice: &mut Rng) -> Option<(Graph, (usize, usize))> {
    let (from, to) = (dice.usize(..graph.children.len()), dice.usize(..graph.children.len()));
    let is_fixed = Some(to) == graph.site
        || graph.hidden & only(to) != 0
        || graph.selected & only(from) != 0
        || (graph.site.is_some() && to == TREATMENT);
    if is_fixed || graph.are_joined(from, to) || graph.descendants(to) & only(from) != 0 {
        return None;
    }
    let mut twisted = graph.clone();
    twisted.add_edge(from, to);
    (twisted.descendants(TREATMENT) == graph.descendants(TREATMENT)).then_some((twisted, (from, to)))
}
