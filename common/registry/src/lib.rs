//! Reads the registry and plans, and adds entries to a registry's text. Callers do the I/O.

mod address;
mod catalogue;
mod edit;
mod endpoint;
mod entry;
mod fields;
mod harness_plan;
mod plan;
mod prices;
mod problem;
mod providers;
mod quant;
mod registry;
mod runtime;
mod schedule;
mod schema;
mod settings;
mod source;
mod values;
mod yaml;

pub use address::{check_key_env, check_repo, check_revision, download_url, endpoint_url, ollama_tag};
pub use catalogue::{Catalogue, CatalogueHarness, CatalogueTask, Lane, OwnData, catalogue};
pub use edit::add_variants;
pub use endpoint::{USUAL_AWS_REGION, check_endpoint};
pub use entry::check_key;
pub use harness_plan::{PlannedHarness, parse_harnesses};
pub use plan::{built_in_plan, built_in_plan_names, parse_dollars, parse_plan};
pub use prices::Prices;
pub use problem::{Invalid, Problem, UnknownName};
pub use providers::{Api, Choices, Provider};
pub use quant::{UNKNOWN_QUANT, buildable_quant, quant_in, tier_of};
pub use registry::{BUILT_IN_REGISTRY, NoMatch, Registry};
pub use runtime::runtime_name;
pub use schedule::time_of_day;
pub use yaml::{empty_if_null, parse_yaml};
