//! Commands to the page scripts of one document, and how they turn out.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Core;
use crate::browser::session::{Fault, Reply, Session};
use crate::model::{Hitch, Overlay};

/// How much longer than its own limit a command may take, on a busy page.
const GRACE: Duration = Duration::from_secs(5);
const MAX_CLOSED_NODES: usize = 2000;

/// One document of one frame.
#[derive(Clone, Debug)]
pub(in crate::browser) struct Document {
    /// What its scripts call it. Its elements' ids begin with this.
    pub id: Arc<str>,
    pub frame: Arc<str>,
    pub session: Session,
    pub(super) world: World,
}

/// The isolated world of a document.
#[derive(Clone, Debug)]
pub(super) struct World {
    /// Another process may use the same number, so commands go by `unique`.
    pub number: i64,
    pub unique: Arc<str>,
}

/// How a command to the page turned out.
#[derive(Debug, Deserialize)]
#[serde(tag = "is", rename_all = "camelCase")]
pub(in crate::browser) enum Outcome {
    Done {
        #[serde(default)]
        value: Value,
    },
    /// The target is the element `only`, in another frame, where `locator` finds it.
    Far {
        locator: Value,
        only: String,
    },
    /// Moving the pointer there may bring the target out.
    Hover {
        point: Point,
    },
    /// The page has undone what these gestures filled in.
    Wiped {
        tickets: Vec<u64>,
    },
    Covered {
        overlay: Overlay,
    },
    Late {
        why: String,
    },
    Failed {
        why: String,
    },
    /// The document left before it answered.
    Gone,
}

/// In CSS pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::browser) struct Point {
    pub x: f64,
    pub y: f64,
}

