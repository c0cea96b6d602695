//! How decode speed holds up under unbroken load.

use llmfleet_common::{Sample, Test, stats::Spread};
use serde::{Deserialize, Serialize};

const PARTS: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sustained {
    pub seconds: u32,
    pub start_tps: f64,
    pub end_tps: f64,
    /// The median of the runs that ended in each tenth of the period. A tenth without one is left out.
    pub course_tps: Vec<f64>,
}

impl Sustained {
    pub(super) fn of(test: Test, samples: &[&Sample]) -> Option<Self> {
        let Test::Sustained { seconds, .. } = test else { return None };
        // By the requests' own times, since the wall clock can step.
        let whole_us = samples.iter().map(|sample| sample.run.timing.total_us as f64).sum::<f64>();
        let (mut parts, mut elapsed_us) = (vec![Vec::new(); PARTS], 0.0);
        for timing in samples.iter().map(|sample| &sample.run.timing) {
            elapsed_us += timing.total_us as f64;
            let part = (elapsed_us / whole_us * PARTS as f64) as usize;
            parts[part.min(PARTS - 1)].extend(timing.tokens_per_second());
        }
        let course_tps: Vec<_> = parts.into_iter().filter_map(Spread::of).map(|part| part.median).collect();
        let &[start_tps, .., end_tps] = course_tps.as_slice() else { return None };
        Some(Self { seconds, start_tps, end_tps, course_tps })
    }
}
