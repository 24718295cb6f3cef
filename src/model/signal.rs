//! What a state waits for and what it asks, as an author writes them.

use std::time::Duration;

use indexmap::IndexMap;

use super::{Expression, Target, Template};

/// Something to wait for. The machine combines and times signals; the browser reports each [`Sense`].
#[derive(Clone, Debug, PartialEq)]
pub enum Signal {
    Sense(Sense),
    /// The event's name is literal.
    Raised(String),
    After(Duration),
    Timeout,
    All(Vec<Signal>),
    Any(Vec<Signal>),
    Debounce(Box<Signal>, Duration),
    Throttle(Box<Signal>, Duration),
}

/// A signal that the browser reports. It is rendered to a [`Probe`](super::Probe).
#[derive(Clone, Debug, PartialEq)]
pub enum Sense {
    Visible(Target),
    Hidden(Target),
    Enabled(Target),
    Focused(Target),
    InView(Target),
    Url(Template),
    Title(Template),
    Idle,
    Store(Template),
    Appears(Target),
    Changes(Target),
    Resizes(Target),
    Response(Template, Option<u16>),
    PageEvent(Template),
    PageError,
    Popup,
    Closed,
    Offline,
    Online,
    Crashed,
}

/// A question with a yes or no answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Guard {
    Expr(Expression),
    /// Made only of conditions, `All` and `Any`.
    Page(Signal),
    In(String),
    Custom(String, IndexMap<String, Template>),
    Not(Box<Guard>),
    All(Vec<Guard>),
    Any(Vec<Guard>),
}

impl Sense {
    /// Whether it is a condition, which holds for a while, as opposed to an event, which happens.
    pub fn is_condition(&self) -> bool {
        use Sense::*;
        matches!(
            self,
            Visible(_)
                | Hidden(_)
                | Enabled(_)
                | Focused(_)
                | InView(_)
                | Url(_)
                | Title(_)
                | Idle
                | Store(_)
        )
    }
}

impl Signal {
    /// The signals that this one combines or times.
    pub fn parts(&self) -> &[Signal] {
        match self {
            Self::All(parts) | Self::Any(parts) => parts,
            Self::Debounce(inner, _) | Self::Throttle(inner, _) => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Timeout)
    }

    /// Whether this signal, or one inside it, passes the test.
    pub fn contains(&self, test: &impl Fn(&Signal) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.contains(test))
    }
}

impl Guard {
    /// Whether it looks at the page.
    pub fn reads_page(&self) -> bool {
        match self {
            Self::Page(_) => true,
            Self::Not(inner) => inner.reads_page(),
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::reads_page),
            Self::Expr(_) | Self::In(_) | Self::Custom(..) => false,
        }
    }
}
