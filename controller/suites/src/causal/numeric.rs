//! Questions on a table of counts. Wrong options are what the wrong methods give.

use super::story::Setting;
use super::{Case, OPTIONS, Question};
use fastrand::Rng;

/// Between any two options, in percentage points. It is far above what rounding on the way can do.
const LEAST_GAP: f64 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Method {
    Standardise,
    AmongTreated,
    /// The groups differ in a collider, which must be left alone.
    Unconfounded,
    /// The groups differ in an effect of the treatment, which must be left alone.
    Randomised,
    Transport,
    FollowUp,
    Sampled,
    Instrument,
    FrontDoor,
    TwoStages,
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub count: f64,
    pub successes: f64,
}

/// By treatment, then by group. 1 is yes.
#[derive(Clone, Copy)]
pub(super) struct Counts(pub [[Cell; 2]; 2]);

fn mix(share_of_one: f64, value: impl Fn(usize) -> f64) -> f64 {
    (1.0 - share_of_one) * value(0) + share_of_one * value(1)
}

fn contrast(value: impl Fn(usize) -> f64) -> f64 {
    value(1) - value(0)
}

impl Counts {
    fn random(dice: &mut Rng) -> Self {
        let mut cell = || {
            let count = f64::from(100 * dice.u32(1..=9));
            Cell { count, successes: (count * f64::from(dice.u32(2..=18)) / 20.0).round() }
        };
        Self([[cell(), cell()], [cell(), cell()]])
    }

    fn rate(&self, treated: usize, group: usize) -> f64 {
        self.0[treated][group].successes / self.0[treated][group].count
    }

    fn arm(&self, treated: usize) -> f64 {
        self.0[treated][0].count + self.0[treated][1].count
    }

    /// Of group 1 within an arm.
    fn share_in(&self, treated: usize) -> f64 {
        self.0[treated][1].count / self.arm(treated)
    }

    fn treated_share(&self) -> f64 {
        self.arm(1) / (self.arm(0) + self.arm(1))
    }

    fn arm_rate(&self, treated: usize) -> f64 {
        mix(self.share_in(treated), |group| self.rate(treated, group))
    }

    pub(super) fn crude(&self) -> f64 {
        contrast(|treated| self.arm_rate(treated))
    }

    /// For a population of which `share` is in group 1.
    fn weighted(&self, share: f64) -> f64 {
        mix(share, |group| contrast(|treated| self.rate(treated, group)))
    }

    pub(super) fn standardised(&self) -> f64 {
        self.weighted(mix(self.treated_share(), |treated| self.share_in(treated)))
    }

    /// With the groups as the mediator.
    pub(super) fn front_door(&self) -> f64 {
        let outcome = |group| mix(self.treated_share(), |treated| self.rate(treated, group));
        contrast(|treated| mix(self.share_in(treated), outcome))
    }

    /// With the arms as an offer, and the groups as who took it.
    pub(super) fn wald(&self) -> f64 {
        self.crude() / contrast(|offered| self.share_in(offered))
    }

    /// Whether a strong offer that puts nobody off could give these counts: it must not lower the share that
    /// take it with either outcome, nor raise the share that do not.
    fn fits_an_instrument(&self) -> bool {
        let gains = |taken: usize| {
            let outcomes = [|cell: Cell| cell.successes, |cell: Cell| cell.count - cell.successes];
            outcomes.map(|count| contrast(|offered| count(self.0[offered][taken]) / self.arm(offered)))
        };
        gains(1).iter().sum::<f64>() >= 0.3
            && gains(1).iter().all(|gain| *gain >= 0.0)
            && gains(0).iter().all(|gain| *gain <= 0.0)
    }

    fn rows(&self, start: &str, groups: [&str; 2]) -> String {
        let row = |(treated, group): (usize, usize)| {
            let Cell { count, successes } = self.0[treated][group];
            format!("| {start}{} | {} | {count} | {successes} |\n", ["no", "yes"][treated], groups[group])
        };
        [(1, 1), (1, 0), (0, 1), (0, 0)].map(row).concat()
    }
}

fn capital(text: &str) -> String {
    text[..1].to_uppercase() + &text[1..]
}

/// What is known beside the table, what is asked, and the answer.
struct Problem {
    facts: String,
    asked: String,
    table: String,
    answer: f64,
}

