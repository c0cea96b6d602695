//! Plans that recur.

use crate::core::Core;
use crate::planning::Action;
use crate::sweeps::with_runtimes_fixed;
use jiff::{SignedDuration, Timestamp, civil::Time, tz::TimeZone};
use llmfleet_analysis::status::Recurring;
use llmfleet_common::text::nearest;
use llmfleet_common::{Record, Schedule, SweepEnd, SweepId, SweepRequest, next_time_of_day};
use llmfleet_store::ScheduleEntry;
use std::collections::HashMap;
use tonic::Status;

/// How late a plan without an end time still starts. Later, it would run into the day.
const LATEST_START: SignedDuration = SignedDuration::from_hours(2);
/// After a long outage only the last few turns are reported.
const MOST_MISSED: usize = 7;

struct Timetable {
    cron: croner::Cron,
    zone: TimeZone,
    until: Option<Time>,
}

#[derive(Debug, PartialEq)]
struct Turn {
    due: Timestamp,
    until: Option<Timestamp>,
    is_missed: bool,
}

impl Timetable {
    fn new(schedule: &Schedule, until: Option<Time>) -> Result<Self, String> {
        let cron = schedule
            .cron
            .parse()
            .map_err(|error| format!("`{}` is not a schedule: {error}", schedule.cron))?;
        let zone = TimeZone::get(&schedule.timezone)
            .map_err(|_| format!("the controller knows no time zone `{}`", schedule.timezone))?;
        Ok(Self { cron, zone, until })
    }

    fn of(request: &SweepRequest) -> Result<Self, String> {
        Self::new(request.plan.schedule.as_ref().ok_or("the plan has no schedule")?, request.plan.until)
    }

    fn after(&self, moment: Timestamp) -> Option<Timestamp> {
        Some(
            self.cron
                .find_next_occurrence(&moment.to_zoned_datetime(self.zone.clone()), false)
                .ok()?
                .timestamp(),
        )
    }

    /// Those after `last` that are due by `now`. Only the newest can still start.
    fn turns(&self, last: Timestamp, now: Timestamp) -> Vec<Turn> {
        let due: Vec<_> = std::iter::successors(self.after(last), |&due| self.after(due))
            .take_while(|&due| due <= now)
            .collect();
        let turn = |&start: &Timestamp| {
            let until = self.until.and_then(|time| next_time_of_day(time, &self.zone, start));
            let is_too_late = now >= until.unwrap_or(start + LATEST_START);
            Turn { due: start, until, is_missed: is_too_late || Some(&start) != due.last() }
        };
        due[due.len().saturating_sub(MOST_MISSED + 1)..].iter().map(turn).collect()
    }
}

fn recurring(name: &str, entry: &ScheduleEntry) -> Option<Recurring> {
    let next = Timetable::of(&entry.request).ok().and_then(|timetable| timetable.after(entry.last_turn));
    Some(Recurring { name: name.into(), schedule: entry.request.plan.schedule.clone()?, next })
}

impl Core {
    pub(crate) fn schedule(&mut self, mut request: SweepRequest) -> Result<Recurring, Status> {
        self.fleet()?;
        Timetable::of(&request).map_err(Status::invalid_argument)?;
        let name = request
            .plan
            .name
            .clone()
            .ok_or_else(|| Status::invalid_argument("a recurring plan needs a name"))?;
        request.started_at = Timestamp::now();
        let request = Box::new(self.plan_new(request)?.request);
        self.record(vec![Record::Scheduled { name: name.clone(), request }])?;
        self.recurring(&name)
    }

    pub(crate) fn unschedule(&mut self, name: &str) -> Result<Recurring, Status> {
        let removed = self.recurring(name)?;
        self.record(vec![Record::Unscheduled { name: removed.name.clone() }])?;
        Ok(Recurring { next: None, ..removed })
    }

    pub(crate) fn schedules(&self) -> Vec<Recurring> {
        self.store.schedules().iter().filter_map(|(name, entry)| recurring(name, entry)).collect()
    }

    fn recurring(&self, name: &str) -> Result<Recurring, Status> {
        self.store.schedules().get(name).and_then(|entry| recurring(name, entry)).ok_or_else(|| {
            let hint = nearest(name, self.store.schedules().keys().map(String::as_str))
                .map(|name| format!("; did you mean `{name}`?"));
            Status::not_found(format!("no plan named `{name}` recurs{}", hint.unwrap_or_default()))
        })
    }

