//! `dashboard`: the controller's pages, on loopback and behind a login.

mod arena;
mod desk;
mod launches;
mod login;
mod pages;

use crate::context::Context;
use crate::failure::bad_input;
use crate::output;
use crate::signals::stop_signal;
use anyhow::Result;
use axum::Router;
use axum::http::header;
use axum::routing::get;
use desk::Desk;
use launches::Launches;
use llmfleet_proto::Call;
use llmfleet_web::{ASSETS, Rendered};
use login::Gate;
use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::sync::Arc;
use tokio::net::TcpListener;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet dashboard
  llmfleet dashboard --port 8400 --no-open    For `ssh -L 8400:127.0.0.1:8400`")]
pub(crate) struct Args {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Print the login link, and open no browser
    #[arg(long)]
    no_open: bool,
}

/// What every handler has as its state.
#[derive(Clone)]
struct Dashboard {
    context: Arc<Context>,
    desk: Desk,
    launches: Launches,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let port = args.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|cause| {
        bad_input(format!("cannot listen on 127.0.0.1:{port} ({cause}); choose another port with --port"))
    })?;
    let (stop, gate) = (stop_signal()?, Gate::new(listener.local_addr()?));
    let (desk, clerk) = Desk::new();
    let Context { home, registry_path, json } = context;
    let shared = Context { home: home.clone(), registry_path: registry_path.clone(), json: *json };
    let dashboard = Dashboard { context: Arc::new(shared), desk, launches: Launches::new(stop.clone()) };

    let assets = ASSETS.into_iter().chain(llmfleet_web::arena::ASSETS).fold(
        Router::new(),
        |routes, (path, kind, content)| {
            routes.route(&format!("/{path}"), get(async move || ([(header::CONTENT_TYPE, kind)], content)))
        },
    );
    let routes =
        gate.around(assets.merge(pages::routes()).merge(arena::routes()).with_state(dashboard.clone()));

    let serve = async {
        // This reads the ledger, and a home that cannot be opened is said here and not in the browser.
        let first = pages::request("method.html".into(), Default::default());
        dashboard.desk.ask::<Rendered>(Call::Page(Box::new(first))).await?;
        let link = gate.link();
        if context.json {
            output::json(&serde_json::json!({"url": link}))?;
        } else {
            output::print(format_args!("The dashboard is at\n\n  {link}\n"))?;
            output::paragraph("The link logs one browser in. Ctrl-C stops the dashboard.")?;
        }
        let _opener = (!args.no_open && !context.json).then(|| gate.open_browser(&dashboard.context.home));
        Ok(axum::serve(listener, routes).await?)
    };
    let serve = async {
        let outcome: Option<Result<()>> = stop.run_until_cancelled(serve).await;
        stop.cancel();
        outcome.transpose()
    };
    let (served, worked) = tokio::join!(serve, clerk.work(context, &stop));
    dashboard.launches.ended().await;
    worked.and(served).map(|_| ExitCode::SUCCESS)
}
