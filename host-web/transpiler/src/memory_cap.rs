//! A browser lets a module grow to 4 GiB unless the module itself declares less.

use anyhow::{Result, ensure};
use wasm_encoder::{MemorySection, MemoryType, Module, RawSection};
use wasmparser::{Parser, Payload};

/// 512 MiB: more than the native host allows on the largest node.
const MOST_PAGES: u64 = 8192;

/// The module with a maximum on each of its memories.
pub fn apply(module: &[u8]) -> Result<Vec<u8>> {
    let mut capped = Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        if let Payload::MemorySection(memories) = payload {
            let mut section = MemorySection::new();
            for memory in memories {
                let memory = MemoryType::from(memory?);
                ensure!(memory.minimum <= MOST_PAGES, "it starts with more memory than the limit of 512 MiB");
                section.memory(MemoryType {
                    maximum: Some(memory.maximum.unwrap_or(MOST_PAGES).min(MOST_PAGES)),
                    ..memory
                });
            }
            capped.section(&section);
        } else if let Some((id, range)) = payload.as_section() {
            capped.section(&RawSection { id, data: &module[range] });
        }
    }
    Ok(capped.finish())
}