fn problem(method: Method, setting: &Setting, counts: Counts, dice: &mut Rng) -> Option<Problem> {
    let Setting { units, treatment, outcome, .. } = setting;
    let head = |columns: &[&str]| {
        let names = columns.iter().map(|name| capital(name)).collect::<Vec<_>>().join(" | ");
        format!("| {names} | {} | With {outcome} |\n|{}\n", capital(units), "---|".repeat(columns.len() + 2))
    };
    let mut table = head(&[treatment, "score"]) + &counts.rows("", ["low", "high"]);
    let mut asked = format!("the average total effect of {treatment} over all these {units}");
    let confounded = format!(
        "Each was scored beforehand. The score affects both {treatment} and {outcome}, and nothing else affects both."
    );
    let random = format!("A lottery, with the same odds for all, decided on {treatment}.");
    let mut tenths = || f64::from(dice.u32(1..=9)) / 10.0;
    let (facts, answer) = match method {
        Method::Standardise => (confounded, counts.standardised()),
        Method::AmongTreated => {
            asked = format!("the average effect of {treatment} among the {units} that had it");
            (confounded, counts.weighted(counts.share_in(1)))
        }
        Method::Unconfounded => (
            format!(
                "Each was scored beforehand. The score affects nothing, and has two independent, unmeasured causes. \
                 One of them also affects {treatment}, and the other also affects {outcome}. There are no other \
                 common causes."
            ),
            counts.crude(),
        ),
        Method::Randomised => (format!("{random} Each was scored some months later."), counts.crude()),
        Method::Transport => {
            let share = tenths();
            asked = format!("the average effect of {treatment} in the other region");
            let facts = format!(
                "Each was scored beforehand, and then drew lots for {treatment}, at odds that depended on the score. \
                 Another region differs only in that {:.0}% of its {units} have a high score.",
                100.0 * share
            );
            (facts, counts.weighted(share))
        }
        Method::FollowUp => {
            let enrolled = [0, 1].map(|group| counts.0[0][group].count.max(counts.0[1][group].count));
            let [low, high] = enrolled.map(|least| least + 1000.0 * tenths()).map(f64::round);
            asked = format!("the average effect of {treatment} over all who were enrolled");
            let facts = format!(
                "{random} Each arm enrolled {high} with a high score and {low} with a low one. The table holds those \
                 who stayed to the end. Leaving depended only on the arm and the score."
            );
            (facts, counts.weighted(high / (low + high)))
        }
        Method::Sampled => {
            let one_in = [[6.0, 3.0], [4.0, 2.0]]
                .map(|arm: [f64; 2]| arm.map(|least| least + (3.0 * tenths()).floor()));
            let mut whole = counts;
            for (cell, one_in) in whole.0.as_flattened_mut().iter_mut().zip(one_in.as_flattened()) {
                *cell = Cell { count: cell.count * one_in, successes: cell.successes * one_in };
            }
            asked = format!("the average effect of {treatment} over all {units}, recorded or not");
            let [[a, b], [c, d]] = one_in;
            let facts = format!(
                "{confounded} The table holds only those that were recorded, which happened by chance: with \
                 {treatment}, to 1 in {d} of the high scores and 1 in {c} of the low; without, to 1 in {b} of the high \
                 and 1 in {a} of the low."
            );
            (facts, whole.standardised())
        }
        Method::Instrument => {
            counts.fits_an_instrument().then_some(())?;
            table = head(&["offer", treatment]) + &counts.rows("", ["no", "yes"]);
            asked = format!("the effect of {treatment} among the {units} that take it only if offered");
            let facts = format!(
                "A lottery decided who got an offer of {treatment}. The offer acts on {outcome} only through \
                 {treatment}, and puts nobody off. Unmeasured causes affect both {treatment} and {outcome}."
            );
            (facts, counts.wald())
        }
        Method::FrontDoor => (
            format!(
                "Unmeasured causes affect both {treatment} and {outcome}, but not the score. The score is taken later, \
                 and all of the effect of {treatment} passes through it."
            ),
            counts.front_door(),
        ),
        Method::TwoStages => {
            let by_first = [Counts::random(dice), counts];
            table = head(&["first round", "second round", "score"])
                + &by_first[1].rows("yes | ", ["low", "high"])
                + &by_first[0].rows("no | ", ["low", "high"]);
            asked = "the effect of having both rounds, against having neither".into();
            let facts = format!(
                "There were two rounds of {treatment}. A lottery decided on the first. Then each was scored, and the \
                 second was given by chances that depended only on the first and the score. Unmeasured causes affect \
                 both the score and {outcome}."
            );
            (facts, two_stages(by_first))
        }
    };
    Some(Problem { facts, asked, table, answer })
}

/// Robins's g-formula.
pub(super) fn two_stages(by_first: [Counts; 2]) -> f64 {
    contrast(|both| {
        let counts = by_first[both];
        let high_share = mix(counts.treated_share(), |second| counts.share_in(second));
        mix(high_share, |score| counts.rate(both, score))
    })
}

pub(super) fn question(case: &Case, dice: &mut Rng) -> Option<Question> {
    let counts = Counts::random(dice);
    let Problem { facts, asked, table, answer } = problem(case.pitfall.method, case.setting, counts, dice)?;
    let tempting = if counts.crude() == answer { counts.standardised() } else { counts.crude() };
    let mut others =
        [0.0, 1.0, 0.5, counts.share_in(0), counts.share_in(1)].map(|share| counts.weighted(share)).to_vec();
    others.extend([counts.standardised(), counts.front_door()]);
    dice.shuffle(&mut others);
    let mut points = vec![100.0 * answer];
    for (place, value) in std::iter::once(tempting).chain(others).map(|share| 100.0 * share).enumerate() {
        let stands_apart = points.iter().all(|taken| (taken - value).abs() >= LEAST_GAP);
        if stands_apart && points.len() < OPTIONS {
            points.push(value);
        } else if place == 0 {
            return None;
        }
    }
    // In rising order, so that being the middle value tells as little as the letter does.
    points.sort_by(f64::total_cmp);
    let is_fair = points.len() == OPTIONS && points[case.right] == 100.0 * answer && answer.abs() < 0.9;
    let text = format!(
        "The table counts the {} of a study. {facts}\n\n{table}\nIn percentage points of {}, what is {asked}?",
        case.setting.units, case.setting.outcome
    );
    let option =
        |points: &f64| format!("About {:+.1} percentage points", (points * 10.0).round() / 10.0 + 0.0);
    is_fair.then(|| Question { text, options: points.iter().map(option).collect() })
}