    /// A turn that cannot be recorded is found again at the next look.
    pub(crate) fn take_turns(&mut self) -> Result<(), Status> {
        let now = Timestamp::now();
        let due = self.store.schedules().iter().flat_map(|(name, entry)| {
            let turns = Timetable::of(&entry.request).map(|timetable| timetable.turns(entry.last_turn, now));
            turns.unwrap_or_default().into_iter().map(|turn| (name.clone(), entry.request.clone(), turn))
        });
        for (name, mut request, turn) in due.collect::<Vec<_>>() {
            (request.id, request.until) = (SweepId::generate(), turn.until);
            request.started_at = if turn.is_missed { turn.due } else { self.start_time() };
            request.rerun = request.plan.max_age_s.is_none();
            let planned = with_runtimes_fixed(self.plan(self.longest_unmeasured_first(request)?)?);
            let sweep = planned.request.id;
            let started = Record::SweepStarted(Box::new(planned.request.clone()));
            let mut records = vec![Record::TurnTaken { name: name.clone(), due: turn.due }, started];
            if turn.is_missed {
                let (tally, outcome) = self.outcome_of(&planned);
                records.push(Record::SweepEnded {
                    sweep,
                    at: now,
                    end: SweepEnd::Missed,
                    tally,
                    outcome: outcome.into(),
                });
                self.record(records)?;
                self.tell(sweep);
                continue;
            }
            self.record(records)?;
            let is_earlier_turn = |request: &SweepRequest| {
                request.plan.schedule.is_some() && request.plan.name.as_ref() == Some(&name)
            };
            for (&earlier, _) in
                self.sweeps.iter().filter(|(_, active)| is_earlier_turn(&active.planned.request))
            {
                self.scheduler.stop_sweep(earlier, SweepEnd::OutOfTime);
            }
            self.activate(planned, true);
        }
        Ok(())
    }

    /// Otherwise a plan that is too long for one night would never reach its end.
    fn longest_unmeasured_first(&self, request: SweepRequest) -> Result<SweepRequest, Status> {
        let planned = self.plan(request)?;
        let mut oldest: HashMap<String, Option<Timestamp>> = HashMap::new();
        for line in &planned.lines {
            let stored = self.store.series().get(&line.series);
            for &test in
                line.tests.iter().filter(|&&test| planned.find(line, stored, test).action == Action::Measure)
            {
                let cell = stored.and_then(|stored| stored.cell(test));
                let tried = cell
                    .and_then(|cell| cell.problem.as_ref().or(cell.usable.as_ref()))
                    .map(|head| head.closed_at);
                let so_far = oldest.entry(line.series.variant_key.clone()).or_insert(tried);
                *so_far = tried.min(*so_far);
            }
        }
        let mut request = planned.request;
        request.subjects.sort_by_key(|subject| oldest.get(&subject.variant.key).copied().flatten());
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turns(cron: &str, until: Option<&str>, last: &str, now: &str) -> Vec<(String, bool)> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let timetable =
            Timetable { cron: cron.parse().unwrap(), zone, until: until.map(|time| time.parse().unwrap()) };
        let turns = timetable.turns(last.parse().unwrap(), now.parse().unwrap());
        turns.into_iter().map(|turn| (turn.due.strftime("%d %H:%M").to_string(), turn.is_missed)).collect()
    }

    #[test]
    fn a_late_controller_starts_the_night_only_while_it_lasts() {
        let at = |until, now| turns("0 22 * * *", until, "2027-01-01T21:00Z", now);
        assert_eq!(at(None, "2027-01-02T20:59Z"), []);
        assert_eq!(at(None, "2027-01-02T21:00Z"), [("02 21:00".into(), false)]);
        assert_eq!(at(None, "2027-01-03T03:00Z"), [("02 21:00".into(), true)]);
        assert_eq!(at(Some("07:00"), "2027-01-03T03:00Z"), [("02 21:00".into(), false)]);
        assert_eq!(
            at(Some("07:00"), "2027-01-03T21:30Z"),
            [("02 21:00".into(), true), ("03 21:00".into(), false)]
        );
        assert_eq!(at(None, "2027-06-01T12:00Z").len(), MOST_MISSED + 1);
    }

    #[test]
    fn a_time_that_the_clocks_skip_or_repeat_runs_once() {
        assert_eq!(turns("30 2 * * *", None, "2027-03-27T12:00Z", "2027-03-28T12:00Z").len(), 1);
        assert_eq!(turns("30 2 * * *", None, "2027-10-30T12:00Z", "2027-10-31T12:00Z").len(), 1);
    }
}
