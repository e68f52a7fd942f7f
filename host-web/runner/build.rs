//! Generates from the WIT where each field of its types lies in a component's memory. See `src/abi.rs`.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;
use heck::{ToSnakeCase, ToUpperCamelCase};
use wit_parser::{Int, Resolve, SizeAlign, Type, TypeDefKind};

const WIT: [&str; 2] = ["../../wit/1.0.0", "../../wit/1.1.0"];

fn main() -> Result<()> {
    let (mut resolve, mut sizes) = (Resolve::default(), SizeAlign::default());
    for version in WIT {
        println!("cargo::rerun-if-changed={version}");
        resolve.push_dir(version)?;
    }
    sizes.fill(&resolve);
    let mut code = String::new();
    for (id, definition) in &resolve.types {
        let (store, load) = match &definition.kind {
            TypeDefKind::Record(record) => {
                let names = record.fields.iter().map(|field| field.name.to_snake_case());
                let offsets = sizes.field_offsets(record.fields.iter().map(|field| &field.ty));
                fields(names.zip(offsets.iter().map(|(offset, _)| offset.size_wasm32())))
            }
            TypeDefKind::Enum(one) => cases(one.cases.iter().map(|case| (&case.name, None))),
            TypeDefKind::Variant(one) => {
                let offset = sizes.payload_offset(Int::U8, one.cases.iter().map(|case| case.ty.as_ref()));
                cases(one.cases.iter().map(|case| (&case.name, case.ty.map(|_| offset.size_wasm32()))))
            }
            _ => continue,
        };
        let name = definition.name.as_deref().unwrap_or_default().to_upper_camel_case();
        let (size, align) =
            (sizes.size(&Type::Id(id)).size_wasm32(), sizes.align(&Type::Id(id)).align_wasm32());
        writeln!(
            code,
            "impl Abi for api::{name} {{
                const SIZE: usize = {size};
                const ALIGN: usize = {align};
                fn store(&self, image: &mut Image, at: usize) {{ {store} }}
                fn load(memory: &[u8], at: usize) -> Self {{ {load} }}
            }}"
        )?;
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("abi.rs"), code.replace("at + 0)", "at)"))?)
}

/// The bodies of `store` and `load`, from each field's name and offset.
fn fields(fields: impl Iterator<Item = (String, usize)>) -> (String, String) {
    let each = fields.map(|(name, offset)| {
        (
            format!("self.{name}.store(image, at + {offset});"),
            format!("{name}: Abi::load(memory, at + {offset}),"),
        )
    });
    let (store, load): (String, String) = each.unzip();
    (store, format!("Self {{ {load} }}"))
}

/// The same, from each case's name and the offset of its payload, if it has one.
fn cases<'a>(cases: impl Iterator<Item = (&'a String, Option<usize>)>) -> (String, String) {
    let each = cases.enumerate().map(|(tag, (name, payload))| {
        let (case, set_tag) =
            (format!("Self::{}", name.to_upper_camel_case()), format!("image.bytes[at] = {tag}"));
        match payload {
            None => (format!("{case} => {set_tag},"), format!("{tag} => {case},")),
            Some(offset) => (
                format!("{case}(payload) => {{ {set_tag}; payload.store(image, at + {offset}) }}"),
                format!("{tag} => {case}(Abi::load(memory, at + {offset})),"),
            ),
        }
    });
    let (store, load): (String, String) = each.unzip();
    (format!("match self {{ {store} }}"), format!("match memory[at] {{ {load} _ => unreachable!() }}"))
}
