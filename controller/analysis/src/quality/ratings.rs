//! Bradley-Terry ratings from the duels of one suite's results.

use super::paired::{Place, places};
use super::scale::is_connected;
use crate::statistics::{Game, Resampled, bradley_terry, elo};
use llmfleet_common::Scores;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// One tied game each keeps an unbeaten model's rating finite.
const PRIOR: f64 = 1.0;
const DRAWS: usize = 500;
/// Resampling fewer prompts than this says nothing about chance.
const LEAST_PROMPTS: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rating {
    pub name: String,
    /// The mean is 1000, and 400 points are odds of ten to one.
    pub rating: f64,
    pub ci95: Option<[f64; 2]>,
    pub place: Option<Place>,
    pub wins: u32,
    pub ties: u32,
    pub losses: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ratings {
    /// The best first.
    pub players: Vec<Rating>,
    /// False where some never met, even through others, so that their ratings cannot be compared.
    pub is_connected: bool,
}

impl Ratings {
    /// A duel that both its sides hold counts once. `None` where there is none.
    pub fn of<'a>(results: impl IntoIterator<Item = &'a Scores>) -> Option<Self> {
        let mut duels = BTreeMap::new();
        for answer in results.into_iter().flat_map(|scores| &scores.items) {
            for (duel, share) in answer.duels.iter().filter_map(|duel| Some((duel, duel.share?))) {
                let (own, rival) = (duel.candidate.as_str(), duel.rival.as_str());
                let (pair, share) =
                    if own < rival { ([own, rival], share) } else { ([rival, own], 1.0 - share) };
                let prompt = answer.tags.bundle.as_ref().ok_or(&answer.id);
                duels.entry((prompt, &answer.id, &duel.judge, pair)).or_insert(share);
            }
        }
        Self::of_games(duels.into_iter().map(|((prompt, .., pair), share)| (prompt, pair, share)).collect())
    }

    /// Of each game's prompt, its players, and the first one's share.
    pub(crate) fn of_games<Prompt: Ord>(games: Vec<(Prompt, [&str; 2], f64)>) -> Option<Self> {
        let pairs: BTreeSet<[&str; 2]> = games.iter().map(|&(_, pair, _)| pair).collect();
        let names = Vec::from_iter(pairs.iter().flatten().copied().collect::<BTreeSet<_>>());
        let mut prompts = BTreeMap::<_, Vec<Game>>::new();
        for (prompt, pair, share) in games {
            let [first, second] = pair.map(|name| names.partition_point(|&other| other < name));
            prompts.entry(prompt).or_default().push(Game { first, second, share });
        }
        let prompts: Vec<_> = prompts.into_values().collect();
        let strengths = bradley_terry(names.len(), prompts.iter().flatten(), PRIOR)?;
        let is_connected = is_connected(pairs.into_iter().map(Vec::from).collect());
        let resampled = (prompts.len() >= LEAST_PROMPTS)
            .then(|| Resampled::of(names.len(), &prompts, PRIOR, DRAWS))
            .flatten();
        let ranked = resampled.as_ref().filter(|_| is_connected);
        let places = ranked.map(|all| places(names.len(), |one, other| all.is_stronger(one, other)));
        let rating = |(player, name): (usize, &&str)| {
            let own = |game: &Game| {
                (game.first == player)
                    .then_some(game.share)
                    .or((game.second == player).then_some(1.0 - game.share))
            };
            let count =
                |share| prompts.iter().flatten().filter(|game| own(game) == Some(share)).count() as u32;
            Rating {
                name: (*name).to_owned(),
                rating: elo(strengths[player]),
                ci95: resampled.as_ref().map(|all| all.interval(player).map(elo)),
                place: places.as_ref().map(|all| all[player]),
                wins: count(1.0),
                ties: count(0.5),
                losses: count(0.0),
            }
        };
        let mut players: Vec<_> = names.iter().enumerate().map(rating).collect();
        players.sort_by(|one, other| other.rating.total_cmp(&one.rating));
        Some(Self { players, is_connected })
    }
}
