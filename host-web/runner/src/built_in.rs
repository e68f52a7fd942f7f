//! Runs a built-in policy through `site/built-ins.js`, with no JavaScript bindings. Those pass a snapshot
//! field by field, which is too slow for a slider that asks five policies at each move.

use std::cell::RefCell;

use js_sys::Uint8Array;
use swapwarden_core::base::api::{
    AssessAnswer, Assessment, BrakesAnswer, Context, Description, LimitsAnswer, OffloadAnswer, RankAnswer,
    Setting, SettingError, Snapshot, Wants,
};
use swapwarden_core::decide::policy::{Component, Instance};
use wasm_bindgen::prelude::*;

use crate::abi::{Abi, Image};
use crate::thrown::what_it_did;

#[wasm_bindgen(raw_module = "./built-ins.js")]
extern "C" {
    #[wasm_bindgen(js_name = builtInDigests)]
    pub fn digests() -> Vec<String>;

    type Core;
    #[wasm_bindgen(catch, constructor)]
    fn new(digest: &str) -> Result<Core, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn call(this: &Core, export: &str, bytes: &mut [u8], blocks: &[usize]) -> Result<u32, JsValue>;
    #[wasm_bindgen(method)]
    fn memory(this: &Core) -> Uint8Array;
}

thread_local! {
    /// A copy of the last policy's memory, as far as its answer needs.
    static MEMORY: RefCell<Vec<u8>> = RefCell::default();
}

/// By its digest.
pub struct BuiltIn(pub String);

impl Component for BuiltIn {
    fn digest(&self) -> &str {
        &self.0
    }

    fn instantiate(&self) -> Result<Box<dyn Instance + '_>, String> {
        Ok(Box::new(Core::new(&self.0).map_err(what_it_did)?))
    }
}

impl Core {
    /// Each export takes the first few of these four. Returns where the answer is in `MEMORY`.
    fn ask(
        &self,
        export: &str,
        settings: &[Setting],
        snapshot: Option<&Snapshot>,
        assessment: Option<&Assessment>,
        context: Option<&Context>,
    ) -> Result<usize, String> {
        let second = Vec::<Setting>::SIZE.next_multiple_of(Snapshot::ALIGN);
        let third = (second + Snapshot::SIZE).next_multiple_of(Assessment::ALIGN);
        let fourth = (third + Assessment::SIZE).next_multiple_of(Context::ALIGN);
        let length = context.map(|_| fourth + Context::SIZE).or(assessment.map(|_| fourth)).unwrap_or(third);
        let mut image = Image::default();
        image.reserve(length, Snapshot::ALIGN, 0);
        image.store_list(settings, 0);
        snapshot.inspect(|snapshot| snapshot.store(&mut image, second));
        assessment.inspect(|assessment| assessment.store(&mut image, third));
        context.inspect(|context| context.store(&mut image, fourth));
        let at = self.call(export, &mut image.bytes, &image.blocks).map_err(what_it_did)?;
        // The answer is a static, and points into the heap above it. Below lies a megabyte of stack.
        let memory = self.memory();
        MEMORY.with_borrow_mut(|copy| {
            let end = memory.length() as usize;
            copy.resize(copy.len().max(end), 0);
            memory.subarray(at, memory.length()).copy_to(&mut copy[at as usize..end]);
        });
        Ok(at as usize)
    }
}

fn load<T: Abi>(at: usize) -> T {
    MEMORY.with_borrow(|memory| T::load(memory, at))
}

impl Instance for Core {
    fn describe(&mut self) -> Result<Description, String> {
        self.ask("describe", &[], None, None, None).map(load)
    }

    fn validate(&mut self, settings: &[Setting]) -> Result<Result<Wants, SettingError>, String> {
        let at = self.ask("validate", settings, None, None, None)?;
        let payload = at + Wants::ALIGN.max(SettingError::ALIGN);
        Ok(if load(at) { Err(load(payload)) } else { Ok(load(payload)) })
    }

    fn assess(&mut self, settings: &[Setting], snapshot: &Snapshot) -> Result<AssessAnswer, String> {
        self.ask("assess", settings, Some(snapshot), None, None).map(load)
    }

    fn rank(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
    ) -> Result<RankAnswer, String> {
        self.ask("rank", settings, Some(snapshot), Some(assessment), None).map(load)
    }

    fn swap_limits(&mut self, settings: &[Setting], snapshot: &Snapshot) -> Result<LimitsAnswer, String> {
        self.ask("swap-limits", settings, Some(snapshot), None, None).map(load)
    }

    fn brakes(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
        context: &Context,
    ) -> Result<BrakesAnswer, String> {
        self.ask("brakes", settings, Some(snapshot), Some(assessment), Some(context)).map(load)
    }

    fn offload(
        &mut self,
        settings: &[Setting],
        snapshot: &Snapshot,
        assessment: &Assessment,
        context: &Context,
    ) -> Result<OffloadAnswer, String> {
        self.ask("offload", settings, Some(snapshot), Some(assessment), Some(context)).map(load)
    }
}
