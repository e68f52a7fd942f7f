//! Runs a user's policy, which can be any component, through the JavaScript bindings in `site/uploads.js`.

use std::cell::RefCell;

use js_sys::Array;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_wasm_bindgen::Serializer;
use swapwarden_core::base::api::{
    AssessAnswer, Assessment, BrakesAnswer, Context, Description, LimitsAnswer, OffloadAnswer, RankAnswer,
    Setting, SettingError, Snapshot, Wants,
};
use swapwarden_core::base::text::excerpt;
use swapwarden_core::decide::policy::{Component, Instance};
use wasm_bindgen::prelude::*;

use crate::thrown::what_it_did;

#[wasm_bindgen(raw_module = "./uploads.js")]
extern "C" {
    pub fn digests() -> Vec<String>;

    type Running;
    #[wasm_bindgen(catch)]
    fn start(digest: &str) -> Result<Running, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn call(this: &Running, export: &str, arguments: &Array) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method)]
    fn end(this: &Running);
}

const SERIALIZER: Serializer = Serializer::new().serialize_large_number_types_as_bigints(true);

thread_local! {
    /// Every export of every policy is usually shown the same snapshot, and converting one is slow.
    static LAST_SNAPSHOT: RefCell<Option<(Snapshot, JsValue)>> = RefCell::default();
}

/// By its digest.
pub struct Upload(pub String);

impl Component for Upload {
    fn digest(&self) -> &str {
        &self.0
    }

    fn instantiate(&self) -> Result<Box<dyn Instance + '_>, String> {
        Ok(Box::new(Started(start(&self.0).map_err(what_it_did)?)))
    }
}

struct Started(Running);

impl Drop for Started {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Started {
    fn call<T: DeserializeOwned>(&self, export: &str, arguments: &[JsValue]) -> Result<T, String> {
        let answer = self.0.call(export, &arguments.iter().collect()).map_err(what_it_did)?;
        serde_wasm_bindgen::from_value(answer)
            .map_err(|error| format!("its answer is of the wrong type: {}", excerpt(&error.to_string(), 300)))
    }
}

impl Instance for Started {
    fn describe(&mut self) -> Result<Description, String> {
        self.call("describe", &[])
    }

    fn validate(&mut self, settings: &[Setting]) -> Result<Result<Wants, SettingError>, String> {
        self.call("validate", &[lower(settings)?])
    }

    fn assess(&mut self, settings: &[Setting], snapshot: &Snapshot) -> Result<AssessAnswer, String> {
        self.call("assess", &[lower(settings)?, lower_snapshot(snapshot)?])
    }

    fn rank(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
    ) -> Result<RankAnswer, String> {
        self.call("rank", &[lower(settings)?, lower_snapshot(snapshot)?, lower(assessment)?])
    }

    fn swap_limits(&mut self, settings: &[Setting], snapshot: &Snapshot) -> Result<LimitsAnswer, String> {
        self.call("swapLimits", &[lower(settings)?, lower_snapshot(snapshot)?])
    }

    fn brakes(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
        context: &Context,
    ) -> Result<BrakesAnswer, String> {
        self.call(
            "brakes",
            &[lower(settings)?, lower_snapshot(snapshot)?, lower(assessment)?, lower(context)?],
        )
    }

    fn offload(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
        context: &Context,
    ) -> Result<OffloadAnswer, String> {
        self.call(
            "offload",
            &[lower(settings)?, lower_snapshot(snapshot)?, lower(assessment)?, lower(context)?],
        )
    }
}

fn lower<T: Serialize + ?Sized>(value: &T) -> Result<JsValue, String> {
    value.serialize(&SERIALIZER).map_err(|error| error.to_string())
}

fn lower_snapshot(snapshot: &Snapshot) -> Result<JsValue, String> {
    LAST_SNAPSHOT.with_borrow_mut(|last| match last {
        Some((known, lowered)) if known == snapshot => Ok(lowered.clone()),
        _ => Ok(last.insert((snapshot.clone(), lower(snapshot)?)).1.clone()),
    })
}
