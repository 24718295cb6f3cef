//! Sends one request from this process, once, under the options' proxy, authorities and locale.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT_LANGUAGE, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Method, Proxy, Response};
use url::Url;

use crate::browser::network::{CERTIFICATE_ADVICE, root_cause};
use crate::browser::relay::{is_loopback, is_refused_login};
use crate::browser::{Error, Options};
use crate::model::Hitch;

/// The most bytes that an answer's body may have, once it is decompressed.
pub const MAX_BODY: usize = 64 << 20;

/// Shorter than servers keep a connection, so that a request never meets one that is just being closed.
const KEEP_CONNECTIONS: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Transport(Arc<Shared>);

struct Shared {
    proxy: Option<Url>,
    authorities: Vec<Vec<u8>>,
    locale: Option<String>,
    /// Each is built when first needed, because reading the system's authorities takes a while.
    for_loopback: OnceLock<Result<Client, String>>,
    for_others: OnceLock<Result<Client, String>>,
}

impl Transport {
    pub fn new(options: &Options) -> Result<Self, Error> {
        options.check()?;
        let (for_loopback, for_others) = Default::default();
        let (proxy, authorities, locale) =
            (options.proxy_url()?, options.authorities()?, options.locale.clone());
        Ok(Self(Arc::new(Shared { proxy, authorities, locale, for_loopback, for_others })))
    }

    /// Follows no redirect, and keeps no cookie.
    pub async fn send(
        &self,
        method: &str,
        url: &Url,
        headers: &[(String, String)],
        body: Option<Vec<u8>>,
    ) -> Result<Response, Hitch> {
        let mut builder = self.client(url)?.request(parse_method(method)?, url.clone());
        builder = builder.headers(parse_headers(headers)?);
        if let Some(body) = body {
            // Some servers refuse a write without a length, and none is sent for an empty body.
            let length = HeaderMap::from_iter([(CONTENT_LENGTH, body.len().into())]);
            builder = builder.headers(length).body(body);
        }
        builder.send().await.map_err(|error| explain(url, &error))
    }

    fn client(&self, url: &Url) -> Result<&Client, Hitch> {
        let is_local = url.host_str().is_some_and(is_loopback);
        let client = if is_local { &self.0.for_loopback } else { &self.0.for_others };
        let client = client.get_or_init(|| self.0.build(is_local).map_err(|error| root_cause(&error)));
        client.as_ref().map_err(|reason| Hitch::Failed(format!("cannot set up an HTTP client: {reason}")))
    }
}

impl Shared {
    fn build(&self, for_loopback: bool) -> reqwest::Result<Client> {
        // This fails only if the program has already chosen a provider, which serves as well.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds wherever Rust does")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let authorities: Result<Vec<_>, _> =
            self.authorities.iter().map(|der| Certificate::from_der(der)).collect();
        let language = self.locale.as_ref().and_then(|locale| HeaderValue::from_str(locale).ok());
        let builder = Client::builder()
            .user_agent(concat!("rutter/", env!("CARGO_PKG_VERSION")))
            .default_headers(language.map(|value| (ACCEPT_LANGUAGE, value)).into_iter().collect())
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout(KEEP_CONNECTIONS)
            .tls_certs_merge(authorities?);
        match &self.proxy {
            Some(proxy) => builder.proxy(Proxy::all(proxy.clone())?),
            None if for_loopback => builder.no_proxy(),
            None => builder,
        }
        .build()
    }
}

/// Reads a body of at most [`MAX_BODY`] bytes.
pub(crate) async fn read_body(mut response: Response) -> Result<Vec<u8>, Hitch> {
    let url = response.url().clone();
    let too_big =
        || Hitch::Failed(format!("the answer from {url} is over the limit of {} MiB", MAX_BODY >> 20));
    if response.content_length().is_some_and(|length| length > MAX_BODY as u64) {
        return Err(too_big());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| explain(&url, &error))? {
        if body.len() + chunk.len() > MAX_BODY {
            return Err(too_big());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub(super) fn parse_method(method: &str) -> Result<Method, Hitch> {
    method.parse().map_err(|_| Hitch::Failed(format!("{method:?} is not an HTTP method")))
}

/// A value is never quoted in an error: it may be a credential.
pub(super) fn parse_headers(headers: &[(String, String)]) -> Result<HeaderMap, Hitch> {
    let parse = |(name, value): &(String, String)| {
        let key = HeaderName::try_from(name).map_err(|_| format!("{name:?} is not the name of a header"))?;
        let value = HeaderValue::from_bytes(value.trim().as_bytes());
        Ok((key, value.map_err(|_| format!("the header {name} holds a line break or a control character"))?))
    };
    headers.iter().map(parse).collect::<Result<_, String>>().map_err(Hitch::Failed)
}

fn explain(url: &Url, error: &reqwest::Error) -> Hitch {
    let (site, reason) = (url.origin().ascii_serialization(), root_cause(error));
    // These errors come wrapped in types that hide them, so their words are all there is to go by.
    if reason.contains("UnknownIssuer") {
        Hitch::Failed(format!("the certificate of {site} is not trusted ({reason}). {CERTIFICATE_ADVICE}"))
    } else if reason.contains("certificate") {
        Hitch::Failed(format!("the certificate of {site} is not valid ({reason})"))
    } else if is_refused_login(&reason) {
        Hitch::Failed(format!("the proxy wants a valid user and password ({reason})"))
    } else {
        Hitch::Unreachable(format!("no answer from {site}: {reason}"))
    }
}
