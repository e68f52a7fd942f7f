//! Generates the `api` module from the WIT, so that the contract has one source.
//!
//! wasmtime's own generator ties its types to wasmtime, which the browser host cannot link. These
//! types build anywhere, serialise in the shape that JavaScript component bindings use, and gain
//! wasmtime's traits behind a feature.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use heck::{ToSnakeCase, ToUpperCamelCase};
use wit_parser::{Docs, Resolve, Type, TypeDef, TypeDefKind};

const WIT: [&str; 2] = ["../wit/1.0.0", "../wit/1.1.0"];
const DERIVES: &str = r#"#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "wasmtime", derive(wasmtime::component::ComponentType, wasmtime::component::Lift, wasmtime::component::Lower))]"#;

fn main() -> Result<()> {
    let mut resolve = Resolve::default();
    for version in WIT {
        println!("cargo::rerun-if-changed={version}");
        resolve.push_dir(version)?;
    }
    let mut code = String::new();
    for (_, definition) in &resolve.types {
        if let Some(name) = &definition.name {
            define(&mut code, &resolve, name, definition).with_context(|| name.clone())?;
        }
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("api.rs"), code)?;
    Ok(())
}

fn define(code: &mut String, resolve: &Resolve, name: &str, definition: &TypeDef) -> Result<()> {
    // A `use` of another interface's type: all share one Rust module.
    if matches!(definition.kind, TypeDefKind::Type(_)) {
        return Ok(());
    }
    let name = name.to_upper_camel_case();
    writeln!(code, "{}", doc(&definition.docs)?)?;
    let mut members: Vec<(&str, &Docs, String)> = Vec::new();
    let (kind, attributes, keyword) = match &definition.kind {
        TypeDefKind::Record(record) => {
            for field in &record.fields {
                let declaration =
                    format!("pub {}: {}", field.name.to_snake_case(), spell(resolve, &field.ty)?);
                members.push((&field.name, &field.docs, declaration));
            }
            let all_optional = members.iter().all(|(.., field)| field.contains(": Option<"));
            if all_optional {
                writeln!(code, "#[derive(Default)]")?;
            }
            ("record", r#"#[serde(rename_all = "camelCase")]"#, "struct")
        }
        TypeDefKind::Enum(cases) => {
            for case in &cases.cases {
                members.push((&case.name, &case.docs, case.name.to_upper_camel_case()));
            }
            let attributes = r#"#[derive(Copy, Eq, PartialOrd, Ord, Hash)] #[repr(u8)] #[serde(rename_all = "kebab-case")]"#;
            ("enum", attributes, "enum")
        }
        TypeDefKind::Variant(variant) => {
            for case in &variant.cases {
                let payload = case.ty.map(|ty| spell(resolve, &ty)).transpose()?;
                let payload = payload.map(|ty| format!("({ty})")).unwrap_or_default();
                members.push((&case.name, &case.docs, case.name.to_upper_camel_case() + &payload));
            }
            if variant.cases.iter().all(|case| !matches!(case.ty, Some(Type::String | Type::Id(_)))) {
                writeln!(code, "#[derive(Copy)]")?;
            }
            ("variant", r#"#[serde(tag = "tag", content = "val", rename_all = "kebab-case")]"#, "enum")
        }
        other => return Ok(writeln!(code, "pub type {name} = {};", spell_anonymous(resolve, other)?)?),
    };
    writeln!(code, r#"{DERIVES} #[cfg_attr(feature = "wasmtime", component({kind}))]"#)?;
    writeln!(code, "{attributes} pub {keyword} {name} {{")?;
    for (wit_name, docs, declaration) in members {
        let doc = doc(docs).with_context(|| wit_name.to_owned())?;
        writeln!(
            code,
            r#"{doc} #[cfg_attr(feature = "wasmtime", component(name = "{wit_name}"))] {declaration},"#
        )?;
    }
    Ok(writeln!(code, "}}")?)
}

fn doc(docs: &Docs) -> Result<String> {
    let text = docs.contents.as_ref().context("every item of the WIT needs a doc comment")?;
    Ok(format!("#[doc = {text:?}]"))
}

fn spell(resolve: &Resolve, ty: &Type) -> Result<String> {
    Ok(match ty {
        Type::Bool => "bool".into(),
        Type::U32 => "u32".into(),
        Type::U64 => "u64".into(),
        Type::S32 => "i32".into(),
        Type::S64 => "i64".into(),
        Type::F64 => "f64".into(),
        Type::String => "String".into(),
        Type::Id(id) => match &resolve.types[*id].name {
            Some(name) => name.to_upper_camel_case(),
            None => spell_anonymous(resolve, &resolve.types[*id].kind)?,
        },
        other => bail!("no Rust spelling for {other:?}"),
    })
}

fn spell_anonymous(resolve: &Resolve, kind: &TypeDefKind) -> Result<String> {
    Ok(match kind {
        TypeDefKind::Option(inner) => format!("Option<{}>", spell(resolve, inner)?),
        TypeDefKind::List(inner) => format!("Vec<{}>", spell(resolve, inner)?),
        TypeDefKind::Tuple(tuple) => {
            let parts: Result<Vec<String>> = tuple.types.iter().map(|ty| spell(resolve, ty)).collect();
            format!("({})", parts?.join(", "))
        }
        other => bail!("no Rust spelling for {other:?}"),
    })
}
