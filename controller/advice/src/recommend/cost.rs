//! What a million generated tokens cost on a machine, and when it has paid for itself against an API.

use super::Pick;
use crate::Error;
use crate::scope::{Cell, Scope};
use crate::words::{figure, tidy};
use llmfleet_common::text::dollars;
use llmfleet_common::{CostTerms, Goal, MachineSelector, MachineStamp, RecommendInquiry};
use serde::{Deserialize, Serialize};

const HOURS_A_YEAR: f64 = 8760.0;
const HOURS_A_MONTH: f64 = HOURS_A_YEAR / 12.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// For a million generated tokens. `None` unless both its parts are known, or it is a hosted model's price.
    pub usd_per_mtok: Option<f64>,
    pub hardware_usd_per_mtok: Option<f64>,
    pub energy_usd_per_mtok: Option<f64>,
    /// The volume that the hardware's price is spread over: what was asked for, or all that it can do if that is less.
    pub mtok_per_month: Option<f64>,
    /// `None` where it is unknown, or where the energy alone costs as much as the API.
    pub break_even_months: Option<f64>,
}

impl Cost {
    fn local(terms: &CostTerms, tg_tps: f64, hardware_usd: Option<f64>, watts: Option<f64>) -> Self {
        let mtok_an_hour = tg_tps * 3600.0 / 1e6;
        let most_a_month = mtok_an_hour * HOURS_A_MONTH;
        let a_month =
            terms.mtok_per_month.map_or(most_a_month * terms.utilisation, |asked| asked.min(most_a_month));
        let hardware = hardware_usd.map(|usd| usd / (terms.life_years * 12.0) / a_month);
        let energy = watts.map(|watts| watts / 1e3 * terms.usd_per_kwh / mtok_an_hour);
        let saved = terms.api.as_ref().zip(energy).map(|((_, api), energy)| (api.output - energy) * a_month);
        Self {
            usd_per_mtok: hardware.zip(energy).map(|(hardware, energy)| tidy(hardware + energy)),
            hardware_usd_per_mtok: hardware.map(tidy),
            energy_usd_per_mtok: energy.map(tidy),
            mtok_per_month: Some(tidy(a_month)),
            break_even_months: hardware_usd
                .zip(saved.filter(|&usd| usd > 0.0))
                .map(|(usd, saved)| tidy(usd / saved)),
        }
    }
}

pub(super) struct Prices<'a> {
    terms: &'a CostTerms,
    hardware_usd: Vec<(MachineSelector, f64)>,
    watts: Vec<(MachineSelector, f64)>,
}

impl<'a> Prices<'a> {
    pub(super) fn new(terms: &'a CostTerms, scope: &Scope) -> Result<Self, Error> {
        // The first that matches counts, so a value for every machine goes behind those for some.
        let parsed = |stated: &[(String, f64)]| {
            let (general, own): (Vec<_>, Vec<_>) = stated.iter().partition(|(text, _)| text == "*");
            let parsed =
                own.into_iter().chain(general).map(|(text, value)| Ok((scope.selector(text)?, *value)));
            parsed.collect::<Result<_, Error>>()
        };
        Ok(Self { terms, hardware_usd: parsed(&terms.hardware_usd)?, watts: parsed(&terms.watts)? })
    }

    /// `None` where nothing of it is known.
    pub(super) fn cost(&self, cell: &Cell) -> Option<Cost> {
        let Some(machine) = &cell.visit().machine else {
            return Some(Cost { usd_per_mtok: Some(cell.visit().setup.price?.output), ..Cost::default() });
        };
        let (usd, watts) = (
            stated(&self.hardware_usd, machine),
            stated(&self.watts, machine).or(cell.newest.figures.watts()),
        );
        usd.or(watts).map(|_| Cost::local(self.terms, cell.tg_tps(), usd, watts))
    }

