//! A machine as its agent describes it, and how a plan picks machines.

use crate::text::{memory_gb, name_matches, nearest};
use crate::{Hardware, MachineId, MachineStamp, RuntimeOffer};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::str::FromStr;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub id: MachineId,
    pub name: String,
    pub labels: Vec<String>,
    pub hardware: Hardware,
    pub runtimes: Vec<RuntimeOffer>,
    /// What the OS calls it. An endpoint at `localhost` is called only from the controller's own host.
    pub host_name: Option<String>,
    /// The hosts that its agent has a key for.
    pub key_hosts: BTreeSet<String>,
    /// The hosts of endpoints that run on this very machine, so that their results carry its stamp.
    #[serde(default)]
    pub local_endpoints: BTreeSet<String>,
    /// What harnesses may need of it, such as `docker`.
    #[serde(default)]
    pub abilities: BTreeSet<String>,
}

impl Machine {
    pub fn offer(&self, runtime: &str) -> Option<&RuntimeOffer> {
        self.runtimes.iter().find(|offer| offer.name == runtime)
    }

    pub fn stamp(&self) -> MachineStamp {
        let hardware = self.hardware.clone();
        MachineStamp {
            id: self.id,
            name: self.name.clone(),
            labels: self.labels.clone(),
            profile: hardware.profile(),
            hardware,
        }
    }
}

/// Whether an agent takes work just now.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readiness {
    /// Why it takes none, such as "on battery".
    pub resting: Option<String>,
    /// How long until it must stop, as a duration since clocks differ.
    pub seconds_left: Option<u64>,
}

/// Conditions joined by `+`, all of which must hold: `vendor=nvidia+memory>=24`. A bare word is a
/// machine's name or profile.
#[derive(Debug, Clone, PartialEq)]
pub struct MachineSelector(Vec<Condition>);

#[derive(Debug, Clone, PartialEq)]
enum Condition {
    Name(String),
    Label(String),
    Chip(String),
    Vendor(String),
    MemoryAtLeast(f64),
    MemoryAtMost(f64),
}

const FORMS: [&str; 6] = ["name=", "label=", "chip=", "vendor=", "memory>=", "memory<="];
const VENDORS: [&str; 5] = ["apple", "nvidia", "amd", "intel", "cpu"];

impl FromStr for MachineSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split('+').map(parse_condition).collect::<Result<_, _>>().map(Self)
    }
}

fn parse_condition(text: &str) -> Result<Condition, String> {
    let Some(split) = text.find(['=', '<', '>']) else { return Ok(Condition::Name(text.trim().to_owned())) };
    let value = text[split..].trim_start_matches(['=', '<', '>']);
    let form = text[..text.len() - value.len()].replace(' ', "").to_lowercase();
    let value = value.trim().to_lowercase();
    let gigabytes = || {
        let number = value.trim_end_matches("gb").trim().parse::<f64>().ok().filter(|gb| gb.is_finite());
        number.ok_or_else(|| format!("`{value}` in `{text}` is not a number of gigabytes"))
    };
    match form.as_str() {
        "name=" => Ok(Condition::Name(value)),
        "label=" => Ok(Condition::Label(value)),
        "chip=" => Ok(Condition::Chip(format!("*{value}*"))),
        "vendor=" if VENDORS.contains(&value.as_str()) => Ok(Condition::Vendor(value)),
        "vendor=" => Err(format!("`{value}` is not a vendor; choose from {}", VENDORS.join(", "))),
        "memory>=" => gigabytes().map(Condition::MemoryAtLeast),
        "memory<=" => gigabytes().map(Condition::MemoryAtMost),
        _ => Err(format!(
            "`{text}` does not select machines; did you mean `{}{value}`?",
            nearest(&form, FORMS).unwrap_or_default()
        )),
    }
}

impl MachineSelector {
    pub fn matches(&self, name: &str, labels: &[String], hardware: &Hardware) -> bool {
        // Rounded, since a 24 GB card reports 23.99.
        let memory = hardware.model_memory_bytes().map(|bytes| memory_gb(bytes).round());
        let gpus = || hardware.inference_gpus();
        self.0.iter().all(|condition| match condition {
            Condition::Name(pattern) => {
                name_matches(pattern, name) || name_matches(pattern, &hardware.profile())
            }
            Condition::Label(pattern) => labels.iter().any(|label| name_matches(pattern, label)),
            Condition::Chip(pattern) => hardware
                .chip
                .iter()
                .chain(gpus().map(|gpu| &gpu.name))
                .any(|chip| name_matches(pattern, chip)),
            Condition::Vendor(vendor) if vendor == "cpu" => gpus().next().is_none(),
            Condition::Vendor(vendor) => {
                gpus().any(|gpu| format!("{:?}", gpu.vendor).eq_ignore_ascii_case(vendor))
            }
            Condition::MemoryAtLeast(least) => memory.is_some_and(|memory| memory >= *least),
            Condition::MemoryAtMost(most) => memory.is_some_and(|memory| memory <= *most),
        })
    }

    /// Whether any of `selectors` picks the machine. None at all pick every machine.
    pub fn any_matches(selectors: &[Self], name: &str, labels: &[String], hardware: &Hardware) -> bool {
        selectors.is_empty() || selectors.iter().any(|selector| selector.matches(name, labels, hardware))
    }

    pub fn parse_all(texts: &[String]) -> Result<Vec<Self>, String> {
        texts.iter().map(|text| text.parse()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn picks_the_gpu_box(selector: &str) -> bool {
        let gpu = json!({"name": "NVIDIA GeForce RTX 4090", "vendor": "nvidia", "unified": false,
                         "memory_bytes": 24_564_u64 << 20});
        let hardware = serde_json::from_value(json!({"chip": "AMD Ryzen 9", "accelerators": [gpu]})).unwrap();
        selector.parse::<MachineSelector>().unwrap().matches("tower", &["lab".into()], &hardware)
    }

    #[test]
    fn every_condition_of_a_selector_must_hold() {
        for selector in ["Tower", "tow*", "label=lab", "chip=4090", "Vendor = NVIDIA + memory >= 24GB"] {
            assert!(picks_the_gpu_box(selector), "{selector}");
        }
        for selector in ["tow", "label=office", "vendor=amd", "vendor=cpu", "label=lab+memory<=16"] {
            assert!(!picks_the_gpu_box(selector), "{selector}");
        }
    }

    #[test]
    fn a_wrong_selector_names_the_nearest_form() {
        assert!("memory>24".parse::<MachineSelector>().unwrap_err().contains("`memory>=24`"));
        assert!("lable=lab".parse::<MachineSelector>().unwrap_err().contains("`label=lab`"));
    }
}
