//! A control for each setting that a policy describes.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value as Json;
use swapwarden_core::base::api::{Amount, Description, SettingSpec, Value};
use swapwarden_core::base::text::printable;
use swapwarden_core::base::units::Size;
use swapwarden_core::decide::settings::{Given, SWAP_FOR, parse, to_json};
use yew::prelude::*;

use super::fields::{Entry, Field, Track, Unchanging, Unit, labelled, select};
use super::stops;
use crate::scene::Edit;
use crate::words::sentence;

const LARGEST_SIZE: f64 = (4_u64 << 30) as f64;

#[derive(PartialEq, Properties)]
pub struct Props {
    pub policies: Rc<[Description]>,
    pub policy: String,
    /// From the config, or from the recording or the test that the node is of.
    pub inherited: BTreeMap<String, Json>,
    /// The user's own, over those.
    pub settings: BTreeMap<String, Json>,
    /// Why the policy gives no decision.
    pub refusal: Option<String>,
    pub edit: Callback<Edit>,
    pub on_policy: Callback<String>,
}

/// A list of the policies by name.
pub fn chooser(id: &str, policies: &[Description], current: &str, on_policy: Callback<String>) -> Html {
    select(id, policies.iter().map(|policy| (policy.name.clone(), policy.name.clone())), current, on_policy)
}

#[component]
pub fn Settings(props: &Props) -> Html {
    let Some(policy) = props.policies.iter().find(|policy| policy.name == props.policy) else {
        return html!();
    };
    let chooser = chooser("policy", &props.policies, &props.policy, props.on_policy.clone());
    // A user comes to try weights, and a policy can have thirty settings.
    let mut specs: Vec<&SettingSpec> = policy.settings.iter().collect();
    specs.sort_by_key(|spec| !spec.name.ends_with("-weight"));
    let controls = specs.into_iter().map(|spec| {
        html! { <Setting key={spec.name.as_str()} spec={spec.clone()} inherited={props.inherited.get(&spec.name).cloned()} given={props.settings.get(&spec.name).cloned()} edit={Unchanging(props.edit.clone())}/> }
    });
    html! {
        <div class="settings">
            {labelled("policy", "Policy", false, chooser, &sentence(&policy.summary))}
            if let Some(refusal) = &props.refusal { <p class="invalid" role="alert">{printable(refusal)}</p> }
            if policy.settings.is_empty() { <p class="hint">{"It has no settings."}</p> }
            <div>{for controls}</div>
        </div>
    }
}

#[derive(PartialEq, Properties)]
struct SettingProps {
    spec: SettingSpec,
    inherited: Option<Json>,
    given: Option<Json>,
    edit: Unchanging<Edit>,
}

#[component]
fn Setting(SettingProps { spec, inherited, given, edit }: &SettingProps) -> Html {
    let read = |given: &Option<Json>| parse(spec, &Given::Data(given.clone()?)).ok();
    let untouched = read(inherited).unwrap_or(spec.default.clone());
    let value = read(given).unwrap_or(untouched.clone());
    let on_entry = Callback::from({
        let (spec, edit) = (spec.clone(), edit.0.clone());
        move |entry: Entry| {
            let value = parse(&spec, &Given::Data(data(&spec, &entry.text)?))?;
            let is_own = value != spec.default || value != untouched;
            let (name, written) = (spec.name.clone(), is_own.then(|| write(&value)));
            edit.emit(Edit::by(entry.slider, move |scene| match written {
                Some(written) => drop(scene.setup.settings.insert(name, written)),
                None => drop(scene.setup.settings.remove(&name)),
            }));
            Ok(())
        }
    });
    let (id, text, changed) = (format!("set-{}", spec.name), text(&value), given.is_some());
    let choices = match value {
        Value::Flag(_) => vec!["true".into(), "false".into()],
        Value::Text(_) => spec.choices.clone(),
        _ => Vec::new(),
    };
    if !choices.is_empty() {
        let on_choice = Callback::from(move |text| drop(on_entry.emit(Entry { text, slider: None })));
        let list = select(&id, choices.into_iter().map(|choice| (choice.clone(), choice)), &text, on_choice);
        return labelled(&id, &spec.name, changed, list, &spec.doc);
    }
    let lines: Option<AttrValue> = match value {
        Value::TextList(_) => Some("One on each line".into()),
        Value::TextMap(_) => Some("KEY=VALUE on each line".into()),
        Value::NumberMap(_) => Some("KEY=NUMBER on each line".into()),
        _ => None,
    };
    html! { <Field {id} label={spec.name.clone()} hint={spec.doc.clone()} {text} {changed} track={track(spec, &value)} {lines} {on_entry}/> }
}

fn track(spec: &SettingSpec, value: &Value) -> Option<Track> {
    let range = spec.range.as_ref().map(|range| (range.min, range.max));
    let (stops, value, unit) = match (value, &spec.default) {
        (&Value::Number(number), &Value::Number(default)) => {
            let reach = default.abs().max(1.0) * 100.0;
            let (least, most) = range.unwrap_or((if default < 0.0 { -reach } else { 0.0 }, reach));
            (stops::numbers(least, most), number, Unit::Plain)
        }
        (&Value::Size(bytes) | &Value::Amount(Amount::Bytes(bytes)), _) => {
            let (least, most) = range.unwrap_or((0.0, f64::MAX));
            let mut stops = stops::sizes(least, if range.is_some() { most } else { LARGEST_SIZE });
            stops.retain(|&stop| stop <= most);
            (stops, bytes as f64, Unit::Bytes)
        }
        (&Value::Amount(Amount::Percent(percent)), _) => (stops::percentages(), percent, Unit::Percent),
        _ => return None,
    };
    Some(Track { stops, value, unit }).filter(|track| track.stops.len() > 1)
}

/// A value as a config would have it.
fn write(value: &Value) -> Json {
    match value {
        Value::Size(_) | Value::Amount(_) => text(value).into(),
        _ => to_json(value),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Flag(flag) => flag.to_string(),
        Value::Number(number) => number.to_string(),
        Value::Size(bytes) | Value::Amount(Amount::Bytes(bytes)) => Size(*bytes).to_string(),
        Value::Amount(Amount::Percent(percent)) => format!("{percent}%"),
        Value::Text(text) => text.clone(),
        Value::TextList(texts) => texts.join("\n"),
        Value::TextMap(entries) => entries.iter().map(|(key, text)| format!("{key}={text}\n")).collect(),
        Value::NumberMap(entries) => {
            entries.iter().map(|(key, number)| format!("{key}={number}\n")).collect()
        }
    }
}

/// What was typed, in the shape of a setting's kind.
fn data(spec: &SettingSpec, text: &str) -> Result<Json, String> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let entries: Option<Json> = match spec.default {
        Value::TextList(_) => Some(lines.collect()),
        Value::TextMap(_) if spec.name != SWAP_FOR => lines.map(|line| line.split_once('=')).collect(),
        // A key can be a selector, which has an `=` of its own.
        Value::TextMap(_) | Value::NumberMap(_) => lines.map(|line| line.rsplit_once('=')).collect(),
        _ => Some(text.into()),
    };
    entries.ok_or("expected KEY=VALUE on each line".into())
}
