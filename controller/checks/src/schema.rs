//! JSON Schema, with nothing loaded from outside and a bound on the work of one validation.

use boon::{CompileError, Compiler, Format, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

const LOCATION: &str = "schema:///schema.json";
/// A recursive schema with alternatives takes time that doubles with each level of a reply. So each set of
/// alternatives gets this format, which counts the steps and abandons the validation.
const STEP: &str = "llmfleet-step";
const MOST_STEPS: u32 = 50_000;
/// The validator recurses, and a deeper value could overflow an ordinary stack. The parsers stop at 128 levels.
const SHALLOW: usize = 6;
const DEEP_STACK_BYTES: usize = 256 << 20;

thread_local! {
    static STEPS: Cell<u32> = const { Cell::new(0) };
}

pub(crate) struct Schema {
    schemas: Schemas,
    index: SchemaIndex,
}

impl Schema {
    /// The error goes on from the schema's name.
    pub(crate) fn compile(mut schema: Value) -> Result<Self, String> {
        count_steps_in(&mut schema);
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.enable_format_assertions();
        compiler.register_format(Format { name: STEP, func: step });
        let refusal = |error| match error {
            CompileError::ValidationError { src, .. } => format!("is no JSON Schema: {}", explain(&src)),
            CompileError::UnsupportedUrlScheme { url } | CompileError::LoadUrlError { url, .. } => {
                format!("refers to {url}, which is not loaded; put what it needs under `$defs`")
            }
            other => format!("is no JSON Schema: {}", other.to_string().replace(LOCATION, "")),
        };
        compiler.add_resource(LOCATION, schema).map_err(refusal)?;
        let index = compiler.compile(LOCATION, &mut schemas).map_err(refusal)?;
        Ok(Self { schemas, index })
    }

    pub(crate) fn fault(&self, value: &Value) -> Option<String> {
        let validate = || {
            STEPS.set(0);
            self.schemas.validate(value, self.index).err().map(|error| explain(&error))
        };
        let finished = if depth(value) <= SHALLOW {
            catch_unwind(AssertUnwindSafe(validate)).ok()
        } else {
            let roomy = thread::Builder::new().stack_size(DEEP_STACK_BYTES);
            thread::scope(|scope| roomy.spawn_scoped(scope, validate).ok()?.join().ok())
        };
        finished.unwrap_or_else(|| Some("it is too intricate to validate".into()))
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(entries) => 1 + entries.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn step(_: &Value) -> Result<(), Box<dyn std::error::Error>> {
    if STEPS.replace(STEPS.get() + 1) > MOST_STEPS {
        resume_unwind(Box::new(()));
    }
    Ok(())
}

fn count_steps_in(schema: &mut Value) {
    match schema {
        Value::Array(entries) => entries.iter_mut().for_each(count_steps_in),
        Value::Object(fields) => {
            let inner = fields.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "const" | "enum"));
            inner.for_each(|(_, value)| count_steps_in(value));
            if ["anyOf", "oneOf", "allOf"].iter().any(|key| fields.get(*key).is_some_and(Value::is_array)) {
                fields.entry("format").or_insert_with(|| STEP.into());
            }
        }
        _ => {}
    }
}

fn explain(mut error: &ValidationError) -> String {
    while let Some(cause) = error.causes.first() {
        error = cause;
    }
    match error.instance_location.to_string() {
        root if root.is_empty() => error.kind.to_string(),
        place => format!("at {place}, {}", error.kind),
    }
}
