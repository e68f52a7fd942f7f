//! Turns a policy component that a user brings into core modules and their JavaScript bindings, in the page's
//! worker. The bundler needs only the cap on memory, so the rest is not built for it.

#[cfg(target_arch = "wasm32")]
mod browser;
pub mod memory_cap;
