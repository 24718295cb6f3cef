//! Calls the guards and actions that a program has added in Rust.
//!
//! Each call has a thread of its own, so one that blocks holds up neither the page's signals nor other runs.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::gate::Call;
use super::work::{Work, failed};
use crate::extension::{Arguments, CALL_METHOD, Extension, Kind};
use crate::machine::{Event, Hold, Job, Outcome};
use crate::model::{Aim, Answer, Hitch, RequestId, Template};

/// The name of the threads. The text of a panic on one goes into the run's result, with its secrets masked.
pub(crate) const EXTENSION_THREAD: &str = "rutter-extension";

type Written = IndexMap<String, Template>;

impl Work {
    pub async fn ask_guard(&self, name: &str, written: &Written) -> Result<bool, Hitch> {
        let guard = Extension::named(true, name);
        let (arguments, _) = self.bind(guard, written)?;
        Ok(self.invoke(guard, arguments, None).await? == true)
    }

    pub async fn call_action(&mut self, name: &str, written: &Written) -> Result<Json, Outcome> {
        let action = Extension::named(false, name);
        let (arguments, shown) = self.bind(action, written)?;
        self.parameters = json!(shown);
        let is_deed = matches!(self.task.job, Job::Act { deed: Some(_), .. });
        if action.kind == Kind::Reads && !is_deed {
            return Ok(self.unless_cancelled(self.invoke(action, arguments, None)).await??);
        }
        let text = |value: Json| value.as_str().map_or_else(|| value.to_string(), String::from);
        let aim =
            Aim { form: shown.into_iter().map(|(name, it)| (name, text(it))).collect(), ..Aim::default() };
        if let Job::Act { step, .. } = &self.task.job
            && self.desk.setup.settings.dry_run
            && !self.task.context.renewing
        {
            return Err(Outcome::Held(Hold::DryRun {
                action: self.describe(&step.action.core().to_string(), &aim),
            }));
        }
        self.pass_gate(&aim, false).await?;

        // As an open write it falls under the write rule, and `verify` proves nothing until it has returned.
        let (tab, id) = (self.task.context.tab, RequestId(format!("call {}", self.task.ticket.0)));
        let (method, url) = (CALL_METHOD.to_owned(), format!("`{name}`"));
        let wrote = Event::Wrote { tab, id: id.clone(), method: method.clone(), url: url.clone() };
        self.call(|reply| Call::Tell(wrote, reply)).await?;
        let answer = Answer { id, method, url, status: None, redirects: Vec::new() };
        Ok(self.invoke(action, arguments, Some(Event::Answered { tab, answer })).await?)
    }

    /// Gives the arguments, and what may be shown of them.
    fn bind(
        &self,
        function: &Extension,
        written: &Written,
    ) -> Result<(Arguments, IndexMap<String, Json>), Hitch> {
        let (vault, vars) = (&self.desk.setup.vault, &self.task.context.vars);
        let mut shown = Vec::new();
        let render = |template: &Template| {
            let value = self.render(|scope| scope.argument(template)).map_err(|why| why.to_string())?;
            let blind = vault.render_blind(vars, self.place(), |scope| scope.argument(template));
            let blind = blind.map_or(Some(value.clone()), Result::ok);
            if blind.as_ref() != Some(&value) {
                value.as_str().into_iter().for_each(|text| vault.add_derived("argument", text));
            }
            shown.push(blind.map_or("[secret]".into(), |it| json!(vault.secrets().mask_value(&it))));
            Ok(value)
        };
        let arguments = function.bind(written, render).map_err(Hitch::Failed)?;
        let shown = arguments.0.keys().cloned().zip(shown).collect();
        Ok((arguments, shown))
    }

    /// A write comes with the event that tells of its end. It is never cut off, even when nobody waits for it.
    async fn invoke(
        &self,
        function: &'static Extension,
        arguments: Arguments,
        end: Option<Event>,
    ) -> Result<Json, Hitch> {
        let (reply, replied) = oneshot::channel();
        let (runtime, calls) = (tokio::runtime::Handle::current(), self.desk.calls.clone());
        let abandoned = CancellationToken::new();
        let _abandon = end.is_none().then(|| abandoned.clone().drop_guard());
        let run = move || {
            let running = AssertUnwindSafe((function.call)(arguments)).catch_unwind();
            // A plain function runs outside the runtime, so it may use a blocking client that starts its own.
            let result = match function.is_async {
                true => runtime.block_on(abandoned.run_until_cancelled(running)),
                false => running.now_or_never(),
            };
            end.into_iter().for_each(|end| drop(calls.send(Call::Tell(end, oneshot::channel().0))));
            result.map(|result| reply.send(result))
        };
        std::thread::Builder::new().name(EXTENSION_THREAD.into()).spawn(run).map_err(failed)?;

        let name = function.name;
        match tokio::time::timeout(self.task.context.timeout, replied).await {
            Ok(Ok(Ok(result))) => result.map_err(|why| failed(format!("`{name}` failed: {why}"))),
            Ok(Ok(Err(panic))) => {
                let text =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Err(failed(format!("`{name}` panicked: {}", text.unwrap_or("it gave no reason"))))
            }
            Ok(Err(_)) | Err(_) => Err(Hitch::TimedOut(format!("`{name}` has not returned"))),
        }
    }
}
