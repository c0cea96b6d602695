//! When the conversations of a rate or a trace are due.

use llmfleet_common::{Pacing, ScriptLine};
use std::sync::Arc;

/// Seconds from the level's start, in order.
pub(super) type Arrivals = Box<dyn Iterator<Item = f64> + Send>;

/// `None` where each user sets its own pace.
pub(super) fn of(pacing: Pacing, script: Arc<[ScriptLine]>, seed: u64) -> Option<Arrivals> {
    match pacing {
        Pacing::Rate { per_second, is_poisson, ramp_s, .. } => {
            let mut random = fastrand::Rng::with_seed(seed);
            let next =
                move |count: &f64| Some(count + if is_poisson { -(1.0 - random.f64()).ln() } else { 1.0 });
            // The rate rises in a straight line, so the count of arrivals rises as a square.
            let time_of = move |count: f64| match count / per_second {
                at_full_rate if at_full_rate < ramp_s / 2.0 => (2.0 * ramp_s * at_full_rate).sqrt(),
                at_full_rate => at_full_rate + ramp_s / 2.0,
            };
            Some(Box::new(std::iter::successors(Some(0.0), next).map(time_of)))
        }
        Pacing::Replay { speed, .. } => {
            Some(Box::new((0..script.len()).map(move |line| script[line].at_s / speed)))
        }
        Pacing::Users { .. } | Pacing::Batch { .. } => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_common::stats::Spread;

    fn times(is_poisson: bool, ramp_s: f64, count: usize) -> Vec<f64> {
        let pacing = Pacing::Rate { per_second: 10.0, is_poisson, ramp_s, cap: None };
        of(pacing, [].into(), 1).unwrap().take(count).collect()
    }

    #[test]
    fn a_constant_rate_is_even_and_its_ramp_sends_half_as_many() {
        assert_eq!(times(false, 0.0, 3), [0.0, 0.1, 0.2]);
        let ramped = times(false, 4.0, 31);
        assert_eq!([ramped[5], ramped[20], ramped[30]], [2.0, 4.0, 5.0]);
    }

    #[test]
    fn poisson_gaps_deviate_by_their_mean_and_repeat_with_the_seed() {
        let arrivals = times(true, 0.0, 20_000);
        let gaps = Spread::of(arrivals.windows(2).map(|pair| pair[1] - pair[0])).unwrap();
        assert!((gaps.mean - 0.1).abs() < 0.003 && (gaps.sd.unwrap() - 0.1).abs() < 0.004, "{gaps:?}");
        assert_eq!(arrivals[..9], times(true, 0.0, 9));
    }
}
