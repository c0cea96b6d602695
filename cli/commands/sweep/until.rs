//! Reading `--until`.

use jiff::civil::DateTime;
use jiff::{Span, Timestamp, ZonedDateTime, tz::TimeZone};
use llmfleet_common::{Plan, next_time_of_day};
use llmfleet_registry::time_of_day;

pub(super) fn parse(text: &str) -> Result<Timestamp, String> {
    after(&ZonedDateTime::now(), text.trim())
}

/// When a sweep of the plan that starts now must end.
pub(super) fn of_plan(plan: &Plan) -> Option<Timestamp> {
    let named = plan.schedule.as_ref().and_then(|schedule| TimeZone::get(&schedule.timezone).ok());
    next_time_of_day(plan.until?, &named.unwrap_or_else(TimeZone::system), Timestamp::now())
}

/// A time of day means its next occurrence.
fn after(now: &ZonedDateTime, text: &str) -> Result<Timestamp, String> {
    let local = |moment: DateTime| now.time_zone().to_timestamp(moment).ok();
    let next = |time| next_time_of_day(time, now.time_zone(), now.timestamp());
    let moment = time_of_day(text)
        .ok()
        .and_then(next)
        .or_else(|| text.parse().ok())
        .or_else(|| local(text.parse().ok()?))
        .or_else(|| Some(now.checked_add(text.parse::<Span>().ok()?).ok()?.timestamp()))
        .ok_or("write a time such as 07:00, a duration such as 8h, or a date such as 2027-03-01T07:00")?;
    if moment > now.timestamp() { Ok(moment) } else { Err("that time has passed".into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_local_and_always_ahead() {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        // The night on which the clocks go forward.
        let now = "2027-03-27T21:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(berlin);
        let utc = |text| after(&now, text).map(|moment| moment.to_string());
        for seven in ["07:00", "7:00", "7 am", "2027-03-28 07:00", "2027-03-28T05:00Z", "8h"] {
            assert_eq!(utc(seven).as_deref(), Ok("2027-03-28T05:00:00Z"), "{seven}");
        }
        assert_eq!(utc("23:30").as_deref(), Ok("2027-03-27T22:30:00Z"));
        for wrong in ["25:00", "7", "soon", "2020-01-01T07:00", "-1h"] {
            assert!(utc(wrong).is_err(), "{wrong}");
        }
    }
}
