//! The generated bindings. Policies reach them through `api` and `export_policy!`.
#![allow(unsafe_code, missing_docs, clippy::all, clippy::pedantic, clippy::restriction)]

wit_bindgen::generate!({
    path: ["../../wit/1.0.0", "../../wit/1.1.0"],
    world: "swapwarden:policy/policy@1.1.0",
    generate_all,
    additional_derives: [PartialEq],
    pub_export_macro: true,
    export_macro_name: "export_bindings",
    default_bindings_module: "::swapwarden_sdk::bindings",
});

pub use crate::policy::{Exported, Versioned};
