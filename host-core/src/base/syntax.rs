//! Bytes to JSON values, whether they were saved as JSON or YAML, in UTF-8 or UTF-16.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::text::excerpt;

/// The largest file that is read.
pub const MAX_FILE_BYTES: usize = 256 << 20;
/// The deepest nesting that is read. serde_json stops at the same depth.
const MAX_DEPTH: usize = 128;
/// How many values YAML's aliases may add to a file.
const MOST_ALIASED: usize = 1_000_000;
/// The same for a config. The agent reads those, and keeps the memory that it once needed.
const MOST_ALIASED_IN_CONFIG: usize = 20_000;

/// The text of a file. A byte-order mark selects UTF-16.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The documents in a text, without empty ones.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    values(text, MOST_ALIASED)
}

fn values(text: &str, most_aliased: usize) -> Result<Vec<Value>, String> {
    let mut values: Vec<Value> = parse(text, most_aliased)?;
    values.retain(|value| !value.is_null());
    Ok(values)
}

/// Every document in a text, as a type that takes any value.
pub(crate) fn documents_as<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    parse(text, MOST_ALIASED)
}

fn parse<T: DeserializeOwned>(text: &str, most_aliased: usize) -> Result<Vec<T>, String> {
    if text.trim_start().starts_with(['{', '[']) {
        // YAML's flow style starts like JSON, and JSON documents can be joined by `---`.
        json(text).or_else(|error| {
            if error.is_eof() {
                return Err(format!(
                    "the JSON is truncated: it ends at line {}, inside a value",
                    error.line()
                ));
            }
            yaml(text, most_aliased).map_err(|_| format!("invalid JSON: {error}"))
        })
    } else {
        yaml(text, most_aliased)
    }
}

/// The one document of a file.
pub fn single_document(bytes: &[u8]) -> Result<Value, String> {
    let mut values = values(&decode(bytes), MOST_ALIASED_IN_CONFIG)?;
    match (values.pop(), values.len()) {
        (None, _) => Err("the file is empty".into()),
        (Some(value), 0) => Ok(value),
        (Some(_), others) => Err(format!("the file has {} documents, and should have one", others + 1)),
    }
}

/// A value as a type, or the path of the key that does not fit.
pub fn typed<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let cause = excerpt(&error.inner().to_string(), 400);
        if error.path().iter().len() == 0 { cause } else { format!("{}: {cause}", error.path()) }
    })
}

fn json<T: DeserializeOwned>(text: &str) -> serde_json::Result<Vec<T>> {
    serde_json::Deserializer::from_str(text).into_iter().collect()
}

fn yaml<T: DeserializeOwned>(text: &str, most_aliased: usize) -> Result<Vec<T>, String> {
    // Tied to the text's length, the budget admits any honest file and stops an alias bomb.
    let most = text.len().saturating_mul(2).max(1 << 20);
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: most,
            max_events: most,
            max_nodes: most,
            max_total_scalar_bytes: most.saturating_mul(8),
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: most_aliased },
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| format!("invalid YAML: {}", excerpt(&error.to_string(), 300)))
}
