//! `recommend`: a variant for each machine, or a machine for a model.

use super::inquiry::{FocusArgs, inquire, positive};
use crate::context::{Context, read_input};
use crate::failure::{bad_input, exit_code};
use crate::tasks::load::Millis;
use crate::views;
use anyhow::Result;
use llmfleet_advice::Error;
use llmfleet_common::{
    CostTerms, FitnessProfile, Goal, Inquiry, Price, RecommendInquiry, Requirements, Subject,
};
use llmfleet_registry::parse_yaml;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

const BUILT_IN_PROFILES: &str = include_str!("../../models/fitness.yaml");

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet recommend
  llmfleet recommend --profile code-assistant --min-speed 30 --context 16384
  llmfleet recommend --model smollm2-135m --max-memory 8
  llmfleet recommend smollm2-135m --goal speed
  llmfleet recommend --machine tower --price 2400 --api 0.60")]
pub(crate) struct Args {
    /// Find the best machine for these variants or models [default: the best variant for each machine]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// What wins within the limits: speed, cost, or quality, which is the fastest of the best
    #[arg(long, default_value = "quality", ignore_case = true, hide_possible_values = true)]
    goal: Aim,
    /// Weigh quality for a use: general, code-assistant, chat-application, rag-knowledge-engine,
    /// document-processor, data-pipeline, one of the home's fitness.yaml, or a file
    #[arg(long, value_name = "NAME_OR_FILE")]
    profile: Option<String>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    costs: Costs,
    #[command(flatten)]
    focus: FocusArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Aim {
    /// The fastest of those whose quality cannot be told from the best
    Quality,
    Speed,
    Cost,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// The most memory that the model may take
    #[arg(long, value_name = "GB", value_parser = positive)]
    max_memory: Option<f64>,
    /// The least decode speed, in tokens a second
    #[arg(long, value_name = "TPS", value_parser = positive)]
    min_speed: Option<f64>,
    /// The longest wait for the first token, such as 500ms or 2s
    #[arg(long, value_name = "TIME")]
    max_ttft: Option<Millis>,
    /// The least score, as 0.8 or 80%
    #[arg(long, value_name = "SCORE", value_parser = share)]
    min_quality: Option<f64>,
    /// The tokens of context that it must hold
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    context: Option<u32>,
    /// The most that a million generated tokens may cost
    #[arg(long, value_name = "USD", value_parser = amount)]
    max_cost: Option<f64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cost")]
struct Costs {
    /// What a machine costs to buy; without a machine, what each does
    #[arg(long = "price", value_name = "[MACHINE=]USD", value_parser = of_machines)]
    prices: Vec<OfMachines>,
    /// What a machine draws while it decodes [default: what its meters read]
    #[arg(long, value_name = "[MACHINE=]WATTS", value_parser = of_machines)]
    watts: Vec<OfMachines>,
    /// The price of a kWh
    #[arg(long, value_name = "USD", value_parser = amount, default_value_t = CostTerms::default().usd_per_kwh)]
    tariff: f64,
    /// How long a machine lasts
    #[arg(long, value_name = "YEARS", value_parser = positive, default_value_t = CostTerms::default().life_years)]
    life: f64,
    /// The share of the time in which it decodes, as 0.25 or 25%
    #[arg(long, alias = "utilization", value_name = "SHARE", value_parser = share, default_value_t = CostTerms::default().utilisation)]
    utilisation: f64,
    /// Millions of generated tokens a month, in place of --utilisation
    #[arg(long, value_name = "N", value_parser = positive, conflicts_with = "utilisation")]
    mtok_per_month: Option<f64>,
    /// Break even against this hosted variant, or this price of a million generated tokens
    #[arg(long, value_name = "KEY_OR_USD")]
    api: Option<String>,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_start_matches('$').parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && number.is_sign_positive())
        .ok_or("give a number, 0 or more")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = positive(number).ok().map(|number| number / whole);
    share.filter(|&share| share <= 1.0).ok_or("give a share above 0 and up to 1, such as 0.8 or 80%")
}

/// Each with its selector.
type OfMachines = Vec<(String, f64)>;

fn of_machines(list: &str) -> Result<OfMachines, &'static str> {
    let stated = |(place, text): (usize, &str)| match text.rsplit_once('=') {
        Some((selector, number)) => Ok((selector.trim().into(), amount(number)?)),
        None if place == 0 => Ok(("*".into(), amount(text)?)),
        None => Err("a comma starts the next MACHINE=NUMBER; write 3,999 as 3999"),
    };
    list.split(',').enumerate().map(stated).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Profiles {
    profiles: BTreeMap<String, Weights>,
}

#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
struct Weights(BTreeMap<String, f64>);

impl TryFrom<BTreeMap<String, String>> for Weights {
    type Error = String;

