//! A fact in a long text. Grading builds the text, since its length depends on the model.

use crate::draft::{check, dice, item};
use llmfleet_common::{Item, Needle, Procedure};
use serde_json::json;

const FILL_PERCENTS: [u32; 4] = [25, 50, 75, 95];
const DEPTH_PERCENTS: [u32; 5] = [5, 25, 50, 75, 95];
const PLACES: [&str; 12] = [
    "observatory",
    "boathouse",
    "greenhouse",
    "bell tower",
    "wine cellar",
    "map room",
    "print shop",
    "lighthouse",
    "pump house",
    "archive",
    "stable",
    "signal box",
];
const DECOYS: usize = 3;

pub(crate) fn items(seed: u32, context: Option<u32>) -> Vec<Item> {
    let cases = FILL_PERCENTS.into_iter().flat_map(|fill| DEPTH_PERCENTS.map(|depth| (fill, depth)));
    let needle = |(fill_percent, depth_percent)| {
        let id = format!("fill{fill_percent}-depth{depth_percent}");
        let (mut dice, mut places) = (dice(seed, &id), PLACES);
        dice.shuffle(&mut places);
        let codes: [u32; 1 + DECOYS] = std::array::from_fn(|_| dice.u32(100_000..1_000_000));
        let mut facts =
            places.iter().zip(codes).map(|(place, code)| format!("The door code of the {place} is {code}."));
        let (fact, decoys) = (facts.next().unwrap_or_default(), facts.collect());
        let prompt = format!("What is the door code of the {}? Reply with the number alone.", places[0]);
        // A reply that lists every code has found none.
        let texts = codes.map(|code| code.to_string());
        let mut item = item(id, prompt, check("phrases", json!({"all": texts[0], "none": texts[1..]})), 48);
        item.tags.category = Some(format!("{fill_percent}%"));
        item.tags.subcategory = Some(format!("depth {depth_percent}%"));
        let seed = dice.u32(..).into();
        item.procedure =
            Some(Procedure::Needle(Needle { fact, decoys, seed, fill_percent, depth_percent, context }));
        item
    };
    cases.map(needle).collect()
}
