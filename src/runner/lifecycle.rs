//! What a run as a whole is doing, and what each of those things sets off.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use statig::prelude::*;

use super::driver::Driver;

/// The state of a run's lifecycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activity {
    Running,
    Recovering,
    BackingOff,
    /// For the planner's answer.
    Planning,
    /// For a person.
    Waiting,
    Ended,
}

/// What moves the lifecycle on.
#[derive(Clone, Copy, Debug)]
pub(super) enum Turn {
    StateCompleted,
    PageMoved,
    Recovering,
    /// With the wait, if every run on the tenant has to keep it.
    BackingOff(Option<Duration>),
    Planning,
    Recovered,
    Asking,
    Answered,
    Interrupted,
    Stopped,
}

pub(super) struct Lifecycle;

#[state_machine(initial = "State::running()")]
impl Lifecycle {
    /// Cookies are saved only here. In the middle of a recovery they may be those of half a login.
    #[state(superstate = "live", entry_action = "enter_running")]
    fn running(context: &mut Driver, event: &Turn) -> Outcome<State> {
        match event {
            Turn::StateCompleted | Turn::PageMoved => {
                context.checkpoint();
                Handled
            }
            Turn::Recovered => Handled,
            _ => Super,
        }
    }

    #[action]
    fn enter_running(context: &mut Driver) {
        context.announce(Activity::Running);
        context.checkpoint();
    }

    #[state(superstate = "live", entry_action = "enter_recovering")]
    fn recovering(event: &Turn) -> Outcome<State> {
        match event {
            Turn::Recovering => Handled,
            _ => Super,
        }
    }

    #[action]
    fn enter_recovering(context: &mut Driver) {
        context.announce(Activity::Recovering);
    }

    #[state(superstate = "live", entry_action = "enter_backing_off")]
    fn backing_off(shared: &mut Option<Duration>, event: &Turn) -> Outcome<State> {
        match event {
            Turn::BackingOff(None) if shared.is_none() => Handled,
            // A state that only keeps time goes on with no further word.
            Turn::StateCompleted => Transition(State::running()),
            _ => Super,
        }
    }

    #[action]
    fn enter_backing_off(shared: &mut Option<Duration>, context: &mut Driver) {
        context.announce(Activity::BackingOff);
        context.hold_tenant(*shared);
    }

    #[state(superstate = "live", entry_action = "enter_planning")]
    fn planning(event: &Turn) -> Outcome<State> {
        match event {
            Turn::Planning => Handled,
            _ => Super,
        }
    }

    #[action]
    fn enter_planning(context: &mut Driver) {
        context.announce(Activity::Planning);
    }

    /// A person may take so long that the process is ended first, so all is put on the disk.
    #[state(superstate = "live", entry_action = "enter_waiting")]
    fn waiting(event: &Turn) -> Outcome<State> {
        match event {
            Turn::Answered => Transition(State::running()),
            _ => Super,
        }
    }

    #[action]
    fn enter_waiting(context: &mut Driver) {
        context.announce(Activity::Waiting);
        context.checkpoint();
        context.sync_journal();
    }

    #[superstate]
    fn live(context: &mut Driver, event: &Turn) -> Outcome<State> {
        match event {
            Turn::Recovering => Transition(State::recovering()),
            Turn::BackingOff(shared) => Transition(State::backing_off(*shared)),
            Turn::Planning => Transition(State::planning()),
            Turn::Recovered => Transition(State::running()),
            Turn::Asking => Transition(State::waiting()),
            Turn::Stopped => Transition(State::ended()),
            Turn::Interrupted => {
                context.interrupt();
                Handled
            }
            Turn::StateCompleted | Turn::PageMoved | Turn::Answered => Handled,
        }
    }

    #[state(entry_action = "enter_ended")]
    fn ended() -> Outcome<State> {
        Handled
    }

    #[action]
    fn enter_ended(context: &mut Driver) {
        context.announce(Activity::Ended);
    }
}
