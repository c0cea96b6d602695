//! Texts as vectors.

use crate::dialect::{Call, gemini};
use crate::retries::Tries;
use crate::rules::add_load_options;
use crate::{Api, Client, Error, Result};
use llmfleet_common::{Reply, Usage, rough_tokens};
use serde::Deserialize;
use serde_json::{Value, json};

/// Cohere takes 96 texts at once, and Gemini 100.
const BATCH: usize = 64;

impl Client {
    pub(crate) async fn embeddings(&self, texts: &[String]) -> Result<Reply> {
        let (mut embeddings, mut usages) = (Vec::new(), Vec::new());
        // A model with no pooling of its own gets a vector for every token from llama-server.
        for batch in texts.chunks(if self.tokenizes() { 1 } else { BATCH }) {
            let (call, tokens) =
                (self.embedding_call(batch)?, batch.iter().map(|text| rough_tokens(text)).sum());
            let mut tries = Tries::new(self, tokens);
            let reply: Value = loop {
                tries.take_turn().await;
                match self.fetch(&call, self.patience.for_prompt(tokens)).await {
                    Ok(reply) => break reply,
                    Err(error) => tries.recover_from(error).await?,
                }
            };
            let vectors = vectors_in(&reply).filter(|vectors| vectors.len() == batch.len());
            embeddings.extend(vectors.ok_or_else(|| Error::Malformed("no vector for each text".into()))?);
            let places = [
                "/usage/prompt_tokens",
                "/prompt_eval_count",
                "/meta/billed_units/input_tokens",
                "/usageMetadata/promptTokenCount",
            ];
            let counted =
                places.iter().find_map(|place| reply.pointer(place)?.as_f64()).map(|count| count as u64);
            tries.succeeded(counted);
            usages.push(Usage { prompt_tokens: counted, output_tokens: Some(0), ..Usage::default() });
        }
        Ok(Reply { embeddings, usage: usages.into_iter().sum(), ..Reply::default() })
    }

    /// A text that is too long is refused, and not cut.
    fn embedding_call(&self, texts: &[String]) -> Result<Call> {
        let model = &self.target().model;
        let mut call = match self.api() {
            // On our llama-server this is its own route, which also serves a model that has no pooling.
            Api::OpenAi | Api::Completions => {
                Call::new("embeddings", json!({"model": model, "input": texts}))
            }
            Api::Ollama => Call::new("api/embed", json!({"model": model, "input": texts, "truncate": false})),
            Api::Cohere => Call::new(
                "embed",
                json!({"model": model, "texts": texts, "input_type": "clustering", "embedding_types": ["float"],
                       "truncate": "NONE"}),
            ),
            Api::Gemini => {
                let name = format!("models/{}", model.trim_start_matches("models/"));
                let request = |text| json!({"model": name, "content": {"parts": [{"text": text}]}});
                let requests: Value = texts.iter().map(request).collect();
                Call::new(gemini::route(model, "batchEmbedContents"), json!({"requests": requests}))
            }
            Api::Anthropic | Api::Bedrock => return Err(Error::Unsupported("embed a text")),
        };
        add_load_options(&mut call.body, &self.target().dialect);
        Ok(call)
    }
}

/// In the order of the texts, from any API's reply.
fn vectors_in(reply: &Value) -> Option<Vec<Vec<f32>>> {
    let places = ["/data", "/embeddings/float", "/embeddings", ""];
    let mut items: Vec<_> =
        places.iter().find_map(|place| reply.pointer(place)?.as_array())?.iter().collect();
    items.sort_by_key(|item| item["index"].as_u64());
    let vector = |item: &Value| {
        let numbers = item.get("embedding").or(item.get("values")).unwrap_or(item);
        let vector =
            Vec::deserialize(numbers).ok().or_else(|| mean(&Vec::<Vec<f32>>::deserialize(numbers).ok()?));
        vector.filter(|vector: &Vec<f32>| !vector.is_empty())
    };
    items.into_iter().map(vector).collect()
}

fn mean(vectors: &[Vec<f32>]) -> Option<Vec<f32>> {
    let at = |place| vectors.iter().map(|vector| vector.get(place)).sum::<Option<f32>>();
    (0..vectors.first()?.len()).map(|place| Some(at(place)? / vectors.len() as f32)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_apis_reply_gives_the_same_vectors() {
        for reply in [
            json!({"data": [{"index": 1, "embedding": [3, 4]}, {"index": 0, "embedding": [1, 2]}]}),
            json!({"embeddings": [[1, 2], [3, 4]]}),
            json!({"embeddings": {"float": [[1, 2], [3, 4]]}}),
            json!({"embeddings": [{"values": [1, 2]}, {"values": [3, 4]}]}),
            json!([{"index": 0, "embedding": [[0, 1], [2, 3]]}, {"index": 1, "embedding": [[3, 4]]}]),
        ] {
            assert_eq!(vectors_in(&reply), Some(vec![vec![1.0, 2.0], vec![3.0, 4.0]]), "{reply}");
        }
        assert_eq!(vectors_in(&json!({"embeddings": [[]]})), None);
    }
}
