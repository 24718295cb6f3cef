//! The origins that a run may navigate to, call, and type secrets into.

use url::Url;

use super::Refusal;
use crate::model::OriginRule;

/// A fixed list of allowed origins.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    rules: Vec<OriginRule>,
}

impl Origins {
    /// Takes origins or whole URLs. A `*` may stand for the subdomains, the whole host or the port.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Self, Refusal> {
        let mut rules = Vec::new();
        for pattern in patterns {
            let rule = OriginRule::parse(pattern).ok_or_else(|| Refusal::Pattern(pattern.into()))?;
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        Ok(Self { rules })
    }

    /// Passes a URL or an origin that is on the list, and the blank page.
    pub fn admit(&self, url: &str) -> Result<(), Refusal> {
        let parsed = Url::parse(url).map_err(|_| Refusal::Address(url.into()))?;
        match parsed.scheme() {
            "about" if parsed.path() == "blank" => Ok(()),
            // A blob belongs to the origin that made it.
            "blob" if parsed.origin().is_tuple() => self.admit(&parsed.origin().ascii_serialization()),
            "http" | "https" if self.rules.iter().any(|rule| rule.matches(&parsed)) => Ok(()),
            "http" | "https" => {
                let rules: Vec<_> = self.rules.iter().map(OriginRule::to_string).collect();
                Err(Refusal::Origin {
                    origin: parsed.origin().ascii_serialization(),
                    allowed: if rules.is_empty() { "none".into() } else { rules.join(", ") },
                })
            }
            scheme => Err(Refusal::Scheme(scheme.into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(pattern: &str, url: &str) -> bool {
        Origins::new([pattern]).unwrap().admit(url).is_ok()
    }

    #[test]
    fn admits_the_same_origin_however_it_is_written() {
        for (pattern, url) in [
            ("https://example.com/login?next=*", "https://EXAMPLE.com:443/other"),
            ("https://bücher.example", "https://xn--bcher-kva.example/"),
            ("https://*.example.com", "https://a.b.example.com/"),
            ("http://localhost:*", "http://localhost:8123/"),
            ("http://[::1]:80", "http://[0:0:0:0:0:0:0:1]/"),
            ("https://*", "https://example.org/"),
            ("http://example.com", "https://example.com/"),
            ("https://example.com", "blob:https://example.com/4f2a"),
            ("https://example.com", "about:blank#top"),
        ] {
            assert!(admits(pattern, url), "{pattern} should admit {url}");
        }
    }

    #[test]
    fn refuses_lookalikes_and_other_schemes() {
        for (pattern, url) in [
            ("https://example.com", "http://example.com/"),
            ("https://example.com", "https://example.com:8443/"),
            ("https://example.com/a:*", "https://example.com:8443/"),
            ("https://example.com", "https://example.com@other.test/"),
            ("https://example.com", r"https://other.test\@example.com/"),
            ("https://example.com", "https://example.com.other.test/"),
            ("https://*.example.com", "https://notexample.com/"),
            ("https://*.example.com", "https://example.com/"),
            ("https://example.com", "blob:https://other.test/4f2a"),
            ("https://*", "file:///notes.txt"),
            ("https://*", "data:text/html,hi"),
            ("https://*", " JavaScript:void(0)"),
            ("https://*", "chrome://version"),
            ("https://*", "view-source:https://example.com"),
            ("https://*", "null"),
        ] {
            assert!(!admits(pattern, url), "{pattern} should refuse {url}");
        }
    }

    #[test]
    fn refuses_what_is_no_origin() {
        for pattern in ["example.com", "localhost:80", "file:///", "https://ex*.com", "https://*.", ""] {
            assert!(Origins::new([pattern]).is_err(), "{pattern}");
        }
    }

    #[test]
    fn a_refusal_says_how_to_allow_it_and_quotes_no_credentials() {
        let origins = Origins::new(["https://*.a.test/x", "http://b.test:81"]).unwrap();
        insta::assert_snapshot!(
            origins.admit("https://me:pw@c.test/?token=1").unwrap_err(),
            @r#"https://c.test is not an allowed origin (allowed: https://*.a.test, http://b.test:81). If you trust it, add "https://c.test" to the workflow's `allow`"#
        );
    }
}
