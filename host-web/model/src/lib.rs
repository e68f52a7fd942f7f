//! What the playground's page and its worker say to each other. All of it crosses as JSON text, which
//! keeps byte counts above 2^53 exact.

pub mod request;
pub mod scene;
pub mod view;

use serde::Serialize;

/// A message as text.
pub fn to_text(message: &impl Serialize) -> Result<String, String> {
    serde_json::to_string(message).map_err(|error| error.to_string())
}

/// The message in a text.
pub fn from_text<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}