    fn try_from(written: BTreeMap<String, String>) -> Result<Self, String> {
        let mut weights = BTreeMap::new();
        for (category, text) in written {
            let weight = amount(&text)
                .map_err(|_| format!("the weight of `{category}` is `{text}`; give a number, 0 or more"))?;
            if weights.insert(category.to_lowercase(), weight).is_some() {
                return Err(format!("`{category}` appears twice; remove one"));
            }
        }
        let is_valid = weights.values().sum::<f64>().is_normal();
        is_valid.then_some(Self(weights)).ok_or_else(|| "give one category a weight above 0".into())
    }
}

/// A file that is named has one profile, and the home's file any number.
pub(crate) fn fitness_profile(name: &str, context: &Context) -> Result<FitnessProfile> {
    let parse = |text: &str, file: &Path| {
        Ok::<_, anyhow::Error>(parse_yaml::<Profiles>(text, file).map_err(bad_input)?.profiles)
    };
    let (file, own) = (Path::new(name), context.home.fitness_profiles());
    let profile = |(name, Weights(weights))| FitnessProfile { name, weights };
    if file.is_file() || file.extension().is_some_and(|end| end == "yaml" || end == "yml") {
        let only = <[_; 1]>::try_from(Vec::from_iter(parse(&read_input(file)?, file)?));
        let several =
            || bad_input(format!("{name} must have exactly one profile; keep several in {}", own.display()));
        return only.map(|[only]| profile(only)).map_err(|_| several());
    }
    let mut profiles = parse(BUILT_IN_PROFILES, Path::new("fitness.yaml"))?;
    if own.exists() {
        profiles.extend(parse(&read_input(&own)?, &own)?);
    }
    let unknown = Error::unknown("profile", name, profiles.keys().map(String::as_str));
    profiles
        .into_iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(name))
        .map(profile)
        .ok_or_else(|| bad_input(unknown))
}

fn api_price(text: &str, catalogue: &[Subject]) -> Result<(String, Price)> {
    if let Ok(output) = amount(text) {
        return Ok(("an API".into(), Price::new(0.0, output)));
    }
    let hosted =
        || catalogue.iter().map(|subject| &subject.variant).filter(|variant| variant.endpoint().is_some());
    let unknown =
        || bad_input(Error::unknown("hosted variant", text, hosted().map(|variant| variant.key.as_str())));
    let variant = hosted().find(|variant| variant.key.eq_ignore_ascii_case(text)).ok_or_else(unknown)?;
    let unpriced =
        || bad_input(format!("{text} has no price; give --api the price of a million generated tokens"));
    Ok((variant.key.clone(), variant.price.ok_or_else(unpriced)?))
}

pub(super) fn question(args: Args, context: &Context) -> Result<Inquiry> {
    let Args { names, goal, profile, limits, costs, focus } = args;
    let focus = focus.focus(names, context)?;
    let inquiry = RecommendInquiry {
        goal: match goal {
            Aim::Quality => Goal::Quality,
            Aim::Speed => Goal::Speed,
            Aim::Cost => Goal::Cost,
        },
        limits: Requirements {
            max_memory_gb: limits.max_memory,
            min_tg_tps: limits.min_speed,
            max_ttft_ms: limits.max_ttft.map(|limit| limit.0),
            min_quality: limits.min_quality,
            context: limits.context,
            max_usd_per_mtok: limits.max_cost,
        },
        profile: profile.map(|name| fitness_profile(&name, context)).transpose()?,
        costs: CostTerms {
            hardware_usd: costs.prices.concat(),
            watts: costs.watts.concat(),
            usd_per_kwh: costs.tariff,
            life_years: costs.life,
            utilisation: costs.utilisation,
            mtok_per_month: costs.mtok_per_month,
            api: costs.api.map(|text| api_price(&text, &focus.catalogue)).transpose()?,
        },
        focus,
    };
    Ok(Inquiry::Recommend(inquiry))
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let inquiry = question(args, context)?;
    Ok(exit_code(inquire(inquiry, views::advice::recommendation, context).await?.is_answered()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_inside_a_price_is_refused() {
        assert!(of_machines("3,999").is_err() && of_machines("tower=2,400").is_err());
        assert_eq!(of_machines("$900,tower=2400"), Ok(vec![("*".into(), 900.0), ("tower".into(), 2400.0)]));
    }

    #[test]
    fn a_weight_may_be_in_quotes_and_a_wrong_one_is_named() {
        let read =
            |weights: &str| parse_yaml::<Profiles>(&format!("profiles:\n  own: {weights}\n"), Path::new("f"));
        let own = read("{Code: \"3\", text: 1.5}").unwrap().profiles.remove("own").unwrap();
        assert_eq!(Vec::from_iter(own.0), [("code".into(), 3.0), ("text".into(), 1.5)]);
        for (weights, cause) in [
            ("{code: high}", "the weight of `code` is `high`"),
            ("{code: -1, text: 2}", "is `-1`"),
            ("{code: 1, Code: 2}", "appears twice"),
            ("{code: 0}", "above 0"),
        ] {
            let error = read(weights).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
