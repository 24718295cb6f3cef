//! Cookies in the form that Chromium gives and takes, and which of them go with a request.

use std::time::{SystemTime, UNIX_EPOCH};

use cookie_store::{CookieDomain, CookieExpiration};
use futures::future::join_all;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::Context;
use super::relay::is_loopback;
use super::session::Fault;
use crate::model::Hitch;

/// The `expires` of a cookie that lasts as long as the browser.
const SESSION: f64 = -1.0;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cookie {
    name: String,
    value: String,
    /// With a leading dot if the cookie is also for the hosts below.
    domain: String,
    path: String,
    /// In seconds since 1970.
    expires: f64,
    http_only: bool,
    secure: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    same_site: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition_key: Option<Partition>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Partition {
    top_level_site: String,
    has_cross_site_ancestor: bool,
}

impl Cookie {
    /// Reads a `Set-Cookie` header. `None` if that address may not set it.
    pub fn parse(line: &str, from: &Url) -> Option<Self> {
        let cookie = cookie_store::Cookie::parse(line, from).ok()?;
        Some(Self {
            name: cookie.name().into(),
            value: cookie.value().into(),
            domain: match &cookie.domain {
                CookieDomain::Suffix(domain) if from.domain().is_some() && domain.contains('.') => {
                    format!(".{domain}")
                }
                _ => from.host_str()?.into(),
            },
            path: cookie.path.to_string(),
            expires: match cookie.expires {
                // Chromium reads zero and less as "no expiry".
                CookieExpiration::AtUtc(time) => time.unix_timestamp().max(1) as f64,
                CookieExpiration::SessionEnd => SESSION,
            },
            http_only: cookie.http_only().unwrap_or(false),
            secure: cookie.secure().unwrap_or(false),
            same_site: cookie.same_site().map(|policy| policy.to_string()),
            partition_key: None,
        })
    }

    /// What a later cookie must share to replace this one.
    fn identity(&self) -> (&str, &str, &str, Option<&Partition>) {
        (&self.domain, &self.path, &self.name, self.partition_key.as_ref())
    }

    fn has_expired(&self) -> bool {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        self.expires != SESSION && self.expires <= now.as_secs_f64()
    }

    /// By RFC 6265, as if `url` were a tab's own address.
    fn goes_to(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let is_within =
            |domain: &str| host.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.'));
        let path_fits = |rest: &str| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/');
        let is_own = |partition: &Partition| {
            let site = partition.top_level_site.split_once("://");
            !partition.has_cross_site_ancestor && site.is_some_and(|(_, site)| is_within(site))
        };
        self.domain.strip_prefix('.').map_or(host == self.domain, is_within)
            && url.path().strip_prefix(&self.path).is_some_and(path_fits)
            && (!self.secure || url.scheme() == "https" || is_loopback(host))
            && self.partition_key.as_ref().is_none_or(is_own)
            && !self.has_expired()
    }
}

/// The `Cookie` header for a request, if it has one.
pub(super) fn header(jar: &[Cookie], url: &Url) -> Option<String> {
    let mut cookies: Vec<_> = jar.iter().filter(|cookie| cookie.goes_to(url)).collect();
    cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
    let pair = |it: &&Cookie| {
        if it.name.is_empty() { it.value.clone() } else { format!("{}={}", it.name, it.value) }
    };
    (!cookies.is_empty()).then(|| cookies.iter().map(pair).collect::<Vec<_>>().join("; "))
}

pub(super) fn merge(jar: &mut Vec<Cookie>, cookies: Vec<Cookie>) {
    for cookie in cookies {
        jar.retain(|old| old.identity() != cookie.identity());
        jar.extend(Some(cookie).filter(|cookie| !cookie.has_expired()));
    }
}

impl Context {
    /// All its cookies, in a stable order.
    pub(super) async fn cookies(&self) -> Result<Vec<Cookie>, Hitch> {
        #[derive(Deserialize)]
        struct Jar {
            cookies: Vec<Cookie>,
        }
        let mut jar: Jar = self.root().call("Storage.getCookies", self.scoped(json!({}))).await?;
        jar.cookies.sort_by(|a, b| a.identity().cmp(&b.identity()));
        Ok(jar.cookies)
    }

    /// Each goes in a command of its own, because one cookie that Chromium rejects fails the whole command.
    pub(super) async fn set_cookies(&self, cookies: &[Cookie]) -> Result<(), Hitch> {
        let set = |it| {
            self.root().call::<IgnoredAny>("Storage.setCookies", self.scoped(json!({ "cookies": [it] })))
        };
        let mut faults = join_all(cookies.iter().map(set)).await.into_iter().filter_map(Result::err);
        faults.find(|fault| !matches!(fault, Fault::Refused { .. })).map_or(Ok(()), |fault| Err(fault.into()))
    }

    pub(super) async fn clear_cookies(&self) -> Result<(), Hitch> {
        Ok(self.root().call::<IgnoredAny>("Storage.clearCookies", self.scoped(json!({}))).await.map(drop)?)
    }

    fn scoped(&self, mut params: serde_json::Value) -> serde_json::Value {
        if let Some(id) = self.id() {
            params["browserContextId"] = id.into();
        }
        params
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cookies_go_only_where_they_belong() {
        let from = Url::parse("https://shop.example.com/cart/view").unwrap();
        let lines = [
            "host=1; Path=/",
            "wide=1; Domain=example.com; Path=/",
            "deep=1",
            "safe=1; Secure; Path=/",
            "foreign=1; Domain=example.org; Path=/",
            "top=1; Domain=com; Path=/nowhere",
            "gone=1; Path=/",
            "gone=; Path=/; Max-Age=0",
        ];
        let mut jar = Vec::new();
        merge(&mut jar, lines.iter().filter_map(|line| Cookie::parse(line, &from)).collect());
        let sent = |url: &str| header(&jar, &Url::parse(url).unwrap()).unwrap_or_default();
        assert_eq!(sent("https://shop.example.com/cart/x"), "deep=1; host=1; wide=1; safe=1");
        assert_eq!(sent("http://shop.example.com/cartel"), "host=1; wide=1");
        assert_eq!(sent("https://a.shop.example.com/"), "wide=1");
        assert_eq!(sent("https://badexample.com/nowhere"), "");
        assert_eq!(sent("https://example.org/"), "");
    }
}
