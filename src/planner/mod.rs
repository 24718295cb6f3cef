//! Asks a model what to do on a page that nobody described, and keeps what worked.
//!
//! Nothing here touches the browser, and nothing that a model says is trusted. An answer becomes actions of
//! the workflow language, each tied to an element that the model was shown, and those pass the same gate as
//! an author's.

mod accept;
mod answer;
mod learned;
mod openai;
mod outline;
mod prompt;
mod situation;
mod wording;

use std::time::Duration;

pub(crate) use accept::{accept, diff};
pub(crate) use answer::{Verdict, check};
pub use futures::future::BoxFuture;
pub(crate) use learned::{read_plan, write_plan};
pub use openai::OpenAi;
pub use outline::DEFAULT_OUTLINE_TOKENS;
pub(crate) use outline::{Interest, Outline, fingerprint};
pub(crate) use prompt::prompt;
pub(crate) use situation::Situation;
pub(crate) use wording::{Glossary, is_secret};

pub use crate::model::Tokens;

/// A model, or anything else that can answer a [`Prompt`].
///
/// Each call counts against the run's budget. Do not retry inside one: say why it failed, and the run backs
/// off. The future is dropped when the page moves on.
///
/// ```
/// use rutter::planner::{BoxFuture, Failure, Planner, Prompt, Reply};
///
/// struct Timid;
///
/// impl Planner for Timid {
///     fn answer<'a>(&'a self, _: &'a Prompt) -> BoxFuture<'a, Result<Reply, Failure>> {
///         let text = r#"{"thought": "I would rather not", "steps": [], "then": "give_up"}"#;
///         Box::pin(async { Ok(Reply { text: text.into(), ..Reply::default() }) })
///     }
/// }
///
/// let settings = rutter::Settings { planner: Some(std::sync::Arc::new(Timid)), ..Default::default() };
/// ```
pub trait Planner: Send + Sync {
    fn answer<'a>(&'a self, prompt: &'a Prompt) -> BoxFuture<'a, Result<Reply, Failure>>;
}

/// What a planner is asked. It holds no secret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prompt {
    /// The same in every call. They describe the answer's form in words.
    pub instructions: &'static str,
    /// The goal, what has happened, and the page's outline.
    pub question: String,
    /// PNG screenshots with the outline's numbers drawn on, if the run has vision.
    pub images: Vec<Vec<u8>>,
    /// The JSON schema of the answer.
    pub schema: serde_json::Value,
}

/// What a planner said.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    pub tokens: Tokens,
    /// Whether the model ran out of room before it had finished.
    pub is_cut_off: bool,
}

/// Why a planner said nothing.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// A later call may work, such as after a timeout or a 429.
    #[error("{why}")]
    Passing { why: String, retry_after: Option<Duration> },
    /// No call will work, such as with a wrong key. The text says what to change.
    #[error("{0}")]
    Lasting(String),
}
