use super::*;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use llmfleet_artifacts::{Environment, Library};
use llmfleet_common::{Home, ProgressSink};
use parquet::data_type::{ByteArrayType, Int64Type};
use parquet::file::writer::SerializedFileWriter;
use serde_json::json;
use std::sync::{Arc, Mutex};

const SUMS: &str = "{\"question\": \"1 + 1?\", \"answer\": \"It is 2.\\n#### 2\"}\n";
const EXAM: &str =
    r#"{"question": "?", "options": ["a", "b", "c"], "solution": "2", "score": 2.5, "license_name": "의사"}"#;

/// The paths that were asked for, each with its `Authorization`.
type Seen = Arc<Mutex<Vec<(String, Option<String>)>>>;

/// Lists `listed` as the hub does, and serves `served` at any other path. Data sets need a token.
async fn server(served: &'static str, listed: &str) -> (&'static str, Seen) {
    let large = json!({"oid": Sha256::of(listed), "size": listed.len()});
    let listing = json!([{"type": "file", "path": KMMLU_PRO.file, "lfs": large}]).to_string();
    let seen = Seen::default();
    let log = seen.clone();
    let answer = move |request: Request| async move {
        let token = request.headers().get("authorization").map(|value| value.to_str().unwrap().to_owned());
        let path = request.uri().path().to_owned();
        log.lock().unwrap().push((path.clone(), token.clone()));
        match (path.starts_with("/api/datasets/"), path.starts_with("/datasets/") && token.is_none()) {
            (true, _) => listing.into_response(),
            (_, true) => (StatusCode::UNAUTHORIZED, [("x-error-code", "GatedRepo")]).into_response(),
            _ => served.into_response(),
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (address.leak(), seen)
}

async fn get(
    set: &PublicSet,
    home: &Path,
    hub: &str,
    token: Option<&str>,
    may: bool,
) -> Result<Loaded, Error> {
    let environment =
        Environment { hub_url: hub.into(), token: token.map(Into::into), ..Environment::default() };
    let library = Library::with_environment(&Home::new(home), environment);
    let progress: ProgressSink = Arc::new(|_| {});
    set.load(
        "set",
        &Options { folder: home, library: &library, download: may.then_some(&progress), seed: None },
    )
    .await
}

fn sums_at(address: &'static str) -> PublicSet {
    let sha256 = Some(&*Sha256::of(SUMS).to_string().leak());
    PublicSet { host: Host::Plain(address), sha256, items: 1, ..GSM8K }
}

#[tokio::test]
async fn a_set_is_downloaded_once_and_has_its_version_before_that() {
    let ((address, seen), (hub, _)) = (server(SUMS, "").await, server("", "").await);
    let (home, set) = (tempfile::tempdir().unwrap(), sums_at(address));
    let offline = get(&set, home.path(), hub, Some("secret"), false).await.unwrap();
    assert!(offline.suite.is_none() && seen.lock().unwrap().is_empty());
    for may_download in [true, true, false] {
        let loaded = get(&set, home.path(), hub, Some("secret"), may_download).await.unwrap();
        assert_eq!(loaded.version, offline.version);
        assert_eq!(loaded.suite.unwrap().items[0].checks[0].params["answer"], "2");
    }
    let path = format!("/{}/{}/{}", set.repo, set.commit, set.file);
    assert_eq!(*seen.lock().unwrap(), [(path, None)]);

    let copy = home.path().join(format!("data/set-{}/{}", set.commit, Sha256::of(SUMS)));
    std::fs::write(&copy, SUMS.replace('2', "3")).unwrap();
    get(&set, home.path(), hub, None, true).await.unwrap();
    assert_eq!(std::fs::read_to_string(&copy).unwrap(), SUMS);
    assert_eq!(set.load_file("set", &copy).unwrap().version, offline.version);
}

#[tokio::test]
async fn a_file_with_another_hash_is_not_kept() {
    let (home, (address, _)) = (tempfile::tempdir().unwrap(), server(EXAM, SUMS).await);
    for set in [sums_at(address), KMMLU_PRO, GPQA] {
        let error = get(&set, home.path(), address, Some("secret"), true).await.unwrap_err();
        assert!(error.to_string().contains("sent a file with the hash") && !error.is_bad_input(), "{error}");
    }
    assert!(!home.path().join("data").exists());
}

#[tokio::test]
async fn a_gated_set_needs_a_token_and_is_never_public() {
    let (home, (hub, seen)) = (tempfile::tempdir().unwrap(), server(EXAM, EXAM).await);
    let error = get(&KMMLU_PRO, home.path(), hub, None, true).await.unwrap_err().to_string();
    assert!(
        error.contains("/datasets/LGAI-EXAONE/KMMLU-Pro is gated") && error.contains("HF_TOKEN"),
        "{error}"
    );
    let suite = get(&KMMLU_PRO, home.path(), hub, Some("secret"), true).await.unwrap().suite.unwrap();
    assert_eq!(seen.lock().unwrap().last().unwrap().1.as_deref(), Some("Bearer secret"));
    let item = &suite.items[0];
    assert_eq!(
        (suite.is_public, item.weight, &item.checks[0].params["answer"]),
        (false, Some(2.5), &json!("B"))
    );
}

fn recognised(name: &str, content: impl AsRef<[u8]>) -> (String, Vec<Item>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    let loaded = load_recognised(&Table::read(&path).unwrap(), &path).unwrap().unwrap();
    (loaded.name, loaded.suite.unwrap().items)
}

#[test]
fn mmlu_pro_is_read_from_parquet() {
    let schema = "message row { required int64 question_id; required int64 answer_index; \
        required binary question (UTF8); required binary category (UTF8); \
        required group options (LIST) { repeated group list { required binary element (UTF8); } } }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for number in [70, 2] {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int64Type>().write_batch(&[number], None, None).unwrap();
        column.close().unwrap();
    }
    for texts in [&["Which?"][..], &["law"], &["one", "two", "three", "N/A"]] {
        let (mut column, is_list) = (group.next_column().unwrap().unwrap(), texts.len() > 1);
        let values: Vec<_> = texts.iter().map(|text| (*text).into()).collect();
        let (defined, repeated) = (is_list.then_some(&[1; 4][..]), is_list.then_some(&[0, 1, 1, 1][..]));
        column.typed::<ByteArrayType>().write_batch(&values, defined, repeated).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    let (name, items) = recognised("mine.parquet", file.into_inner().unwrap());
    assert_eq!((name.as_str(), items[0].id.as_str()), ("mmlu-pro@mine", "70"));
    assert_eq!(json!(items[0].checks[0].params), json!({"answer": "C", "choices": "ABC"}));
    assert!(items[0].messages[0].content.starts_with("Which?\n\nA) one\nB) two\nC) three\n\n"));
}

#[test]
fn gpqa_shuffles_its_options_and_keeps_track_of_the_right_one() {
    let header =
        "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3,Record ID\n";
    let rows: String =
        (0..40).map(|number| format!("Which?,right,no,1.50,\"[1, 2]\",rec{number}\n")).collect();
    let mut letters = std::collections::BTreeSet::new();
    for item in recognised("gpqa_main.csv", format!("{header}{rows}")).1 {
        let (letter, prompt) = (item.checks[0].params["answer"].as_str().unwrap(), &item.messages[0].content);
        assert!(
            [&format!("{letter}) right\n"), ") 1.50\n", ") [1, 2]\n"]
                .iter()
                .all(|part| prompt.contains(part))
        );
        letters.insert(letter.to_owned());
    }
    assert_eq!(letters.len(), 4);
}

#[test]
fn mbpp_keeps_its_test_part_and_finds_the_function() {
    let row = |id| {
        let code = "def area(x):\r\n  return sq(x)\r\ndef sq (x):\r\n  return x * x";
        json!({"task_id": id, "text": "Square it.", "code": code, "test_setup_code": "", "test_list": ["assert area(2) == 4"]})
    };
    let (_, items) = recognised("mine.jsonl", [10, 11, 511].map(|id| format!("{}\n", row(id))).concat());
    assert_eq!(items.len(), 1);
    assert_eq!(
        json!(items[0].checks[0].params),
        json!({"tests": "assert area(2) == 4", "entry_point": "area"})
    );
}
