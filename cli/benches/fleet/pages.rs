//! How long the dashboard takes over each page, and what the page weighs.

use crate::Process;
use crate::program::Llmfleet;
use anyhow::{Context, Result};
use llmfleet_common::stats::Spread;
use serde_json::Value;
use std::process::Stdio;
use std::time::Instant;

const PAGES: [&str; 9] = [
    "index.html",
    "speed.html",
    "speed.html?speeds-sort=-1",
    "pairs.html?by=machine",
    "history.html",
    "quality.html",
    "coverage.html",
    "fleet.html",
    "model.html?variant=model-7",
];
/// Each is timed at the first link to it.
const LINKED: [&str; 3] = ["machine.html?", "result.html?", "sweep.html?"];

pub(crate) async fn time(llmfleet: &Llmfleet) -> Result<()> {
    let mut dashboard = Process(llmfleet.command("dashboard --json").stdout(Stdio::piped()).spawn()?);
    let printed = serde_json::Deserializer::from_reader(dashboard.0.stdout.as_mut().context("no stdout")?);
    let link: Value = printed.into_iter().next().context("no login link")??;
    let client = reqwest::Client::builder().no_proxy().build()?;
    let login = client.get(link["url"].as_str().context("no URL")?).send().await?;
    let cookie = login.headers().get("set-cookie").context("no cookie")?.to_str()?;
    let folder = cookie.split("; ").find_map(|part| part.strip_prefix("Path=")).context("no path")?;
    let (mut seen, base) = (String::new(), login.url().join(folder)?);
    for name in PAGES.into_iter().chain(LINKED) {
        let linked = seen.split('"').find(|text| text.starts_with(name) && LINKED.contains(&name));
        let (url, mut times, mut page) = (base.join(linked.unwrap_or(name))?, Vec::new(), String::new());
        for _ in 0..9 {
            let (started, request) = (Instant::now(), client.get(url.clone()).header("cookie", cookie));
            page = request.send().await?.error_for_status()?.text().await?;
            times.push(started.elapsed().as_secs_f64() * 1e3);
        }
        let Spread { median, min, max, .. } = Spread::of(times).context("no times")?;
        println!("page {name}: {median:.0} ms ({min:.0} to {max:.0}), {} kB", page.len() / 1000);
        seen += &page;
    }
    Ok(())
}
