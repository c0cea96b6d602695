//! Times of day.

use jiff::{Timestamp, civil::Time, tz::TimeZone};

/// The first moment after `start` at which the zone's clocks show `time`.
pub fn next_time_of_day(time: Time, zone: &TimeZone, start: Timestamp) -> Option<Timestamp> {
    let today = zone.to_datetime(start).date();
    let days = [Some(today), today.tomorrow().ok()].into_iter().flatten();
    days.filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok()).find(|moment| *moment > start)
}
