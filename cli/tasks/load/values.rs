//! Values that read alike as a flag and in YAML.

use jiff::SignedDuration;
use llmfleet_common::{Lengths, Thinking};
use std::{fmt, str::FromStr};

const WEEK_S: f64 = 7.0 * 24.0 * 3600.0;

macro_rules! value {
    ($(#[$about:meta])* $name:ident($inner:ty), $parse:expr) => {
        $(#[$about])*
        #[derive(Clone, Copy, serde::Deserialize)]
        #[serde(try_from = "String")]
        pub(crate) struct $name(pub $inner);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let parse: fn(&str) -> Result<$inner, String> = $parse;
                parse(text.trim()).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    };
}

value!(Streams(u32), |text| within(text, 1, llmfleet_common::Pacing::MAX_STREAMS, "a whole number"));
value!(Few(u32), |text| within(text, 1, 256, "a whole number"));
value!(Count(u64), |text| within(text, 1, 1_000_000_000, "a whole number"));
value!(Tokens(u32), |text| within(text, 1, llmfleet_common::SpeedMatrix::MAX_GENERATE, "a number of tokens"));
value!(Wait(f64), |text| {
    Some(text.parse::<Seconds>()?.0)
        .filter(|&time| time > 0.0)
        .ok_or_else(|| "the time must be above zero".into())
});
value!(Rate(f64), |text| within(text, 0.001, 100_000.0, "a number"));
value!(Percent(f64), |text| within(text.trim_end_matches('%'), 1.0, 100.0, "a percentage"));
value!(Length(Lengths), str::parse);
value!(Effort(Thinking), str::parse);
value!(
    /// Such as `0.8` or `80%`.
    Share(f64),
    |text| match text.strip_suffix('%') {
        Some(percent) => within(percent, 0.0, 99.0, "a percentage").map(|percent: f64| percent / 100.0),
        None => within(text, 0.0, 0.99, "a share"),
    }
);
value!(
    /// A bare number is seconds.
    Seconds(f64),
    |text| time(text, 1.0).ok_or_else(|| format!("`{text}` is not a time of up to a week, such as 30, 90s or 10m"))
);
value!(
    /// A bare number is milliseconds.
    Millis(f64),
    |text| {
        let ms = time(text, 1e3).filter(|&ms| ms > 0.0);
        ms.ok_or_else(|| format!("`{text}` is not a time above zero, such as 500, 500ms or 2s"))
    }
);

fn within<Number: FromStr + PartialOrd + fmt::Display>(
    text: &str,
    least: Number,
    most: Number,
    kind: &str,
) -> Result<Number, String> {
    let number =
        text.trim().replace('_', "").parse().ok().filter(|number| *number >= least && *number <= most);
    number.ok_or_else(|| format!("`{text}` is not {kind} from {least} to {most}"))
}

fn time(text: &str, per_second: f64) -> Option<f64> {
    let with_unit = || Some(text.parse::<SignedDuration>().ok()?.as_nanos() as f64 * per_second / 1e9);
    text.parse().ok().or_else(with_unit).filter(|time| (0.0..=WEEK_S * per_second).contains(time))
}
