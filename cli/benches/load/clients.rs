//! How each client is asked for one load, and where its report has its figures.

use crate::cost::STDOUT;
use anyhow::{Context, Result};
use serde_json::Value;
use std::{fmt, path::Path, process::Command};

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub streams: u32,
    pub requests: u32,
    pub prompt: u32,
    pub generate: u32,
    pub ramp_s: u32,
    pub token_ms: u32,
}

/// Its times are means.
pub(crate) struct Report {
    pub completed: u32,
    pub ttft_ms: f64,
    pub tpot_ms: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Client {
    Llmfleet,
    /// Held to it by `taskset`, which is Linux's.
    LlmfleetOnOneCore,
    VllmBench,
    Aiperf,
    Guidellm,
}

impl fmt::Display for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Llmfleet => "llmfleet",
            Self::LlmfleetOnOneCore => "llmfleet, one core",
            Self::VllmBench => "vllm-bench",
            Self::Aiperf => "AIPerf",
            Self::Guidellm => "guidellm",
        })
    }
}

impl Client {
    /// It writes its report into the folder that it runs in.
    pub(crate) fn command(
        self,
        program: &Path,
        root: &str,
        shape: Shape,
        tokenizer: Option<&Path>,
    ) -> Result<Command> {
        let Shape { streams, requests, prompt, generate, ramp_s, .. } = shape;
        let line = match self {
            Self::Llmfleet | Self::LlmfleetOnOneCore => format!(
                "load --home home --url {root}/v1 --model ref --concurrency {streams} --requests {requests} \
                 --prompt {prompt} --gen {generate} --ramp {ramp_s} --json"
            ),
            // It cannot ramp its concurrency, but an even rate under a cap opens the streams alike.
            Self::VllmBench => format!(
                "--backend openai-chat --base-url {root} --model ref --dataset-name random --random-input-len {prompt} \
                 --random-output-len {generate} --num-prompts {requests} --max-concurrency {streams} --request-rate {} \
                 --burstiness 1000 --ready-check-timeout-sec 0 --disable-tqdm --save-result --result-filename report.json",
                f64::from(streams) / f64::from(ramp_s)
            ),
            Self::Aiperf => format!(
                "profile --model ref --url {root} --endpoint-type chat --streaming --isl {prompt} --osl {generate} \
                 --concurrency {streams} --request-count {requests} --concurrency-ramp-duration {ramp_s} \
                 --artifact-dir . --ui-type none --no-gpu-telemetry --no-server-metrics"
            ),
            Self::Guidellm => format!(
                "run --backend kind=openai_http,target={root},model=ref \
                 --profile kind=concurrent,streams={streams},rampup_duration={ramp_s} \
                 --constraint kind=max_requests,count={requests} --output kind=json,path=report.json \
                 --data kind=synthetic_text,prompt_tokens={prompt},output_tokens={generate} --disable-console"
            ),
        };
        let mut command = Command::new(program);
        if self == Self::LlmfleetOnOneCore {
            command = Command::new("taskset");
            command.args(["-c", "0"]).arg(program);
        }
        command.args(line.split_whitespace());
        if !matches!(self, Self::Llmfleet | Self::LlmfleetOnOneCore) {
            let tokenizer = std::path::absolute(tokenizer.context("it needs --tokenizer")?)?;
            let kind = if self == Self::Guidellm { "kind=huggingface_auto,model=" } else { "" };
            command.args(["--tokenizer", &format!("{kind}{}", tokenizer.display())]);
        }
        Ok(command)
    }

    pub(crate) fn report(self, folder: &Path) -> Result<Report> {
        let (file, root, fields) = match self {
            Self::Llmfleet | Self::LlmfleetOnOneCore => {
                (STDOUT, "/0", ["completed", "ttft_ms/mean", "tpot_ms/mean"])
            }
            Self::VllmBench => ("report.json", "", ["completed", "mean_ttft_ms", "mean_tpot_ms"]),
            Self::Aiperf => (
                "profile_export_aiperf.json",
                "",
                ["request_count/avg", "time_to_first_token/avg", "inter_token_latency/avg"],
            ),
            Self::Guidellm => (
                "report.json",
                "/benchmarks/0/metrics",
                [
                    "request_totals/successful",
                    "time_to_first_token_ms/successful/mean",
                    "inter_token_latency_ms/successful/mean",
                ],
            ),
        };
        let report: Value =
            serde_json::from_slice(&std::fs::read(folder.join(file)).context("it wrote no report")?)?;
        let [completed, ttft_ms, tpot_ms] = fields.map(|field| {
            report
                .pointer(&format!("{root}/{field}"))
                .and_then(Value::as_f64)
                .with_context(|| format!("its report has no {field}"))
        });
        Ok(Report { completed: completed? as u32, ttft_ms: ttft_ms?, tpot_ms: tpot_ms? })
    }
}
