//! Bradley-Terry strengths: P(i beats j) = 1 / (1 + e^(θj − θi)).

const MOST_ROUNDS: usize = 10_000;
const TOLERANCE: f64 = 1e-10;
/// The same games always give the same intervals.
const RESAMPLING_SEED: u64 = 1;

/// Players are numbered from 0.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Game {
    pub first: usize,
    pub second: usize,
    /// The first's: 1 for a win, a half for a tie.
    pub share: f64,
}

/// The likeliest strengths θ, whose mean is 0. Each player also gets `prior` tied games, spread over all
/// rivals. With no prior, an unbeaten or winless player has no finite strength, and the answer is `None`.
pub(crate) fn bradley_terry<'a>(
    players: usize,
    games: impl IntoIterator<Item = &'a Game>,
    prior: f64,
) -> Option<Vec<f64>> {
    let rivals = players.checked_sub(1).filter(|&rivals| rivals > 0)?;
    let mut wins = vec![vec![prior / 2.0 / rivals as f64; players]; players];
    for &Game { first, second, share } in games {
        *wins.get_mut(first)?.get_mut(second)? += share;
        wins[second][first] += 1.0 - share;
    }
    // Newman's iteration (2023), which needs far fewer rounds than Zermelo's.
    let mut odds = vec![1.0f64; players];
    for _ in 0..MOST_ROUNDS {
        let mut change = 0.0f64;
        for player in 0..players {
            let (mut won, mut lost) = (0.0, 0.0);
            for rival in (0..players).filter(|&rival| rival != player) {
                won += wins[player][rival] * odds[rival] / (odds[player] + odds[rival]);
                lost += wins[rival][player] / (odds[player] + odds[rival]);
            }
            let next = Some(won / lost).filter(|next| next.is_normal())?;
            change = change.max((next / odds[player] - 1.0).abs());
            odds[player] = next;
        }
        if change < TOLERANCE {
            let centre = odds.iter().map(|odds| odds.ln()).sum::<f64>() / players as f64;
            return Some(odds.iter().map(|odds| odds.ln() - centre).collect());
        }
    }
    None
}

/// The strengths of each of many resamples.
pub(crate) struct Resampled(Vec<Vec<f64>>);

impl Resampled {
    /// It draws whole prompts, since the games on one prompt are not independent.
    pub(crate) fn of(
        players: usize,
        games_by_prompt: &[Vec<Game>],
        prior: f64,
        draws: usize,
    ) -> Option<Self> {
        resamples(games_by_prompt, draws, |drawn| bradley_terry(players, drawn.flatten(), prior)).map(Self)
    }

    pub(crate) fn interval(&self, player: usize) -> [f64; 2] {
        middle_95(self.0.iter().map(|fit| fit[player]).collect())
    }

    /// By the interval of their difference. Their own intervals would overstate it, since one gains what the
    /// other loses.
    pub(crate) fn is_stronger(&self, one: usize, other: usize) -> bool {
        middle_95(self.0.iter().map(|fit| fit[one] - fit[other]).collect())[0] > TOLERANCE.sqrt()
    }
}

/// The bootstrap: a figure for each of `draws` samples with replacement, and for at least one.
pub(super) fn resamples<'a, Unit, Figure>(
    units: &'a [Unit],
    draws: usize,
    figure: impl Fn(&mut dyn Iterator<Item = &'a Unit>) -> Option<Figure>,
) -> Option<Vec<Figure>> {
    let mut random = fastrand::Rng::with_seed(RESAMPLING_SEED);
    (0..draws.max(1))
        .map(|_| figure(&mut units.iter().map(|_| &units[random.usize(..units.len())])))
        .collect()
}

pub(super) fn middle_95(mut values: Vec<f64>) -> [f64; 2] {
    values.sort_unstable_by(f64::total_cmp);
    let last = values.len() - 1;
    let tail = (last as f64 * 0.025).round() as usize;
    [values[tail], values[last - tail]]
}

/// A strength on the familiar scale, where 400 points are odds of ten to one.
pub(crate) fn elo(strength: f64) -> f64 {
    1000.0 + 400.0 * strength / std::f64::consts::LN_10
}
