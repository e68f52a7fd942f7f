//! The policies that the worker has.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use swapwarden_core::policy::{Component, Policy};
use swapwarden_core::text::excerpt;

use crate::built_in::{self, BuiltIn};
use crate::upload::{self, Upload};

thread_local! {
    static DESCRIBED: RefCell<BTreeMap<String, Policy>> = RefCell::default();
}

/// The built-in ones, then the user's in the order that they came.
pub fn policies() -> Result<Vec<Policy>, String> {
    let built_ins = built_in::digests().into_iter().map(|digest| describe(Arc::new(BuiltIn(digest))));
    let uploads = upload::digests().into_iter().filter(|digest| !is_built_in(digest));
    built_ins.chain(uploads.map(|digest| describe(Arc::new(Upload(digest))))).collect()
}

fn describe(component: Arc<dyn Component>) -> Result<Policy, String> {
    if let Some(known) = DESCRIBED.with_borrow(|known| known.get(component.digest()).cloned()) {
        return Ok(known);
    }
    let policy = Policy::describe(component)?;
    DESCRIBED.with_borrow_mut(|known| known.insert(policy.component.digest().into(), policy.clone()));
    Ok(policy)
}

/// Whether the policy with this digest came with the page.
pub fn is_built_in(digest: &str) -> bool {
    built_in::digests().iter().any(|known| known == digest)
}

/// The policy of this name.
pub fn policy<'a>(policies: &'a [Policy], name: &str) -> Result<&'a Policy, String> {
    let found = policies.iter().find(|policy| policy.description.name == name);
    found.ok_or_else(|| format!("unknown policy {}", excerpt(name, 80)))
}
