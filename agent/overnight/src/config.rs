//! The `overnight` of `agent.yaml`.

use crate::hours::{Hours, Range, Verdict};
use crate::pause::Service;
use jiff::{Timestamp, tz::TimeZone};
use llmfleet_common::Readiness;
use llmfleet_registry::one_or_many;
use serde::Deserialize;
use serde::de::{self, Deserializer};

/// The default works at all hours and stops nothing.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "one_or_many")]
    hours: Vec<Text<Vec<Range>>>,
    time_zone: Option<Text<TimeZone>>,
    only_on_mains: bool,
    #[serde(deserialize_with = "one_or_many")]
    pub(crate) pause: Vec<Service>,
}

impl Config {
    /// Asks `on_battery` only under `only_on_mains`.
    pub fn readiness(&self, now: Timestamp, on_battery: impl Fn() -> bool) -> Readiness {
        let resting = |why: String| Readiness { resting: Some(why), seconds_left: None };
        let seconds_left = match self.hours().map(|hours| hours.at(now)) {
            None | Some(Verdict::Always) => None,
            Some(Verdict::OpenUntil(end)) => Some(end.duration_since(now).as_secs().unsigned_abs()),
            Some(Verdict::ClosedUntil(start)) => {
                let is_near = start.timestamp().duration_since(now).as_hours() < 24;
                let clock = start.strftime(if is_near { "%H:%M" } else { "%a %H:%M" });
                let zone = self.time_zone.as_ref().and_then(|zone| zone.0.iana_name());
                let zone = zone.map(|name| format!(" {name}")).unwrap_or_default();
                return resting(format!("outside its hours, until {clock}{zone}"));
            }
        };
        if self.only_on_mains && on_battery() {
            return resting("on battery".into());
        }
        Readiness { resting: None, seconds_left }
    }

    fn hours(&self) -> Option<Hours> {
        let ranges: Vec<_> = self.hours.iter().flat_map(|entry| entry.0.iter().copied()).collect();
        // A laptop's zone changes as it travels.
        let zone = || self.time_zone.as_ref().map_or_else(TimeZone::system, |zone| zone.0.clone());
        (!ranges.is_empty()).then(|| Hours { ranges, zone: zone() })
    }
}

/// A value that is checked while the parser still knows its line.
#[derive(Debug, Clone)]
struct Text<T>(T);

trait FromText: Sized {
    fn from_text(text: &str) -> Result<Self, String>;
}

impl FromText for Vec<Range> {
    fn from_text(text: &str) -> Result<Self, String> {
        Range::parse_all(text)
    }
}

impl FromText for TimeZone {
    fn from_text(name: &str) -> Result<Self, String> {
        Self::get(name.trim())
            .map_err(|_| format!("unknown time zone `{name}`; name one such as Europe/Berlin"))
    }
}

impl<'de, T: FromText> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        T::from_text(&String::deserialize(yaml)?).map(Self).map_err(de::Error::custom)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn parse(text: &str) -> Result<Config, String> {
        llmfleet_registry::parse_yaml(text, "agent.yaml".as_ref()).map_err(|error| error.to_string())
    }

    fn at(text: &str, now: &str, on_battery: bool) -> (Option<String>, Option<u64>) {
        let readiness = parse(text).unwrap().readiness(now.parse().unwrap(), || on_battery);
        (readiness.resting, readiness.seconds_left)
    }

    #[test]
    fn the_default_always_works() {
        for text in ["", "hours:\npause:\ntime_zone:\n", "hours: []", "hours: 00:00-24:00"] {
            assert_eq!(at(text, "2027-01-04T12:00Z", true), (None, None), "{text}");
        }
    }

    #[test]
    fn a_resting_agent_says_why_and_until_when() {
        let nights = "hours: 22:00-07:00\ntime_zone: utc\nonly_on_mains: true";
        let resting = |why: &str| (Some(why.to_owned()), None);
        assert_eq!(at(nights, "2027-01-04T12:00Z", true), resting("outside its hours, until 22:00 UTC"));
        assert_eq!(at(nights, "2027-01-04T23:00Z", true), resting("on battery"));
        assert_eq!(at(nights, "2027-01-04T23:00Z", false), (None, Some(8 * 3600)));
        let weekends = "hours:\n  - sat 09:00-12:00\n  - sun\ntime_zone: UTC";
        assert_eq!(
            at(weekends, "2027-01-04T12:00Z", false),
            resting("outside its hours, until Sat 09:00 UTC")
        );
    }

    #[test]
    fn a_mistake_has_its_line() {
        for (text, line, hint) in [
            ("hours: 22:00-25:00", 2, "25:00"),
            ("hours:\n  - 22:00-07:00\n  - mun 01:00-02:00", 4, "mun"),
            ("time_zone: Europe/Berlim", 2, "Europe/Berlim"),
            ("hour: 22:00-07:00", 2, "hours"),
            ("pause:\n  - sytemd: ollama", 3, "systemd"),
            ("pause:\n  - systemd: a\n  - stop: x", 4, "`start`"),
            ("pause:\n  - systemd: a\n    launchd: b", 3, "one of"),
            ("pause:\n  - systemd: 'ollama*'", 3, "one service"),
        ] {
            let error = parse(&format!("only_on_mains: true\n{text}\n")).unwrap_err();
            assert!(error.contains(&format!("agent.yaml:{line}")) && error.contains(hint), "{text}: {error}");
        }
    }
}
