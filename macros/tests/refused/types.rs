// The one file of rutter that the expansion needs stands in for the crate, which would take minutes to build.
extern crate self as rutter;
#[path = "../../../src/extension/entry.rs"]
pub mod __extension;

use rutter_macros::{action, guard};

struct Connection;

#[guard]
fn unreadable(_connection: Connection) -> bool {
    true
}

#[guard]
async fn no_verdict() -> u32 {
    1
}

#[action(reads)]
fn bare_value() -> String {
    String::new()
}

#[action(reads)]
fn unstorable() -> Result<Connection, String> {
    Ok(Connection)
}

fn main() {}
