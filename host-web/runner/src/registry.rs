//! The policies that the worker has.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use playground_model::request::PolicyFiles;
use swapwarden_core::base::text::excerpt;
use swapwarden_core::decide::policy::{Component, Policy};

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

/// The policy that a config names. A page has no folders, so a path stands for the loaded file of its name.
pub fn named_by<'a>(
    wanted: &str,
    pin: Option<&str>,
    policies: &'a [Policy],
    files: &PolicyFiles,
) -> Result<&'a Policy, String> {
    let is_pinned =
        |policy: &Policy| pin.is_some_and(|pin| policy.component.digest().eq_ignore_ascii_case(pin));
    let is_named = |policy: &Policy| match files.get(&policy.description.name) {
        Some(file) => wanted.rsplit('/').next() == Some(file) || is_pinned(policy),
        None => policy.description.name == wanted,
    };
    match (policies.iter().find(|policy| is_named(policy)), pin) {
        (Some(found), Some(pin)) if !is_pinned(found) => {
            Err(format!("{wanted}: its sha256 is {}, and the config pins {pin}", found.component.digest()))
        }
        (Some(found), _) => Ok(found),
        (None, _) if is_file(wanted) => {
            Err(format!("{wanted}: this policy is not loaded; open it first, or together with the config"))
        }
        (None, _) => {
            let names = policies.iter().map(|policy| policy.description.name.as_str());
            let built_in: Vec<&str> = names.filter(|name| !files.contains_key(*name)).collect();
            Err(format!("unknown policy {wanted}: give a .wasm file or one of {}", built_in.join(", ")))
        }
    }
}

/// Whether a config means a file by this, and not a built-in policy.
pub fn is_file(wanted: &str) -> bool {
    wanted.contains(['/', '.'])
}
