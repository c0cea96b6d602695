//! Carrying a job's trace from the controller to its agent, as W3C trace context.

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use std::collections::HashMap;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// Empty unless traces are exported.
pub fn context_of(span: &Span) -> HashMap<String, String> {
    let mut fields = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut fields);
    fields
}

pub fn continue_in(span: &Span, context: &HashMap<String, String>) {
    // It fails only where no traces are exported.
    span.set_parent(TraceContextPropagator::new().extract(context)).ok();
}
