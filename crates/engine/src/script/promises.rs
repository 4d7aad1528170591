//! Marks promises as QuickJS makes and rejects them, for `js/marks.js`.
//!
//! A hook only reads and writes properties. Calling a function from one would make rquickjs measure the stack
//! afresh from there, and an endless recursion would then overflow the real stack.

use rquickjs::{Ctx, Object, Runtime, Value, object::Property, promise::PromiseHookType};

use super::watchdog::Watchdog;

const PLACE: &str = "pinard:place";
const NUMBER: &str = "pinard:number";

/// A hook fails only when the heap is full. That must end the turn, since async functions would hide it.
pub fn watch(runtime: &Runtime, watchdog: &Watchdog) {
    let (first, second) = (watchdog.clone(), watchdog.clone());
    runtime.set_promise_hook(Some(Box::new(move |ctx, event, promise, parent| {
        if event == PromiseHookType::Init && !first.insists(&ctx) && born(&ctx, &promise, &parent).is_none() {
            first.heap_is_full();
        }
    })));
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, handled| {
        if !second.insists(&ctx) && rejected(&ctx, &promise, reason, handled).is_none() {
            second.heap_is_full();
        }
    })));
}

fn marks<'js>(ctx: &Ctx<'js>) -> Option<Object<'js>> {
    ctx.userdata::<Object>()?.get("marks").ok()
}

fn born<'js>(ctx: &Ctx<'js>, promise: &Value<'js>, parent: &Value<'js>) -> Option<()> {
    let (marks, promise) = (marks(ctx)?, promise.as_object()?);
    let place: Value = parent.as_object().map_or_else(|| marks.get("nextPlace"), |parent| parent.get(PLACE)).ok()?;
    let number = marks.get::<_, i32>("promises").ok()?.wrapping_add(1);
    marks.set("promises", number).ok()?;
    promise.prop(PLACE, Property::from(place).writable()).ok()?;
    promise.prop(NUMBER, Property::from(number)).ok()
}

fn rejected<'js>(ctx: &Ctx<'js>, promise: &Value<'js>, reason: Value<'js>, handled: bool) -> Option<()> {
    let unhandled: Object = marks(ctx)?.get("unhandled").ok()?;
    let number: Value = promise.as_object()?.get(NUMBER).ok()?;
    if handled { unhandled.remove(number) } else { unhandled.set(number, reason) }.ok()
}
