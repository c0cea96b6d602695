//! Speculative pairs.

use crate::rig::{Fleet, column, unwrapped};
use crate::support::Sandbox;

fn sweep(home: &Sandbox, variants: &str) -> String {
    let rest = "runtimes: llama.cpp\nsettings: {draft: small}\nspeed: {prompt: 256, gen: 48, runs: 1}";
    let plan = format!("variants: {variants}\n{rest}");
    format!("sweep {}", home.write("pair.yaml", plan).display())
}

#[test]
fn one_sweep_measures_both_halves_on_each_kind_of_prompt() {
    let home = Sandbox::with_models(&["big", "small"]);
    let shown = unwrapped(&home.ok(&sweep(&home, "big")).stdout);
    // The mock accepts every draft of a forced answer.
    assert_eq!(shown.matches("× 75% (36/48)").count(), 3, "{shown}");
    assert!(shown.contains("× 75% (108/144)"), "{shown}");

    let rows = home.rows("results");
    assert_eq!(column(&rows, "variant_key"), ["big"; 6]);
    assert_eq!(column(&rows, "acceptance").iter().filter(|share| *share == "0.75").count(), 3);
    assert!(home.ok("export --format csv --out -").stdout.contains(",code,48,36,0.75,"));

    // Neither half stands in for the ordinary cell.
    home.ok("sweep --variant big --runtime llama.cpp --prompt 256 --gen 48 --runs 1");
    assert_eq!(column(&home.rows("results"), "variant_key").len(), 7);
}

#[test]
fn an_agent_gets_the_draft_through_the_controller() {
    let fleet = Fleet::start(&["big", "small"]);
    let _member = fleet.join("one", "");
    let shown = unwrapped(&fleet.home.ok(&sweep(&fleet.home, "[big, small]")).stdout);
    assert!(shown.contains("× 75% (108/144)"), "{shown}");
}
