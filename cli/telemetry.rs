//! The log on stderr, and traces where the standard `OTEL_*` variables name a receiver.

use crate::failure::bad_input;
use anyhow::Result;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use std::env;
use std::io::IsTerminal;
use tracing::Level;
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::{Layer, fmt, layer::SubscriberExt, util::SubscriberInitExt};

/// Sends the spans that are still waiting when it is dropped.
pub(crate) struct Telemetry(Option<SdkTracerProvider>);

/// `service` names a command that stays, which also logs what it does. Call it inside the runtime.
pub(crate) fn start(service: Option<&str>) -> Result<Telemetry> {
    let level = if service.is_some() { "llmfleet=info" } else { "llmfleet=warn" };
    let logged = env::var("LLMFLEET_LOG").unwrap_or_else(|_| level.into());
    let logged: Targets =
        logged.parse().map_err(|_| bad_input("LLMFLEET_LOG must look like `llmfleet=debug`"))?;
    let log = fmt::layer().with_writer(std::io::stderr).with_target(false);
    // A service manager stamps each line with the time itself.
    let is_stamped =
        service.is_some() && (std::io::stderr().is_terminal() || env::var_os("JOURNAL_STREAM").is_none());
    let log = if is_stamped { log.boxed() } else { log.without_time().boxed() };
    let log = log.with_filter(logged.clone().and(filter_fn(|metadata| metadata.is_event())));

    let provider = trace_provider(service)?;
    let traced = Targets::new().with_target("llmfleet", Level::INFO);
    let traces = provider.as_ref().map(|provider| {
        tracing_opentelemetry::layer().with_tracer(provider.tracer("llmfleet")).with_filter(traced)
    });
    // A layer's own filter is asked only after a span has been made, and HTTP/2 makes several for each frame.
    let needs_more = traces.is_some() && !logged.would_enable("llmfleet", &Level::INFO);
    let wanted = if needs_more { logged.with_target("llmfleet", Level::INFO) } else { logged };
    tracing_subscriber::registry().with(log).with(traces).with(wanted).init();
    Ok(Telemetry(provider))
}

fn otel(name: &str) -> Option<String> {
    env::var(format!("OTEL_{name}"))
        .ok()
        .map(|value| value.trim().to_lowercase())
        .filter(|value| !value.is_empty())
}

fn trace_provider(service: Option<&str>) -> Result<Option<SdkTracerProvider>> {
    let exporter_setting = |name: &str| {
        otel(&format!("EXPORTER_OTLP_TRACES_{name}")).or_else(|| otel(&format!("EXPORTER_OTLP_{name}")))
    };
    let chosen = otel("TRACES_EXPORTER");
    let is_wanted =
        chosen.as_deref().map_or(exporter_setting("ENDPOINT").is_some(), |chosen| chosen.contains("otlp"));
    if !is_wanted || otel("SDK_DISABLED").as_deref() == Some("true") {
        return Ok(None);
    }
    let exporter = match exporter_setting("PROTOCOL").as_deref() {
        Some("grpc") => SpanExporter::builder().with_tonic().build(),
        _ => SpanExporter::builder().with_http().build(),
    };
    let exporter = exporter.map_err(|error| bad_input(format!("the OTEL_* variables are wrong: {error}")))?;
    let mut resource = Resource::builder();
    if otel("SERVICE_NAME").is_none()
        && !otel("RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name="))
    {
        resource = resource
            .with_service_name(service.map_or("llmfleet".into(), |service| format!("llmfleet-{service}")));
    }
    Ok(Some(
        SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build(),
    ))
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.as_ref().map(SdkTracerProvider::shutdown) {
            crate::output::warn(format_args!("the last traces were not sent: {error}"));
        }
    }
}
