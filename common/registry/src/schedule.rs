//! When a plan runs unattended, and whom it tells.

use crate::address::check_key_env;
use crate::problem::{Fault, Findings, Text, optional};
use croner::Cron;
use jiff::{ZonedDateTime, civil::Time, tz::TimeZone};
use llmfleet_common::Schedule;
use url::Url;

pub(crate) fn read_schedule(
    cron: &Option<Text>,
    timezone: &Option<Text>,
    findings: &mut Findings,
) -> Option<Schedule> {
    let Some(at) = cron.as_ref().map(|text| text.referenced) else {
        let alone = "`timezone` applies to a `schedule`; add one or remove it";
        findings.errors.extend(timezone.as_ref().map(|zone| Fault::new(zone.referenced, alone)));
        return None;
    };
    let cron = findings.keep(optional(cron, cron_expression)).flatten();
    let timezone = optional(timezone, zone_name).and_then(|stated| {
        let unnamed = "this machine's time zone has no name; add one such as `timezone: Europe/Berlin`";
        stated.or_else(|| TimeZone::system().iana_name().map(Into::into)).ok_or(Fault::new(at, unnamed))
    });
    let timezone = findings.keep(timezone);
    Some(Schedule { cron: cron?, timezone: timezone? })
}

fn cron_expression(text: &str) -> Result<String, String> {
    let cron: Cron = text.parse().map_err(|cause| {
        format!("`schedule` takes a cron expression such as \"0 22 * * *\", not `{text}` ({cause})")
    })?;
    let next = cron.find_next_occurrence(&ZonedDateTime::now(), false);
    next.map(|_| text.to_owned())
        .map_err(|_| format!("the schedule `{text}` never comes; check its day and month"))
}

fn zone_name(text: &str) -> Result<String, String> {
    let name = TimeZone::get(text).ok().and_then(|zone| zone.iana_name().map(str::to_owned));
    name.ok_or_else(|| format!("`timezone` takes a name such as Europe/Berlin or UTC, not `{text}`"))
}

/// Reads `07:00`, `7am` or `7:30 pm`.
pub fn time_of_day(text: &str) -> Result<Time, String> {
    let spelled = text.to_uppercase().replace(' ', "");
    let time =
        ["%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p"].iter().find_map(|form| Time::strptime(form, &spelled).ok());
    time.ok_or_else(|| format!("`until` takes a time of day such as 07:00, not `{text}`"))
}

/// No error quotes the text, since a webhook's URL is often its secret.
pub(crate) fn webhook(text: &str) -> Result<String, &'static str> {
    let is_valid = match text.strip_prefix("env:") {
        Some(variable) => check_key_env(variable).is_ok_and(|name| name == variable),
        None => Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https")),
    };
    is_valid
        .then(|| text.to_owned())
        .ok_or("`webhook` takes an http or https URL, or `env:NAME` for a variable that holds one")
}
