//! A graph, told as a study.

use super::graph::{Graph, OUTCOME, Set, TREATMENT, members, only};
use fastrand::Rng;

pub(super) struct Setting {
    pub units: &'static str,
    pub treatment: &'static str,
    pub outcome: &'static str,
    /// Fixed before the treatment.
    before: [&'static str; 8],
    after: [&'static str; 5],
}

pub(super) const SETTINGS: [Setting; 5] = [
    Setting {
        units: "patients",
        treatment: "drug use",
        outcome: "recovery",
        before: [
            "prior fitness",
            "diet quality",
            "sleep habits",
            "stress level",
            "body weight",
            "alcohol use",
            "work hours",
            "family support",
        ],
        after: ["later appetite", "clinic visits", "later energy", "days off work", "pill refills"],
    },
    Setting {
        units: "pupils",
        treatment: "tutoring",
        outcome: "graduation",
        before: [
            "prior grades",
            "home library",
            "parent help",
            "early interest",
            "sleep habits",
            "peer group",
            "reading speed",
            "screen time",
        ],
        after: ["later effort", "club activity", "later morale", "mentor visits", "library visits"],
    },
    Setting {
        units: "farms",
        treatment: "irrigation",
        outcome: "harvest success",
        before: [
            "soil quality",
            "farm savings",
            "seed quality",
            "farmer skill",
            "past yields",
            "credit access",
            "machinery age",
            "crew size",
        ],
        after: ["later weeding", "pest damage", "later spending", "storage needs", "market trips"],
    },
    Setting {
        units: "shops",
        treatment: "advertising",
        outcome: "sales growth",
        before: [
            "past revenue",
            "floor space",
            "staff skill",
            "price level",
            "foot traffic",
            "stock range",
            "owner effort",
            "cash reserves",
        ],
        after: ["later reviews", "web visits", "later hiring", "queue length", "press coverage"],
    },
    Setting {
        units: "software teams",
        treatment: "pair programming",
        outcome: "timely delivery",
        before: [
            "team seniority",
            "code quality",
            "project budget",
            "team size",
            "past velocity",
            "tool quality",
            "client pressure",
            "early planning",
        ],
        after: ["later morale", "review speed", "later overtime", "meeting hours", "bug reports"],
    },
];

/// "a", "a and b", "a, b and c".
pub(super) fn listed(names: &[&str]) -> String {
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

pub(super) struct Story {
    setting: &'static Setting,
    /// One for each node.
    pub names: Vec<&'static str>,
}

impl Story {
    pub(super) fn new(graph: &Graph, setting: &'static Setting, dice: &mut Rng) -> Option<Self> {
        let (mut before, mut after) = (setting.before.to_vec(), setting.after.to_vec());
        dice.shuffle(&mut before);
        dice.shuffle(&mut after);
        let name = |node| match node {
            TREATMENT => Some(setting.treatment),
            OUTCOME => Some(setting.outcome),
            _ if graph.selected & only(node) != 0 => Some("entry into the records"),
            _ if graph.site == Some(node) => Some("the region"),
            _ if graph.descendants(TREATMENT) & only(node) != 0 => after.pop(),
            _ => before.pop(),
        };
        Some(Self { setting, names: members(graph.nodes()).map(name).collect::<Option<_>>()? })
    }

    /// By the alphabet, so that the order tells nothing.
    pub(super) fn named(&self, set: Set) -> String {
        let mut names: Vec<_> = members(set).map(|node| self.names[node]).collect();
        names.sort_unstable();
        listed(&names)
    }

    pub(super) fn tell(&self, graph: &Graph, dice: &mut Rng) -> String {
        let Setting { units, treatment, outcome, .. } = self.setting;
        let opening = match graph.site {
            Some(_) => format!(
                "A trial assigned {treatment} at random to {units} in one region. Its effect on {outcome} is wanted \
                 for another region, where only the covariates have been surveyed."
            ),
            None => format!(
                "A study of {units} asks how {treatment} changes {outcome}. Nothing was assigned at random."
            ),
        };
        let causes = members(graph.nodes()).filter(|node| graph.children[*node] != 0);
        let mut facts: Vec<_> = causes
            .map(|node| format!("- Of {}: on {}.", self.names[node], self.named(graph.children[node])))
            .collect();
        dice.shuffle(&mut facts);
        let mut story = format!(
            "{opening} These are the direct effects, and there are no others:\n\n{}\n",
            facts.join("\n")
        );
        if graph.hidden != 0 {
            story += &format!("\nNobody has measured {}.", self.named(graph.hidden));
        }
        if graph.selected != 0 {
            story += &format!("\nThe data hold only those {units} that entered the records.");
        }
        if graph.site.is_none() {
            story += "\nEach effect is the same size for all, and the sample is very large.";
        }
        story.trim_end().to_owned()
    }

    /// What adjusting is meant to give.
    pub(super) fn aim(&self, graph: &Graph) -> String {
        let Setting { treatment, outcome, .. } = self.setting;
        let place = if graph.site.is_some() { " in the other region" } else { "" };
        format!("the total effect of {treatment} on {outcome}{place} without bias")
    }
}
