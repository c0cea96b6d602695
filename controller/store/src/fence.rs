//! Which of an agent's news to believe. What is late, repeated or not its own is dropped, so that each
//! run counts once.

use crate::entries::Closed;
use crate::state::result_key;
use crate::{Error, Store};
use jiff::Timestamp;
use llmfleet_common::{Ending, Lease, Record, RoundNews, Test};

impl Store {
    /// Appends what the lease may report, as one frame, and returns the tests that this finished.
    pub fn accept(
        &mut self,
        lease: &Lease,
        news: Vec<RoundNews>,
        now: Timestamp,
    ) -> Result<Vec<Test>, Error> {
        let (mut records, mut seen, mut finished) = (Vec::new(), Vec::new(), Vec::new());
        for news in news {
            // Money is gone even where the result comes too late.
            records.extend(news.spent_usd.map(|usd| Record::Spent {
                lease: lease.id,
                round: news.round,
                usd,
            }));
            let Some(test) = self.admit(lease, &news)? else { continue };
            if seen.iter().any(|&(round, other)| round == news.round || other == test) {
                continue;
            }
            seen.push((news.round, test));
            finished.extend(news.ending.is_some().then_some(test));
            records.extend(news.opened.map(Record::RoundOpened));
            records.extend(news.sample.map(Record::Sample));
            records.extend(news.evidence.map(|evidence| Record::Evidence { round: news.round, evidence }));
            // The controller's clock, since an agent's may be anywhere.
            records.extend(news.ending.map(|ending| Record::RoundClosed {
                round: news.round,
                at: now,
                ending,
            }));
        }
        self.append(records)?;
        Ok(finished)
    }

    fn admit(&self, lease: &Lease, news: &RoundNews) -> Result<Option<Test>, Error> {
        let is_closed = || Ok::<_, Error>(self.state.index.get::<Closed>(&result_key(news.round))?.is_some());
        let (round, runs) = match (&news.opened, self.state.unfinished.get(&news.round)) {
            (Some(round), None) if round.id == news.round && !is_closed()? => (&**round, 0),
            (None, Some(unfinished)) => (&unfinished.round, unfinished.runs),
            _ => return Ok(None),
        };
        let is_leased = round.cell.series() == lease.series && lease.tests.contains(&round.cell.test);
        let is_own = round.stamp.machine.as_ref().is_none_or(|machine| machine.id == lease.worker.machine);
        let is_next = match &news.sample {
            // A task's round arrives whole.
            _ if round.cell.test.scenario().is_none() => {
                news.opened.is_some()
                    && news.sample.is_none()
                    && news
                        .ending
                        .as_ref()
                        .is_some_and(|end| (*end == Ending::Completed) == news.evidence.is_some())
            }
            _ if news.evidence.is_some() => false,
            Some(sample) => sample.round == news.round && sample.unit == runs,
            None => news.ending != Some(Ending::Completed) || runs > 0,
        };
        Ok((is_leased && is_own && is_next).then_some(round.cell.test))
    }
}
