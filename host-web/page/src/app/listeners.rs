//! The events of the whole window.

use gloo::events::{EventListener, EventListenerOptions};
use wasm_bindgen::JsCast;
use web_sys::{ClipboardEvent, DataTransfer, Element};
use yew::html::Scope;
use yew::prelude::*;

use super::{App, Message};
use crate::controls::open::listed;

/// Dropping, pasting and undoing work anywhere on the page.
pub fn listen(link: &Scope<App>) -> Vec<EventListener> {
    fn is_in(event: &Event, selector: &str) -> bool {
        let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
        target.is_some_and(|target| target.matches(selector).unwrap_or(false))
    }
    fn is_typing(event: &Event) -> bool {
        is_in(event, "textarea, input[type=text]")
    }
    fn files(transfer: Option<DataTransfer>) -> Option<Message> {
        Some(listed(transfer?.files())).filter(|files| !files.is_empty()).map(Message::Files)
    }
    let on = |kind: &'static str, read: fn(&Event) -> Option<Message>| {
        let link = link.clone();
        let options = EventListenerOptions::enable_prevent_default();
        EventListener::new_with_options(&gloo::utils::window(), kind, options, move |event| {
            let message = read(event);
            if message.is_some() || kind == "dragover" {
                event.prevent_default();
            }
            link.send_message_batch(message.into_iter().collect());
        })
    };
    vec![
        on("dragover", |_| None),
        on("drop", |event| files(event.dyn_ref::<DragEvent>()?.data_transfer())),
        on("hashchange", |_| Some(Message::FollowLink)),
        on("paste", |event| {
            let pasted = event.dyn_ref::<ClipboardEvent>().filter(|_| !is_typing(event))?.clipboard_data();
            files(pasted.clone()).or_else(|| pasted?.get_data("text").ok().map(Message::Paste))
        }),
        on("keydown", |event| {
            // The browser's own undo would change the text of a value that has been taken, and not the value.
            let is_ours = !is_typing(event) || is_in(event, "[data-taken=true]");
            let key = event.dyn_ref::<KeyboardEvent>().filter(|_| is_ours)?;
            match (key.ctrl_key() || key.meta_key(), key.shift_key(), key.key().to_lowercase().as_str()) {
                (true, false, "z") => Some(Message::Undo),
                (true, true, "z") | (true, false, "y") => Some(Message::Redo),
                _ => None,
            }
        }),
    ]
}
