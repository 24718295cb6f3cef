//! Says why a request got no answer, and whether trying again could help.

use std::error::Error;

use crate::browser::relay::Trouble;

/// Why a request got no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The run's verdict stopped it.
    Blocked,
    /// It was called off, or became a download or a 204.
    Aborted,
    /// The network or the site is down; trying later may help. The text is for users.
    Unreachable(String),
    /// Trying again would not help, as with a bad certificate. The text is for users.
    Refused(String),
}

/// What to do about a certificate that is not trusted.
pub(crate) const CERTIFICATE_ADVICE: &str = "If a private authority issued it, give that authority's file";

/// Parts of the names of Chromium's errors that mean a lost network or a site that is down.
const PASSING: &[&str] = &[
    "ADDRESS_UNREACHABLE",
    "CONNECTION_",
    "CONTENT_LENGTH_MISMATCH",
    "DNS_",
    "EMPTY_RESPONSE",
    "HTTP2_PING_FAILED",
    "HTTP2_PROTOCOL_ERROR",
    "HTTP2_SERVER_REFUSED_STREAM",
    "INCOMPLETE_CHUNKED_ENCODING",
    "INTERNET_DISCONNECTED",
    "NAME_NOT_RESOLVED",
    "NAME_RESOLUTION_FAILED",
    "NETWORK_CHANGED",
    "NETWORK_IO_SUSPENDED",
    "QUIC_PROTOCOL_ERROR",
    "SOCKET_NOT_CONNECTED",
    "TIMED_OUT",
];

impl Failure {
    /// Reads one of Chromium's errors. `trouble` is what the relay knows of that destination.
    pub(super) fn read(error: &str, trouble: Option<Trouble>) -> Self {
        let name = error.trim_start_matches("net::ERR_");
        match (name, trouble) {
            ("ABORTED", _) => Self::Aborted,
            ("SOCKS_CONNECTION_FAILED", Some(Trouble::Passing(reason))) => Self::Unreachable(reason),
            ("SOCKS_CONNECTION_FAILED", Some(Trouble::Lasting(reason))) => Self::Refused(reason),
            ("UNEXPECTED_PROXY_AUTH", _) => Self::Refused("the proxy wants a valid user and password".into()),
            ("CERT_AUTHORITY_INVALID", _) => {
                Self::Refused(format!("its certificate is not trusted ({error}). {CERTIFICATE_ADVICE}"))
            }
            _ if name.starts_with("CERT_") => {
                Self::Refused(format!("its certificate is not valid ({error})"))
            }
            _ if PASSING.iter().any(|part| name.contains(part)) => Self::Unreachable(error.into()),
            _ => Self::Refused(error.into()),
        }
    }
}

/// Whether an answer asks us to slow down.
pub(crate) fn is_limit(status: u16, has_retry_after: bool) -> bool {
    status == 429 || (matches!(status, 413 | 503) && has_retry_after)
}

/// The words of the innermost error, which are the ones that say what happened.
pub(crate) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
