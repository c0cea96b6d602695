//! The commands that stay: the controller, the MCP server and the dashboard.

use crate::Timings;
use crate::program::Llmfleet;
use anyhow::{Context, Result, ensure};
use reqwest::header::{COOKIE, SET_COOKIE};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

fn start(llmfleet: &Llmfleet, line: &str) -> Result<Child> {
    let mut command = Command::from(llmfleet.command(line));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    Ok(command.kill_on_drop(true).spawn()?)
}

pub(crate) async fn start_controller(llmfleet: &Llmfleet) -> Result<Child> {
    let mut controller = start(llmfleet, "controller --listen 127.0.0.1:0 --metrics 127.0.0.1:0")?;
    while std::os::unix::net::UnixStream::connect(llmfleet.home.join("controller/socket")).is_err() {
        ensure!(controller.try_wait()?.is_none(), "the controller did not start");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(controller)
}

pub(crate) async fn time_tools(llmfleet: &Llmfleet, timings: &mut Timings) -> Result<()> {
    let mut server = start(llmfleet, "mcp")?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("no pipes")?;
    let (mut replies, mut id) = (BufReader::new(output).lines(), 0);
    let mut ask = async |method: &str, params: Value| {
        id += 1;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        input.write_all(format!("{request}\n").as_bytes()).await?;
        let reply: Value = serde_json::from_str(&replies.next_line().await?.context("`mcp` has exited")?)?;
        ensure!(reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
        if method == "initialize" {
            let notice = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
            input.write_all(format!("{notice}\n").as_bytes()).await?;
        }
        Ok(())
    };
    let client = json!({"name": "features", "version": "1"});
    ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}))
        .await?;
    for tool in ["recommend", "results", "coverage"] {
        let call = async || ask("tools/call", json!({"name": tool, "arguments": {}})).await;
        timings.time(&format!("MCP {tool}"), call).await;
    }
    Ok(server.kill().await?)
}

/// One page of each kind that links lead to from the first.
pub(crate) async fn time_pages(llmfleet: &Llmfleet, timings: &mut Timings) -> Result<()> {
    let mut server = start(llmfleet, "dashboard --json")?;
    let mut said = Vec::new();
    BufReader::new(server.stdout.as_mut().context("no pipe")?).read_until(b'}', &mut said).await?;
    let link: url::Url =
        serde_json::from_slice::<Value>(&said)?["url"].as_str().context("no link")?.parse()?;

    let client = reqwest::Client::builder().no_proxy().build()?;
    let login = client.get(link.clone()).send().await?;
    let cookie = login.headers().get(SET_COOKIE).context("the login set no cookie")?.to_str()?;
    let (session, rest) = cookie.split_once("; Path=").context("the cookie has no path")?;
    let root = link.join(rest.split_once(';').map_or(rest, |(path, _)| path))?;

    let mut unvisited = vec!["index.html".to_owned(), "arena".to_owned()];
    let mut kinds: BTreeSet<_> = unvisited.iter().map(|page| kind_of(page)).collect();
    while let Some(page) = unvisited.pop() {
        let mut html = String::new();
        let load = async || {
            let response = client.get(root.join(&page)?).header(COOKIE, session).send().await?;
            html = response.error_for_status()?.text().await?;
            Ok(())
        };
        timings.time(&format!("page {}", kind_of(&page)), load).await;
        let links = html.split("href=\"").skip(1).filter_map(|rest| rest.split(['"', '#']).next());
        let pages = links.filter(|link| link.contains(".html") && !link.contains([':', '/']));
        unvisited
            .extend(pages.filter(|page| kinds.insert(kind_of(page))).map(|page| page.replace("&amp;", "&")));
    }
    Ok(server.kill().await?)
}

/// `model` for `model.html?id=model-0`.
fn kind_of(page: &str) -> String {
    page.chars().take_while(char::is_ascii_alphabetic).collect()
}
