//! Limits that only the whole command can meet.

use crate::support::Sandbox;

#[test]
fn what_would_fill_the_memory_or_be_cut_is_refused() {
    let sandbox = Sandbox::with_models(&["one"]);
    let lengths =
        |count: u32| (32..32 + count).map(|length| length.to_string()).collect::<Vec<_>>().join(",");
    sandbox.refuses(&format!("sweep --dry-run --prompt {}", lengths(257)), "at most 256 lengths");

    let (most, few) = (lengths(256), lengths(16));
    sandbox.write(
        "vast.yaml",
        format!("speed: {{prompt: [{most}], gen: [{most}]}}\nsettings: [{{batch: [{few}]}}]"),
    );
    sandbox.refuses("coverage vast.yaml --variant one", "1048576 cells, and the limit is 1000000");

    sandbox.write("long.txt", "ab ".repeat(3 << 20));
    let divergence = "sweep --dry-run --variant one --divergence one --text long.txt";
    sandbox.refuses(&format!("{divergence} --chunks 10000"), "the limit of 8 MB");
    sandbox.ok(divergence);
}