    pub(super) fn notes(&self, picks: &[Pick], inquiry: &RecommendInquiry) -> Vec<String> {
        let terms = self.terms;
        let is_asked = !terms.hardware_usd.is_empty()
            || terms.api.is_some()
            || inquiry.goal == Goal::Cost
            || inquiry.limits.max_usd_per_mtok.is_some();
        let leaders = picks.iter().filter_map(|pick| pick.winner.as_ref().or(pick.runner_up.as_ref()));
        let local: Vec<_> =
            leaders.filter(|one| is_asked && one.speed.machine != crate::scope::HOSTED).collect();
        let lacks = |part: fn(&Cost) -> Option<f64>| {
            local.iter().any(|one| one.cost.as_ref().and_then(part).is_none())
        };
        let mut notes = Vec::new();
        if lacks(|cost| cost.hardware_usd_per_mtok) {
            notes.push(
                "A machine's cost needs its price: add --price MACHINE=USD, with 0 for one that is paid for."
                    .into(),
            );
        }
        if lacks(|cost| cost.energy_usd_per_mtok) {
            notes.push(
                "A machine's cost needs its draw, which no meter read: add --watts MACHINE=WATTS.".into(),
            );
        }
        let costed = || {
            local
                .iter()
                .filter_map(|one| Some((one, one.cost.as_ref().filter(|cost| cost.usd_per_mtok.is_some())?)))
        };
        for ((one, cost), (api, price)) in
            costed().zip(terms.api.iter().cycle()).take(super::MOST_IN_HEADLINE)
        {
            let against =
                format!("Against {api} at {} a million, {}", dollars(price.output), one.speed.machine);
            let volume = figure(cost.mtok_per_month.unwrap_or_default());
            notes.push(match cost.break_even_months {
                Some(months) => {
                    let too_late =
                        if months > terms.life_years * 12.0 { ", which is beyond its life" } else { "" };
                    format!(
                        "{against} breaks even after {} months of {volume} million tokens{too_late}.",
                        figure(months)
                    )
                }
                None => format!("{against} never breaks even: its energy alone costs as much."),
            });
        }
        if terms.watts.is_empty() && costed().next().is_some() {
            notes.push(
                "Energy is what the meters read, without the rest of the box; --watts gives all of it."
                    .into(),
            );
        }
        if costed().next().is_some() {
            let by_share = || format!("decoding {:.0}% of the time", terms.utilisation * 100.0);
            let usage =
                terms.mtok_per_month.map_or_else(by_share, |mtok| format!("{mtok} million tokens a month"));
            let (years, tariff) = (terms.life_years, dollars(terms.usd_per_kwh));
            notes.push(format!("Costs are of generated tokens, one stream at a time, over {years} years at {tariff} a kWh and {usage}."));
        }
        notes
    }
}

fn stated(values: &[(MachineSelector, f64)], machine: &MachineStamp) -> Option<f64> {
    let mut all = values.iter();
    all.find(|(selector, _)| selector.matches(&machine.name, &machine.labels, &machine.hardware))
        .map(|(_, value)| *value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_common::Price;

    #[test]
    fn a_worked_example() {
        let api = |output| Some(("api".to_owned(), Price::new(0.0, output)));
        let terms = CostTerms { api: api(3.0), usd_per_kwh: 0.2, utilisation: 0.5, ..CostTerms::default() };
        // (2628 / 26280 / 0.5 + 0.4 × 0.2) dollars an hour buy 0.36 million tokens.
        let cost = Cost::local(&terms, 100.0, Some(2628.0), Some(400.0));
        assert_eq!((cost.usd_per_mtok, cost.mtok_per_month), (Some(0.777778), Some(131.4)));
        assert_eq!(cost.break_even_months, Some(7.2));
        let cheap = CostTerms { api: api(0.2), mtok_per_month: Some(1e6), ..terms.clone() };
        let cost = Cost::local(&cheap, 100.0, Some(2628.0), Some(400.0));
        assert_eq!((cost.break_even_months, cost.mtok_per_month), (None, Some(262.8)));
        assert_eq!(Cost::local(&terms, 100.0, Some(2628.0), None).usd_per_mtok, None);
    }
}
