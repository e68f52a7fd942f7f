//! The layers of docs/architecture.md, read from the paths that the source names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use crate::support::{repository, write};

/// Each folder's modules. One may import only those before it.
const LAYERS: [(&str, &str, &str); 3] = [
    ("host-core/src", "", "base node decide tools"),
    ("host-native/src", "", "sandbox node cluster agent admission kit render cli"),
    (
        "host-native/src",
        "agent",
        "options setup self_protection pace shared history inputs act report http decider",
    ),
];

type ModulePath = Vec<String>;
/// For each module of one folder, the others there that it imports, or that a module below it does.
type Imports = BTreeMap<String, BTreeSet<String>>;

/// Each module of a crate, with its code. Comments and unit tests are left out.
fn modules(source: &Path) -> BTreeMap<ModulePath, String> {
    let files = WalkDir::new(source).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |file: PathBuf| {
        let below = file.strip_prefix(source).unwrap().with_extension("");
        let mut path: ModulePath = below.iter().map(|part| part.to_str().unwrap().into()).collect();
        path.pop_if(|last| matches!(last.as_str(), "lib" | "main" | "mod"));
        let text = fs::read_to_string(&file).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        (path, lines.filter(|line| !line.trim().starts_with("//")).collect::<Vec<&str>>().join("\n"))
    };
    files.filter(|file| file.extension().is_some_and(|ending| ending == "rs")).map(read).collect()
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Follows the path at the start of `text` from `path`, into each branch of `a::{b, c::d}`. Returns the rest.
fn follow<'a>(text: &'a str, mut path: ModulePath, found: &mut Vec<ModulePath>) -> &'a str {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        loop {
            rest =
                follow(rest, path.clone(), found).trim_start_matches(|letter| !matches!(letter, ',' | '}'));
            match rest.strip_prefix(',') {
                Some(next) => rest = next,
                None => return &rest[1..],
            }
        }
    }
    let (name, rest) = text.split_at(text.find(|letter| !is_in_name(letter)).unwrap_or(text.len()));
    match name {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        _ => path.push(name.into()),
    }
    if let Some(rest) = rest.strip_prefix("::") {
        return follow(rest, path, found);
    }
    found.push(path);
    rest
}

/// What a module names through `crate` or `super`.
fn named(module: &ModulePath, code: &str) -> Vec<ModulePath> {
    let mut found = Vec::new();
    for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        if !code[..start].ends_with("::") && !code[..start].ends_with(is_in_name) {
            follow(&code[start..], module.clone(), &mut found);
        }
    }
    found
}

/// The imports in each folder of a crate, by its path from the crate's root.
fn imports(source: &Path) -> BTreeMap<String, Imports> {
    let (modules, mut folders) = (modules(source), BTreeMap::<String, Imports>::new());
    for (module, code) in &modules {
        if let Some((name, folder)) = module.split_last() {
            folders.entry(folder.join("/")).or_default().entry(name.clone()).or_default();
        }
        for used in named(module, code) {
            let fork = module.iter().zip(&used).position(|(own, other)| own != other);
            if let Some(fork) = fork.filter(|&fork| modules.contains_key(&used[..=fork])) {
                let folder = folders.entry(module[..fork].join("/")).or_default();
                folder.entry(module[fork].clone()).or_default().insert(used[fork].clone());
            }
        }
    }
    folders
}

/// The modules that are in a circle, or that import one.
fn entangled(mut left: Imports) -> Vec<String> {
    while let Some(free) =
        left.keys().find(|module| left[*module].iter().all(|used| !left.contains_key(used)))
    {
        left.remove(&free.clone());
    }
    left.into_keys().collect()
}

#[test]
fn every_module_has_a_layer_and_imports_no_later_one() {
    for (source, folder, order) in LAYERS {
        let (found, order) = (&imports(&repository(source))[folder], Vec::from_iter(order.split(' ')));
        let listed = BTreeSet::from_iter(order.iter().copied());
        assert_eq!(BTreeSet::from_iter(found.keys().map(String::as_str)), listed, "in {source}/{folder}");
        assert!(found.values().any(|used| !used.is_empty()), "no imports were found in {source}/{folder}");
        for (place, module) in order.iter().enumerate() {
            for used in &found[*module] {
                assert!(
                    order[..place].contains(&used.as_str()),
                    "in {source}/{folder}, {module} imports {used}"
                );
            }
        }
    }
}

#[test]
fn no_layer_passes_on_what_another_defines() {
    for source in ["host-core/src", "host-native/src"] {
        for (module, code) in modules(&repository(source)) {
            for rest in code.split("pub use crate::").skip(1) {
                let layer = rest.split("::").next();
                assert_eq!(layer, module.first().map(String::as_str), "in {source}/{}", module.join("/"));
            }
        }
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut circles = Vec::new();
    for top in ["host-core", "host-native", "host-web", "policy"] {
        // The SDK's export macro reaches its helpers through the generated bindings, which they implement.
        let is_checked = |entry: &DirEntry| !["target", "sdk"].iter().any(|name| entry.file_name() == *name);
        let walk = WalkDir::new(repository(top)).into_iter().filter_entry(is_checked);
        let sources = Vec::from_iter(walk.flatten().filter(|entry| entry.file_name() == "src"));
        assert!(!sources.is_empty(), "no crate was found in {top}");
        for source in sources {
            let folders = imports(source.path()).into_iter();
            circles.extend(folders.map(|(folder, found)| (source.path().join(folder), entangled(found))));
        }
    }
    circles.retain(|(_, modules)| !modules.is_empty());
    assert_eq!(circles, []);
}

#[test]
fn a_circle_is_found_at_any_depth_however_its_imports_are_written() {
    let source = TempDir::new().unwrap();
    for (file, code) in [
        ("top/mod.rs", "pub struct Shared;"),
        ("top/a.rs", "use super::{\n    free::{One as Other, Two},\n    b::{self, Three},\n};"),
        ("top/b/mod.rs", "use super::Shared;"),
        ("top/b/deep.rs", "fn run() { super::super::c::run() }"),
        ("top/c.rs", "use crate::top::a::*;"),
        ("top/free.rs", "// Not super::a.\n#[cfg(test)]\nmod tests { use crate::top::a; }"),
    ] {
        write(&source, file, code);
    }
    assert_eq!(entangled(imports(source.path())["top"].clone()), ["a", "b", "c"]);
}