/// What the protocol says of a script that it has run.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::browser) struct Evaluated {
    result: Remote,
    exception_details: Option<Thrown>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Remote {
    #[serde(default)]
    value: Value,
    /// In place of `value`, for the numbers that JSON lacks.
    unserializable_value: Option<String>,
    object_id: Option<String>,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Thrown {
    text: String,
    exception: Option<Remote>,
}

/// A number that tells one errand in the page from all others.
pub(in crate::browser) fn new_ticket() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Document {
    /// Sends a command whose outcome is of no interest.
    pub fn post(&self, command: &str, errand: impl Serialize) {
        self.session.tell("Runtime.callFunctionOn", self.params(command, json!({ "value": errand }), true));
    }

    /// The protocol's handle for an element, if it is still there.
    pub async fn object(&self, element: &str) -> Result<Option<String>, Fault> {
        let params = self.params("element", json!({ "value": element }), false);
        Ok(self.session.call::<Evaluated>("Runtime.callFunctionOn", params).await?.result.object_id)
    }

    /// Hands the page scripts a node of each closed shadow root.
    pub(super) async fn show_closed_roots(&self) -> Result<(), Fault> {
        let snapshot: Value =
            self.session.call("DOMSnapshot.captureSnapshot", json!({ "computedStyles": [] })).await?;
        let list =
            |value: &Value| Vec::from_iter(value.as_array().into_iter().flatten().filter_map(Value::as_i64));
        let is =
            |index: Option<i64>, text: &str| index.is_some_and(|it| snapshot["strings"][it as usize] == text);
        let documents = snapshot["documents"].as_array().into_iter().flatten();
        for nodes in documents.filter(|it| is(it["frameId"].as_i64(), &self.frame)).map(|it| &it["nodes"]) {
            let roots = &nodes["shadowRootType"];
            let closed = list(&roots["index"]).into_iter().zip(list(&roots["value"]));
            let mut parents = HashSet::new();
            for (index, _) in closed.filter(|(_, kind)| is(Some(*kind), "closed")) {
                if parents.len() < MAX_CLOSED_NODES
                    && parents.insert(nodes["parentIndex"][index as usize].as_i64())
                {
                    let node = &nodes["backendNodeId"][index as usize];
                    let params = json!({ "backendNodeId": node, "executionContextId": self.world.number });
                    let Ok(node) = self.session.call::<Value>("DOM.resolveNode", params).await else {
                        continue;
                    };
                    let object = json!({ "objectId": node["object"]["objectId"] });
                    self.session.tell("Runtime.callFunctionOn", self.params("rootOf", object.clone(), true));
                    self.session.tell("Runtime.releaseObject", object);
                }
            }
        }
        Ok(())
    }

    fn send(&self, command: &str, errand: impl Serialize, limit: Duration) -> Reply<Evaluated> {
        let params = self.params(command, json!({ "value": errand }), true);
        self.session.call_within("Runtime.callFunctionOn", params, limit.saturating_add(GRACE))
    }

    fn params(&self, command: &str, argument: Value, by_value: bool) -> Value {
        json!({
            "functionDeclaration": "(command, errand) => rutter(command, errand)",
            "arguments": [{ "value": command }, argument],
            "uniqueContextId": &*self.world.unique,
            "returnByValue": by_value,
            "awaitPromise": by_value,
            "silent": true,
        })
    }
}

impl Core {
    /// Sends a command that itself waits for at most `limit`.
    pub async fn call(
        &self,
        document: &Document,
        command: &str,
        errand: impl Serialize,
        limit: Duration,
    ) -> Result<Outcome, Hitch> {
        let reply = document.send(command, errand, limit);
        // A document that goes into the back/forward cache is frozen, and never answers.
        let left = self.until(Duration::MAX, |state| (!state.is_current(document)).then_some(()));
        let evaluated = tokio::select! {
            biased;
            reply = reply => reply,
            left = left => return left.map(|_| Outcome::Gone),
        };
        match evaluated {
            Ok(evaluated) => match evaluated.into_value() {
                Ok(Value::Null) => Ok(Outcome::Done { value: Value::Null }),
                Ok(value) => decode(value),
                Err(why) => Ok(Outcome::Failed { why }),
            },
            Err(Fault::Crashed) if *document.frame == *self.top => Err(Hitch::Crashed),
            Err(Fault::Late { .. }) if self.state().destination(&self.top).is_some() => {
                Err(self.still_loading())
            }
            Err(Fault::Late { .. }) => {
                // A script that never ends would keep the tab from loading anything else.
                document.session.tell("Runtime.terminateExecution", serde_json::json!({}));
                Err(Hitch::TimedOut(self.with_address("the page stopped responding")))
            }
            Err(fault @ Fault::TooLarge(_)) => Err(fault.into()),
            Err(_) => {
                // The news of what became of it may be just behind.
                self.until(Duration::from_millis(50), |state| (!state.is_current(document)).then_some(()))
                    .await?;
                Ok(Outcome::Gone)
            }
        }
    }
}

impl Outcome {
    /// The value of a command that is done, or why there is none.
    pub fn value<T: DeserializeOwned>(self) -> Result<T, Hitch> {
        match self {
            Self::Done { value } => decode(value),
            Self::Late { why } => Err(Hitch::TimedOut(why)),
            Self::Failed { why } => Err(Hitch::Failed(why)),
            Self::Covered { overlay } => Err(Hitch::Covered(overlay)),
            Self::Gone | Self::Far { .. } | Self::Hover { .. } | Self::Wiped { .. } => {
                Err(Hitch::TimedOut("the page was replaced before it answered".into()))
            }
        }
    }
}

fn decode<T: DeserializeOwned>(value: Value) -> Result<T, Hitch> {
    serde_json::from_value(value)
        .map_err(|error| Hitch::Failed(format!("the page's answer makes no sense: {error}")))
}

impl Remote {
    /// A `BigInt` that no integer holds becomes text, and so keeps its digits.
    fn into_value(self) -> Result<Value, String> {
        let Some(number) = self.unserializable_value else { return Ok(self.value) };
        match number.strip_suffix('n') {
            Some(digits) => Ok(digits.parse::<i64>().map_or_else(|_| digits.into(), Value::from)),
            None if number == "-0" => Ok(0.into()),
            None => Err(format!("its result is {number}, which a variable cannot hold")),
        }
    }
}

impl Evaluated {
    pub fn has_thrown(&self) -> bool {
        self.exception_details.is_some()
    }

    /// The script's value, or why it has none: mostly the first line of what it threw.
    pub fn into_value(self) -> Result<Value, String> {
        let Some(Thrown { text, exception }) = self.exception_details else {
            return self.result.into_value();
        };
        let thrown =
            exception.map(|it| it.description.unwrap_or_else(|| it.value.to_string())).unwrap_or(text);
        Err(thrown.lines().next().unwrap_or_default().trim_start_matches("Error: ").into())
    }
}
