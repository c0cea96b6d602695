//! From votes to verdicts, ratings and tallies.

use super::BoutReport;
use crate::quality::Ratings;
use crate::statistics::mcnemar;
use llmfleet_common::{ArenaVote, Bout, Thinking};
use serde::Serialize;
use std::cmp::Ordering;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Standings {
    pub pairings: Vec<Pairing>,
    pub ratings: Option<Ratings>,
}

/// Two variants' rounds against each other. The one that won more comes first.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pairing {
    pub names: [String; 2],
    pub wins: [u32; 2],
    pub ties: u32,
    pub mean_scores: [f64; 2],
    /// Of a sign test over prompts, since rounds on one prompt are not independent.
    pub p: f64,
}

impl Pairing {
    pub fn is_decided(&self) -> bool {
        self.p < 0.05
    }

    /// Of each round's prompt and scores.
    fn of(mut names: [String; 2], rounds: &[(&str, [f64; 2])]) -> Self {
        let mut leads = BTreeMap::<_, i32>::new();
        let (mut wins, mut mean_scores) = ([0, 0], [0.0, 0.0]);
        for (prompt, scores) in rounds {
            *leads.entry(prompt).or_default() += scores[0].total_cmp(&scores[1]) as i32;
            for side in 0..2 {
                wins[side] += u32::from(scores[side] > scores[1 - side]);
                mean_scores[side] += scores[side] / rounds.len() as f64;
            }
        }
        let mut prompts =
            [1, -1].map(|sign| leads.values().filter(|lead| lead.signum() == sign).count() as u32);
        if (wins[1], mean_scores[1]) > (wins[0], mean_scores[0]) {
            names.reverse();
            wins.reverse();
            mean_scores.reverse();
            prompts.reverse();
        }
        let p = if prompts[0] > prompts[1] { mcnemar(prompts[0], prompts[1]) } else { 1.0 };
        Self { names, wins, ties: rounds.len() as u32 - wins[0] - wins[1], mean_scores, p }
    }
}

impl Standings {
    /// Only rounds with a vote between two different variants count. Thinking makes a variant another player.
    pub fn of(bouts: &[Bout]) -> Self {
        let mut pairs = BTreeMap::<[String; 2], Vec<_>>::new();
        for bout in bouts {
            let (Some(mut scores), [one, other], [prompt]) =
                (bout.scores(), &bout.sides[..], &bout.prompts[..])
            else {
                continue;
            };
            let mut names = [one, other].map(|side| match bout.thinking {
                Thinking::Off => side.variant_key.clone(),
                thinking => format!("{}+thinking={thinking}", side.variant_key),
            });
            match names[0].cmp(&names[1]) {
                Ordering::Equal => continue,
                Ordering::Greater => (names.reverse(), scores.reverse()).0,
                Ordering::Less => {}
            }
            pairs.entry(names).or_default().push((prompt.text.as_str(), scores));
        }
        let games = pairs.iter().flat_map(|(names, rounds)| {
            rounds.iter().map(|(prompt, [one, other])| {
                (
                    prompt,
                    names.each_ref().map(String::as_str),
                    f64::from(one.total_cmp(other) as i8 + 1) / 2.0,
                )
            })
        });
        Self {
            ratings: Ratings::of_games(games.collect()),
            pairings: pairs.iter().map(|(names, rounds)| Pairing::of(names.clone(), rounds)).collect(),
        }
    }
}

/// A schedule's runs of one tier.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct TierTally {
    pub tier: String,
    pub runs: u32,
    pub answered: u32,
    /// With a vote on every check.
    pub rated: u32,
    pub checks_voted: u32,
    pub checks_passed: u32,
}

impl TierTally {
    /// In the order in which the schedule reaches them.
    pub fn of(report: &BoutReport) -> Vec<Self> {
        let mut tallies: Vec<Self> = Vec::new();
        for run in report.runs() {
            let tier = run.prompt.tier.clone().unwrap_or_default();
            let place = tallies.iter().position(|tally| tally.tier == tier).unwrap_or_else(|| {
                tallies.push(Self { tier, ..Self::default() });
                tallies.len() - 1
            });
            let tally = &mut tallies[place];
            tally.runs += 1;
            tally.answered += u32::from(run.is_answered());
            tally.rated += u32::from(run.score().is_some());
            if let Some(ArenaVote::Checks(checks)) = run.vote {
                tally.checks_voted += checks.iter().flatten().count() as u32;
                tally.checks_passed += checks.iter().filter(|check| **check == Some(true)).count() as u32;
            }
        }
        tallies
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_common::{Ballot, BoutId, BoutPrompt, Contender, Spot};

    fn round(prompt: usize, sides: [(&str, u8); 2]) -> Bout {
        let side = |(key, _): (&str, u8)| Contender {
            variant_key: key.into(),
            runtime: "endpoint".into(),
            machine: "box".into(),
            is_here: true,
        };
        let ballot = |heat: usize| Ballot {
            spot: Spot { heat, batch: 0, slot: 0 },
            vote: ArenaVote::Grade(sides[heat].1),
        };
        Bout {
            id: BoutId::generate(),
            at: jiff::Timestamp::UNIX_EPOCH,
            schedule: None,
            sides: sides.map(side).into(),
            prompts: vec![BoutPrompt {
                item: None,
                tier: None,
                text: prompt.to_string(),
                checks: vec![],
                max_tokens: 1,
            }],
            batches: vec![vec![0]],
            thinking: Thinking::Off,
            heats: Vec::new(),
            ballots: vec![ballot(0), ballot(1)],
            is_blind: false,
        }
    }

    #[test]
    fn wins_on_many_prompts_decide_and_wins_on_one_do_not() {
        let sides = |number: usize| {
            if number.is_multiple_of(2) { [("z", 9), ("a", 4)] } else { [("a", 4), ("z", 9)] }
        };
        let varied = Standings::of(&Vec::from_iter((0..12).map(|number| round(number, sides(number)))));
        let pairing = &varied.pairings[0];
        assert!(
            pairing.names == ["z", "a"] && pairing.wins == [12, 0] && pairing.is_decided(),
            "{pairing:?}"
        );
        assert!((pairing.p - 2.0 / 4096.0).abs() < 1e-9 && (pairing.mean_scores[0] - 0.9).abs() < 1e-9);
        let best = &varied.ratings.unwrap().players[0];
        assert!(best.name == "z" && best.ci95.is_some_and(|[low, _]| low > 1000.0), "{best:?}");

        let repeated = Standings::of(&Vec::from_iter((0..12).map(|number| round(0, sides(number)))));
        assert!(!repeated.pairings[0].is_decided() && repeated.ratings.unwrap().players[0].ci95.is_none());
    }

    #[test]
    fn a_round_without_a_vote_or_against_itself_counts_for_nothing() {
        let unvoted = Bout { ballots: Vec::new(), ..round(0, [("a", 1), ("b", 2)]) };
        assert_eq!(Standings::of(&[unvoted, round(1, [("a", 1), ("a", 2)])]), Standings::default());
    }
}
