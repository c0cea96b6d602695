//! The hours of the week in which an agent works.

use jiff::civil::{Date, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Timestamp, ToSpan, ZonedDateTime};

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const EVERY_DAY: u8 = 0b111_1111;
const DAY_MINUTES: i32 = 24 * 60;
const FORM: &str = "write hours such as `22:00-07:00`, `mon-fri 22:00-07:00` or `sat,sun`";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Range {
    /// The days on which it begins, Monday in the lowest bit.
    days: u8,
    /// Minutes on the clock from that day's midnight. The end may lie in the next day.
    start: i32,
    end: i32,
}

impl Range {
    /// Days hold for the times after them, and days with no times are whole.
    pub(crate) fn parse_all(text: &str) -> Result<Vec<Self>, String> {
        let text = text.to_lowercase().replace(['–', '—'], "-").replace(" to ", "-");
        let text = text.split('-').map(str::trim).collect::<Vec<_>>().join("-");
        let text = text.replace(" am", "am").replace(" pm", "pm");
        let mut ranges = Vec::new();
        for group in text.split(';') {
            let (mut days, mut has_times) = (None, false);
            for word in group.split([',', ' ']).filter(|word| !word.is_empty()) {
                if word.starts_with(|letter: char| letter.is_ascii_digit()) {
                    ranges.push(Self::on(days.unwrap_or(EVERY_DAY), word)?);
                    has_times = true;
                } else if has_times && days.is_none() {
                    // `22:00-07:00 mon-fri` would otherwise give away whole working days.
                    return Err(format!("`{word}` comes after the times; {FORM}"));
                } else {
                    days = Some(days.filter(|_| !has_times).unwrap_or(0) | parse_days(word)?);
                    has_times = false;
                }
            }
            ranges.extend(days.filter(|_| !has_times).map(|days| Self { days, start: 0, end: DAY_MINUTES }));
        }
        if ranges.is_empty() { Err(format!("the hours are empty; {FORM}")) } else { Ok(ranges) }
    }

    fn on(days: u8, times: &str) -> Result<Self, String> {
        let (start, end) = times.split_once('-').ok_or_else(|| format!("`{times}` has no end; {FORM}"))?;
        let (start, end) = (parse_minutes(start)? % DAY_MINUTES, parse_minutes(end)?);
        if start == end {
            return Err(format!("`{times}` ends as it begins; write 00:00-24:00 for a whole day"));
        }
        Ok(Self { days, start, end: if end < start { end + DAY_MINUTES } else { end } })
    }
}

fn parse_days(word: &str) -> Result<u8, String> {
    let day = |name: &str| {
        let index = DAYS.iter().position(|day| name.len() >= 3 && day.starts_with(name));
        index.ok_or_else(|| format!("`{word}` is no day of the week; {FORM}"))
    };
    let (first, last) = match word {
        "daily" => ("mon", "sun"),
        "weekdays" => ("mon", "fri"),
        "weekend" | "weekends" => ("sat", "sun"),
        _ => word.split_once('-').unwrap_or((word, word)),
    };
    let (first, last) = (day(first)?, day(last)?);
    Ok((0..=(last + 7 - first) % 7).fold(0, |days, step| days | 1 << ((first + step) % 7)))
}

fn parse_minutes(text: &str) -> Result<i32, String> {
    if text == "24:00" {
        return Ok(DAY_MINUTES);
    }
    let time = ["%H:%M", "%I%p", "%I:%M%p"].iter().find_map(|form| Time::strptime(form, text).ok());
    let time = time.ok_or_else(|| format!("`{text}` is no time of day; {FORM}"))?;
    Ok(i32::from(time.hour()) * 60 + i32::from(time.minute()))
}

pub(crate) struct Hours {
    pub ranges: Vec<Range>,
    pub zone: TimeZone,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Always,
    OpenUntil(Timestamp),
    ClosedUntil(ZonedDateTime),
}

impl Hours {
    /// Ranges that touch or overlap count as one.
    pub(crate) fn at(&self, now: Timestamp) -> Verdict {
        let today = self.zone.to_datetime(now).date();
        // Two weeks, since the clocks may skip all of a weekly range once.
        let dates = (-1..=15).filter_map(|days| today.checked_add(days.days()).ok());
        let mut windows: Vec<_> = dates.flat_map(|date| self.windows(date)).collect();
        windows.retain(|&(start, end)| start < end && now < end);
        windows.sort_unstable();
        let mut open_until = now;
        for (start, end) in windows {
            if start <= open_until {
                open_until = open_until.max(end);
            } else if open_until == now {
                return Verdict::ClosedUntil(start.to_zoned_datetime(self.zone.clone()));
            }
        }
        let has_no_gap = open_until.duration_since(now).as_hours() > 8 * 24;
        if has_no_gap { Verdict::Always } else { Verdict::OpenUntil(open_until) }
    }

