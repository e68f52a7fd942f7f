//! Makes JSON merge patches (RFC 7396). `DeepMerge` applies them.

use serde_json::{Map, Value};

/// What turns `old` into `new`, or `None` if they are equal. Neither may have a null field.
pub fn between(old: &Value, new: Value) -> Option<Value> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let removed =
                old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
            let mut patch: Map<String, Value> = removed.collect();
            patch.extend(new.into_iter().filter_map(|(key, value)| {
                let change = between(old.get(&key).unwrap_or(&Value::Null), value)?;
                Some((key, change))
            }));
            (!patch.is_empty()).then_some(patch.into())
        }
        (old, new) => (*old != new).then_some(new),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::DeepMerge;
    use proptest::prelude::*;

    use super::*;

    fn documents() -> impl Strategy<Value = Value> {
        let leaves = prop_oneof![
            (0..3_u8).prop_map(Value::from),
            prop::collection::vec(0..2_u8, 0..2).prop_map(Value::from)
        ];
        leaves.prop_recursive(3, 24, 3, |inner| {
            let keys = prop::sample::select(vec!["a", "b", "c"]);
            prop::collection::btree_map(keys, inner, 0..3).prop_map(Value::from_iter)
        })
    }

    proptest! {
        #[test]
        fn a_patch_gives_the_new_document(old in documents(), new in documents()) {
            let mut patched = old.clone();
            if let Some(patch) = between(&old, new.clone()) {
                patched.merge_from(patch);
            }
            prop_assert_eq!(patched, new);
        }
    }
}
