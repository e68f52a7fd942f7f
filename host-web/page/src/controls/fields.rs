//! The kinds of control.

use swapwarden_core::base::text::{human, printable};
use swapwarden_core::base::units::Size;
use web_sys::{HtmlInputElement, HtmlSelectElement, HtmlTextAreaElement};
use yew::prelude::*;

use super::stops;
use crate::words::sentence;

/// A callback that always does the same, so that a new one is no reason to draw again.
pub struct Unchanging<T>(pub Callback<T>);

impl<T> PartialEq for Unchanging<T> {
    fn eq(&self, _: &Unchanging<T>) -> bool {
        true
    }
}

/// What the fields below are about: a state of the scene, and a pod or a policy. When it changes, they drop what
/// was typed and not taken.
#[derive(Clone, PartialEq)]
pub struct Subject(pub usize, pub String);

/// What was typed or slid to.
pub struct Entry {
    pub text: String,
    /// What tells the slider from every other, if it was one.
    pub slider: Option<String>,
}

/// The value of the list that an event came from.
pub fn chosen(event: &Event) -> String {
    event.target_unchecked_into::<HtmlSelectElement>().value()
}

/// The value of the field that an event came from.
pub fn typed(event: &Event) -> String {
    match event.target_dyn_into::<HtmlTextAreaElement>() {
        Some(area) => area.value(),
        None => event.target_unchecked_into::<HtmlInputElement>().value(),
    }
}

/// A list of values, each with its label.
pub fn select(
    id: &str,
    options: impl IntoIterator<Item = (String, String)>,
    current: &str,
    on_choice: Callback<String>,
) -> Html {
    let options = options.into_iter().map(|(value, label)| {
        // A browser ignores `selected` on an option that the user has touched, so a change makes a new one.
        let selected = value == current;
        html! { <option key={format!("{selected}{value}")} {value} {selected}>{printable(&label)}</option> }
    });
    html! { <select id={id.to_owned()} onchange={move |event| on_choice.emit(chosen(&event))}>{for options}</select> }
}

/// A control with its label.
pub fn labelled(id: &str, label: &str, changed: bool, control: Html, hint: &str) -> Html {
    html! {
        <div class={classes!("field", changed.then_some("changed"))}>
            <label for={id.to_owned()}>{label}<span class="mark">{if changed { " (changed)" } else { "" }}</span></label>
            {control}
            if !hint.is_empty() { <p class="hint">{printable(hint)}</p> }
        </div>
    }
}

/// The stops of a slider, where it is, and how a stop is written.
#[derive(Clone, PartialEq)]
pub struct Track {
    pub stops: Vec<f64>,
    pub value: f64,
    pub unit: Unit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Plain,
    Bytes,
    Percent,
}

#[derive(PartialEq, Properties)]
pub struct FieldProps {
    pub id: AttrValue,
    pub label: AttrValue,
    #[prop_or_default]
    pub hint: AttrValue,
    pub text: AttrValue,
    pub changed: bool,
    #[prop_or_default]
    pub track: Option<Track>,
    /// With a placeholder, it has several lines.
    #[prop_or_default]
    pub lines: Option<AttrValue>,
    /// Takes an entry, or says what is wrong with it.
    pub on_entry: Callback<Entry, Result<(), String>>,
}