    fn windows(&self, date: Date) -> impl Iterator<Item = (Timestamp, Timestamp)> {
        let day = 1 << date.weekday().to_monday_zero_offset();
        let ranges = self.ranges.iter().filter(move |range| range.days & day != 0);
        ranges.filter_map(move |range| Some((self.moment(date, range.start)?, self.moment(date, range.end)?)))
    }

    /// When the clock first reaches or passes that time.
    fn moment(&self, date: Date, minutes: i32) -> Option<Timestamp> {
        let clock = date.to_datetime(Time::midnight()).checked_add(minutes.minutes()).ok()?;
        let moment = self.zone.to_ambiguous_timestamp(clock);
        let is_skipped = matches!(moment.offset(), AmbiguousOffset::Gap { .. });
        let earlier = moment.earlier().ok()?;
        if is_skipped { Some(self.zone.following(earlier).next()?.timestamp()) } else { Some(earlier) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn in_berlin(text: &str) -> Hours {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        Hours { ranges: Range::parse_all(text).unwrap(), zone }
    }

    fn verdict(text: &str, now: &str) -> String {
        match in_berlin(text).at(now.parse().unwrap()) {
            Verdict::Always => "always".into(),
            Verdict::OpenUntil(end) => format!("open until {end}"),
            Verdict::ClosedUntil(start) => format!("closed until {}", start.timestamp()),
        }
    }

    #[test]
    fn spellings_agree() {
        let plain = Range::parse_all("mon,tue,wed,thu,fri 22:00-07:00");
        assert_eq!(plain, Ok(vec![Range { days: 0b1_1111, start: 22 * 60, end: 31 * 60 }]));
        for text in ["Mon–Fri 22:00 – 7:00", "weekdays 10pm-7am", "Monday to Friday 10:00 PM to 7 AM"] {
            assert_eq!(Range::parse_all(text), plain, "{text}");
        }
        assert_eq!(Range::parse_all("fri-mon"), Range::parse_all("mon, fri, weekends 00:00-24:00"));
        for wrong in ["", "22:00", "22-7", "07:00-07:00", "m 1:00-2:00", "22:00-07:00 mon-fri", "1:00-2:60"] {
            assert!(Range::parse_all(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_night_belongs_to_its_first_day_and_ranges_join() {
        let hours = "mon-fri 22:00-07:00, sat,sun";
        // From Friday night to Sunday's end.
        assert_eq!(verdict(hours, "2027-01-08T21:00Z"), "open until 2027-01-10T23:00:00Z");
        assert_eq!(verdict(hours, "2027-01-10T23:00Z"), "closed until 2027-01-11T21:00:00Z");
        assert_eq!(verdict("06:00-18:00, 18:00-06:00", "2027-03-27T12:00Z"), "always");
    }

    #[test]
    fn the_clock_rules_when_it_changes() {
        assert_eq!(verdict("22:00-07:00", "2027-03-27T21:00Z"), "open until 2027-03-28T05:00:00Z");
        assert_eq!(verdict("22:00-07:00", "2027-10-30T20:00Z"), "open until 2027-10-31T06:00:00Z");
        assert_eq!(verdict("22:00-02:30", "2027-03-27T21:00Z"), "open until 2027-03-28T01:00:00Z");
        assert_eq!(verdict("sun 02:10-02:50", "2027-03-21T12:00Z"), "closed until 2027-04-04T00:10:00Z");
        // 02:15 for the second time.
        assert_eq!(verdict("22:00-02:30", "2027-10-31T01:15Z"), "closed until 2027-10-31T21:00:00Z");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn open_means_that_the_clock_is_in_the_range(start in 0..1440i32, length in 1..1440i32, minute in 0..20_000i64) {
            let end = (start + length) % 1440;
            let hours = in_berlin(&format!("{}:{:02}-{}:{:02}", start / 60, start % 60, end / 60, end % 60));
            // The two weeks around the change to summer time.
            let now = "2027-03-21T00:00Z".parse::<Timestamp>().unwrap().checked_add(minute.minutes()).unwrap();
            let clock = hours.zone.to_datetime(now);
            let since_start = (i32::from(clock.hour()) * 60 + i32::from(clock.minute()) - start).rem_euclid(1440);
            prop_assert_eq!(!matches!(hours.at(now), Verdict::ClosedUntil(_)), since_start < length);
        }

        #[test]
        fn no_text_panics(text in "([0-9:, ;–-]|mon|sun|pm|24:00|\\PC){0,12}") {
            let _ = Range::parse_all(&text);
        }
    }
}
