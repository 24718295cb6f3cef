//! One entry of a list of allowed origins.

use std::fmt;

use url::Url;

/// A scheme, a host and a port.
#[derive(Clone, Debug, PartialEq)]
pub struct OriginRule {
    scheme: String,
    host: Host,
    /// `None` stands for any port.
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq)]
enum Host {
    Exactly(String),
    /// Any subdomain, at any depth, but not the domain itself.
    Below(String),
    Any,
}

impl OriginRule {
    /// Takes an origin or a whole URL. A `*` may stand for the subdomains, the whole host or the port.
    pub fn parse(pattern: &str) -> Option<Self> {
        let pattern = pattern.trim();
        let any_port =
            pattern.trim_end_matches('/').strip_suffix(":*").filter(|rest| rest.matches('/').count() == 2);
        let url = Url::parse(any_port.unwrap_or(pattern)).ok()?;
        let name = url.host_str().filter(|_| matches!(url.scheme(), "http" | "https"))?;
        let host = match name.strip_prefix("*.") {
            _ if name == "*" => Host::Any,
            Some(domain) if !domain.is_empty() && !domain.contains('*') => Host::Below(domain.into()),
            _ if name.contains('*') => return None,
            _ => Host::Exactly(name.into()),
        };
        let port = url.port_or_known_default().filter(|_| any_port.is_none());
        Some(Self { scheme: url.scheme().into(), host, port })
    }

    pub fn matches(&self, url: &Url) -> bool {
        let name = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default();
        let same_door = self.scheme == url.scheme() && (self.port.is_none() || self.port == port);
        // Nearly every site sends http on to https, and that is no other party. The reverse is not allowed.
        let upgraded =
            (self.scheme.as_str(), self.port, url.scheme(), port) == ("http", Some(80), "https", Some(443));
        (same_door || upgraded)
            && match &self.host {
                Host::Exactly(host) => name == host,
                Host::Below(domain) => name.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.')),
                Host::Any => true,
            }
    }
}

impl fmt::Display for OriginRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Exactly(host) => write!(f, "{}://{host}", self.scheme),
            Host::Below(domain) => write!(f, "{}://*.{domain}", self.scheme),
            Host::Any => write!(f, "{}://*", self.scheme),
        }?;
        match (self.scheme.as_str(), self.port) {
            ("http", Some(80)) | ("https", Some(443)) => Ok(()),
            (_, Some(port)) => write!(f, ":{port}"),
            (_, None) => write!(f, ":*"),
        }
    }
}