/// A text field, with a slider if it has a track.
#[component]
pub fn Field(props: &FieldProps) -> Html {
    let draft = use_state_eq(|| None::<String>);
    let error = use_state_eq(|| None::<String>);
    let subject = use_context::<Subject>();
    let about = subject.as_ref().map(|Subject(_, about)| about.clone()).unwrap_or_default();
    use_effect_with((props.text.clone(), subject), {
        let (draft, error) = (draft.clone(), error.clone());
        move |_| [draft, error].iter().for_each(|state| state.set(None))
    });
    let commit = Callback::from({
        let (draft, error, on_entry) = (draft.clone(), error.clone(), props.on_entry.clone());
        move |Entry { text, slider }| {
            let result = on_entry.emit(Entry { text: text.trim().into(), slider });
            draft.set(result.is_err().then_some(text));
            error.set(result.err());
        }
    });
    let value = draft.as_deref().unwrap_or(&props.text).to_owned();
    let taken = draft.is_none().to_string();
    let oninput = move |event: InputEvent| draft.set(Some(typed(&event)));
    let onchange = commit.reform(|event: Event| Entry { text: typed(&event), slider: None });
    let name = format!("{} {about}", props.id);
    let commit = commit.reform(move |text| Entry { text, slider: Some(name.clone()) });
    let (id, invalid) = (props.id.clone(), error.is_some().to_string());
    let control = html! {
        <>
            if let Some(placeholder) = props.lines.clone() {
                <textarea {id} rows="2" spellcheck="false" {placeholder} {value} aria-invalid={invalid} data-taken={taken} {oninput} {onchange}/>
            } else {
                <input {id} type="text" spellcheck="false" autocomplete="off" {value} aria-invalid={invalid} data-taken={taken} {oninput} {onchange}/>
            }
            if let Some(track) = &props.track { {slider(props, track, commit)} }
            if let Some(error) = &*error { <p class="invalid" role="alert">{sentence(error)}</p> }
        </>
    };
    labelled(&props.id, &props.label, props.changed, control, &props.hint)
}

#[derive(PartialEq, Properties)]
struct SliderProps {
    id: String,
    label: AttrValue,
    text: AttrValue,
    track: Track,
    commit: Callback<String>,
}

fn slider(props: &FieldProps, track: &Track, commit: Callback<String>) -> Html {
    html! { <Slider id={format!("{}-slider", props.id)} label={props.label.clone()} text={props.text.clone()} track={track.clone()} {commit}/> }
}

#[component]
fn Slider(props: &SliderProps) -> Html {
    let Track { stops, value, unit } = props.track.clone();
    let (last, position) = (stops.len().saturating_sub(1), stops::nearest(&stops, value));
    let commit = props.commit.clone();
    let oninput = move |event: InputEvent| {
        if let Some(&stop) = typed(&event).parse().ok().and_then(|index: usize| stops.get(index)) {
            #[expect(
                clippy::cast_possible_truncation,
                clippy::cast_sign_loss,
                reason = "a float cast saturates"
            )]
            commit.emit(match unit {
                Unit::Plain => stop.to_string(),
                Unit::Bytes => Size(stop as u64).to_string(),
                Unit::Percent => format!("{stop}%"),
            });
        }
    };
    html! {
        <input
            id={props.id.clone()} type="range" min="0" max={last.to_string()} value={position.to_string()}
            aria-label={props.label.clone()} aria-valuetext={props.text.clone()} {oninput}
        />
    }
}

/// A figure in bytes, as measured and as the user has set it.
pub struct SizeField {
    pub id: &'static str,
    pub label: &'static str,
    pub hint: &'static str,
    /// As the model has it, which is not what was set where that is impossible.
    pub measured: Option<u64>,
    pub set: Option<u64>,
    /// The slider's ends. A typed size may be larger.
    pub range: (u64, u64),
}

impl SizeField {
    pub fn html(self, on_size: Callback<(u64, Option<String>)>) -> Html {
        let SizeField { id, label, hint, measured, set, range: (least, most) } = self;
        let on_entry = move |entry: Entry| {
            let Size(bytes) = entry.text.parse()?;
            if bytes < least {
                return Err(format!("the least is {}", human(least)));
            }
            on_size.emit((bytes, entry.slider));
            Ok(())
        };
        let stops = stops::sizes(least as f64, most as f64);
        let track = Track { stops, value: set.or(measured).unwrap_or(0) as f64, unit: Unit::Bytes };
        let text = set.filter(|_| measured.is_none() || measured == set).map(|bytes| Size(bytes).to_string());
        let text = text.or(measured.map(human)).unwrap_or_default();
        html! { <Field {id} {label} {hint} {text} changed={set.is_some()} {track} {on_entry}/> }
    }
}
