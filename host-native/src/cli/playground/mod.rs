//! `playground`.

mod server;
mod site;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Error, Result};
use clap::Args;
use serde_json::Value;
use swapwarden_core::decide::engine::Engine;
use swapwarden_core::decide::settings::{DEFAULT_PREFIX, to_json};
use swapwarden_core::node::input::capture;
use swapwarden_core::tools::recording::Recording;

use self::site::{Site, Start};
use super::output::{note, print};
use super::setup::Setup;
use super::source::{Source, read_file};
use crate::sandbox::policies::BUILT_INS;

type Labels = BTreeMap<String, String>;

#[derive(Args)]
#[command(after_help = "INPUT can also be one recording. With no INPUT, the page opens on an example.")]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// A built-in policy or a component to show beside the default; repeat for more [default: every built-in]
    #[arg(long = "policy", value_name = "NAME|FILE.wasm")]
    policies: Vec<String>,
    #[command(flatten)]
    setup: Setup,
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 9737)]
    port: u16,
    /// Write the site into this folder instead, for any web host. It includes the INPUT
    #[arg(long, value_name = "DIR", conflicts_with = "port")]
    out: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let mut start = Start::default();
    let labels = add_node(arguments, &mut start)?;
    add_policies(arguments, &labels, &mut start)?;
    let has_settings = !start.settings.is_empty();
    let site = Site::new(start)?;
    if let Some(folder) = &arguments.out {
        site.write(folder)?;
        return Ok(ExitCode::SUCCESS);
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, arguments.port))
        .with_context(|| format!("port {} cannot be used; choose another with --port", arguments.port))?;
    let folder = if site.has_input() || has_settings { server::secret_folder()? } else { String::new() };
    print(&format!("http://{}/{folder}\n", listener.local_addr()?))?;
    note("open that address in a browser; Ctrl-C stops the server");
    server::serve(site, folder, listener)?;
    Ok(ExitCode::SUCCESS)
}

/// Returns the node's labels, which choose a config's overrides.
fn add_node(Arguments { source, setup, .. }: &Arguments, start: &mut Start) -> Result<Labels> {
    match (&source.inputs[..], &source.example) {
        ([], example) if source.node.is_none() && (example.is_none() || setup.config.is_none()) => {
            start.example.clone_from(example);
            return Ok(Labels::new());
        }
        ([path], None) if path.is_file() => {
            let (origin, bytes) = read_file(path)?;
            if Recording::is_likely(&bytes) {
                let first = Recording::open(&bytes).and_then(|recording| Ok(recording.first()?.1));
                let first = first.map_err(Error::msg).context(origin.clone())?;
                start.files.push((origin, bytes));
                return Ok(first.sample.node.labels);
            }
        }
        _ => {}
    }
    let (sample, notes) = source.load_with_notes()?;
    start
        .files
        .push((sample.node.name.clone().unwrap_or("the input".into()), capture::to_text(&sample)?.into()));
    start.notes = notes;
    Ok(sample.node.labels)
}

/// Tries the policies and settings here, so that a mistake is refused as by any other command.
fn add_policies(arguments: &Arguments, labels: &Labels, start: &mut Start) -> Result<()> {
    let (setup, named) = (&arguments.setup, &arguments.policies);
    if named.is_empty() && setup.settings.is_empty() && setup.config.is_none() {
        return Ok(());
    }
    let built_ins = BUILT_INS.map(|(name, _)| name.to_owned());
    let names = if named.is_empty() && setup.config.is_none() { &built_ins[..] } else { named };
    let engines = setup.engines(names, labels)?;
    if !named.is_empty() {
        start.policies =
            engines.iter().map(|engine| engine.policies().chosen.policy.description.name.clone()).collect();
    }
    let flags = setup.settings.iter().filter_map(|flag| flag.split('=').next());
    start.settings = flags.filter_map(|name| Some((name.into(), value_of(name, &engines)?))).collect();
    start.files.extend(setup.config.as_deref().map(read_file).transpose()?);
    let files = setup.policy_files(names, labels)?.into_iter();
    let own = files.filter(|file| BUILT_INS.iter().all(|(_, bytes)| **bytes != *file.bytes));
    start.files.extend(own.map(|file| (file.origin, file.bytes.into_owned())));
    Ok(())
}

/// A setting as the first policy that has it understood it.
fn value_of(name: &str, engines: &[Engine]) -> Option<Value> {
    let wanted = name.trim_start_matches(DEFAULT_PREFIX);
    let chosen =
        engines.iter().filter(|_| name == wanted).flat_map(|engine| &engine.policies().chosen.settings);
    let default = engines.iter().flat_map(|engine| &engine.policies().default.settings);
    chosen.chain(default).find(|setting| setting.name == wanted).map(|setting| to_json(&setting.value))
}
