//! Kubernetes objects as the API server accepts them, which is more than their Rust types do.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::syntax::typed;

/// The last two days of the year 9999 are valid in Kubernetes, and out of range here.
const TOO_LATE: &str = "9999-12-3";
const LATEST: &str = "9999-12-29T00:00:00Z";

/// An object as its type, and whether a time in it had to be moved into range for that.
pub fn read_object<T: DeserializeOwned>(mut value: Value) -> Result<(T, bool), String> {
    match T::deserialize(&value) {
        Ok(object) => Ok((object, false)),
        Err(_) => {
            move_times(&mut value);
            typed(value).map(|object| (object, true))
        }
    }
}

fn move_times(value: &mut Value) {
    match value {
        Value::String(text) if text.starts_with(TOO_LATE) => *text = LATEST.into(),
        Value::Array(items) => items.iter_mut().for_each(move_times),
        Value::Object(fields) => {
            // These hold users' own text, which can look like a time.
            let is_text =
                |key: &str| matches!(key, "labels" | "annotations" | "name" | "namespace" | "nodeName");
            fields.iter_mut().filter(|(key, _)| !is_text(key)).for_each(|(_, field)| move_times(field));
        }
        _ => {}
    }
}
