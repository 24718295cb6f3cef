use rutter_macros::{action, guard};

#[action]
fn no_effect() {}

#[action(destroys)]
fn unknown_effect() {}

#[guard(reads)]
fn with_option() -> bool {
    true
}

#[guard]
struct NoFunction;

#[guard]
fn no_answer() {}

#[action(reads)]
unsafe fn generic<T>(_value: T) {}

#[action(writes)]
fn arguments((_low, _high): (u8, u8), _list: &mut Vec<u8>, _text: impl ToString) {}

struct Clerk;

impl Clerk {
    #[action(reads)]
    fn method(&self) {}
}

fn main() {
    no_effect();
}
