//! Has Graphviz lay a diagram out.

use std::io::{self, Write};
use std::process::{Command, Stdio};

/// Why there is no picture.
#[derive(Debug, thiserror::Error)]
pub enum GraphvizError {
    #[error("Graphviz's `dot` was not found. Install it with `{}`", install_command())]
    Missing,
    #[error("Graphviz failed: {0}")]
    Failed(String),
}

pub(crate) fn svg(dot: &str) -> Result<String, GraphvizError> {
    let mut command = Command::new("dot");
    let mut child =
        command.arg("-Tsvg").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut input = child.stdin.take().expect("it is piped");
    // Written from a thread of its own, so that neither side can block on a full pipe.
    let output = std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(dot.as_bytes()));
        child.wait_with_output()
    })?;
    if !output.status.success() {
        return Err(GraphvizError::Failed(String::from_utf8_lossy(&output.stderr).trim().into()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

impl From<io::Error> for GraphvizError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::Missing } else { Self::Failed(error.to_string()) }
    }
}

fn install_command() -> &'static str {
    match std::env::consts::OS {
        "macos" => "brew install graphviz",
        "windows" => "winget install graphviz",
        _ => "sudo apt-get install graphviz",
    }
}
