//! The core's policy traits, over the JavaScript bindings that `site/policies.js` holds.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use js_sys::Array;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_wasm_bindgen::Serializer;
use swapwarden_core::api::{
    AssessAnswer, Assessment, Description, LimitsAnswer, RankAnswer, Setting, SettingError, Snapshot, Wants,
};
use swapwarden_core::policy::{Component, Instance, Policy};
use swapwarden_core::text::excerpt;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(raw_module = "./policies.js")]
extern "C" {
    fn digests() -> Vec<String>;
    /// Whether the policy with this digest came with the page.
    #[wasm_bindgen(js_name = isBuiltIn)]
    pub fn is_built_in(digest: &str) -> bool;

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
    static DESCRIBED: RefCell<BTreeMap<String, Policy>> = RefCell::default();
    /// Every export of every policy is usually shown the same snapshot, and converting one is slow.
    static LAST_SNAPSHOT: RefCell<Option<(Snapshot, JsValue)>> = RefCell::default();
}

/// Every policy that the worker has, in the order that it got them.
pub fn policies() -> Result<Vec<Policy>, String> {
    let describe = |digest: String| {
        if let Some(known) = DESCRIBED.with_borrow(|known| known.get(&digest).cloned()) {
            return Ok(known);
        }
        let policy = Policy::describe(Arc::new(Transpiled(digest.clone())))?;
        DESCRIBED.with_borrow_mut(|known| known.insert(digest, policy.clone()));
        Ok(policy)
    };
    digests().into_iter().map(describe).collect()
}

/// The policy of this name.
pub fn policy<'a>(policies: &'a [Policy], name: &str) -> Result<&'a Policy, String> {
    let found = policies.iter().find(|policy| policy.description.name == name);
    found.ok_or_else(|| format!("unknown policy {}", excerpt(name, 80)))
}

/// A component, by its digest.
struct Transpiled(String);

impl Component for Transpiled {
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

fn what_it_did(thrown: JsValue) -> String {
    excerpt(&js_sys::Error::from(thrown).message().as_string().unwrap_or_default(), 400)
}
