//! The layers of docs/architecture.md: a module imports only from those listed before it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use walkdir::WalkDir;

use crate::support::repository;

type Imports = BTreeMap<String, BTreeSet<String>>;

/// For each module in a folder, the modules there that it names after one of these prefixes.
fn imports(folder: &str, prefixes: &[&str]) -> Imports {
    let (root, mut found) = (repository(folder), Imports::new());
    for file in WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let below = file.path().strip_prefix(&root).unwrap();
        let module = below.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let text = fs::read_to_string(file.path()).unwrap();
        let code =
            text.split("#[cfg(test)]").next().unwrap().lines().filter(|line| !line.trim().starts_with("//"));
        // Further down, `super` is the module itself.
        let is_beside = below.iter().count() == 1 || below.ends_with("mod.rs");
        let prefixes = || prefixes.iter().filter(|prefix| is_beside || **prefix != "super::");
        let named = code.flat_map(|line| prefixes().flat_map(move |prefix| line.split(prefix).skip(1)));
        let names =
            named.map(|rest| rest.chars().take_while(|&one| one.is_alphanumeric() || one == '_').collect());
        found.entry(module.into()).or_default().extend(names.filter(|name: &String| name != module));
    }
    found.retain(|module, _| !matches!(module.as_str(), "lib" | "main" | "mod"));
    let modules: BTreeSet<String> = found.keys().cloned().collect();
    found.values_mut().for_each(|used| used.retain(|name| modules.contains(name)));
    assert!(found.values().any(|used| !used.is_empty()), "no imports were found in {folder}");
    found
}

#[test]
fn no_layer_imports_a_later_one() {
    let native = "limited examples sandbox node cluster prometheus files dumps policies playground agent kit render cli";
    for (folder, order) in [("host-core/src", "base node decide tools"), ("host-native/src", native)] {
        let place = |module: &str| order.split(' ').position(|known| known == module).expect(module);
        for (module, used) in imports(folder, &["crate::"]) {
            assert!(
                used.iter().all(|used| place(used) < place(&module)),
                "{folder}/{module} imports {used:?}"
            );
        }
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    for (folder, prefix) in [
        ("host-core/src/base", "crate::base::"),
        ("host-core/src/node", "crate::node::"),
        ("host-core/src/decide", "crate::decide::"),
        ("host-core/src/tools", "crate::tools::"),
        ("host-native/src/agent", "crate::agent::"),
        ("host-web/runner/src", "crate::"),
    ] {
        let mut left = imports(folder, &[prefix, "super::"]);
        while let Some(free) =
            left.keys().find(|module| left[*module].iter().all(|used| !left.contains_key(used)))
        {
            left.remove(&free.clone());
        }
        assert_eq!(left, Imports::new(), "in {folder}");
    }
}
