//! A policy that knows only WIT 1.0.0, as those of the first release do. It leaves every answer to the default.
#![allow(unsafe_code, missing_docs, clippy::all, clippy::restriction, reason = "most of it is generated")]
#![cfg(target_arch = "wasm32")]

wit_bindgen::generate!({ path: "../../../wit/1.0.0", world: "policy" });

use exports::swapwarden::policy::decide::*;

struct Released;

impl Guest for Released {
    fn describe() -> Description {
        Description {
            name: "released".into(),
            version: "1".into(),
            summary: "Old".into(),
            settings: Vec::new(),
        }
    }

    fn validate(_: Vec<Setting>) -> Result<Wants, SettingError> {
        Ok(Wants { labels: Vec::new(), annotations: Vec::new(), node_labels: Vec::new() })
    }

    fn assess(_: Vec<Setting>, _: Snapshot) -> AssessAnswer {
        AssessAnswer::UseDefault
    }

    fn rank(_: Vec<Setting>, _: Snapshot, _: Assessment) -> RankAnswer {
        RankAnswer::UseDefault
    }

    fn swap_limits(_: Vec<Setting>, _: Snapshot) -> LimitsAnswer {
        LimitsAnswer::UseDefault
    }
}

export!(Released);
