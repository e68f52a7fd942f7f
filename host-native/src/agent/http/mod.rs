//! The agent's two ports.

pub mod inspect;
mod listener;
mod scrape;
pub mod server;
