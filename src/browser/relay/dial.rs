//! Connects the relay to a site: directly, or through the proxy of the options or of the system.

use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Response, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::DuplexStream;
use tokio::net::TcpStream;
use tokio_util::either::Either;
use tower_service::Service;

use super::{CHUNK, Destination, Speech};
use crate::browser::network::root_cause;

/// Shorter than Chromium's own patience with a proxy, so that the reason is ours to give.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(25);

pub(super) type Stream = Either<TcpStream, DuplexStream>;
type AnyError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Dialer {
    proxies: Arc<Matcher>,
    /// A proxy from the options takes everything. The system's is not asked for this machine's own sites.
    proxies_loopback: bool,
    tcp: HttpConnector,
}

/// Why a connection was not made, in words for users.
#[derive(Clone, Debug)]
pub(crate) enum Trouble {
    /// Trying later may help.
    Passing(String),
    Lasting(String),
}

impl Dialer {
    pub fn new(proxy: Option<&url::Url>) -> Self {
        let proxies = match proxy {
            Some(proxy) => Matcher::builder().all(proxy.to_string()).build_lossy(),
            None => Matcher::from_system(),
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(45)));
        Self { proxies: Arc::new(proxies), proxies_loopback: proxy.is_some(), tcp }
    }

    pub(super) fn has_credentials(&self) -> bool {
        let mut proxies = ["http://host.invalid", "https://host.invalid"]
            .into_iter()
            .filter_map(|any| self.proxies.intercept(&Uri::from_static(any)));
        proxies.any(|proxy| proxy.basic_auth().is_some() || proxy.raw_auth().is_some())
    }

    pub(super) async fn connect(&self, to: &Destination, speech: Speech) -> Result<Stream, Trouble> {
        let scheme = if speech == Speech::PlainHttp { "http" } else { "https" };
        let address = |host: &str| {
            let uri = format!("{scheme}://{host}:{}", to.port).parse::<Uri>();
            uri.map_err(|_| Trouble::Lasting(format!("{host} is not a host name")))
        };
        let site = address(&to.host)?;
        let connecting = async {
            match self.proxies.intercept(&site).filter(|_| self.proxies_loopback || !is_loopback(&to.host)) {
                Some(proxy) => self.through(proxy, site, speech).await,
                // Browsers keep these names on the machine, which not every resolver does.
                None if to.host.ends_with(".localhost") => self.directly(address("localhost")?).await,
                None => self.directly(site).await,
            }
        };
        let late = |_| Trouble::Passing("the connection timed out".into());
        tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.map_err(late)?
    }

    async fn directly(&self, site: Uri) -> Result<Stream, Trouble> {
        let stream = self.tcp.clone().call(site).await;
        let reason =
            |error: &dyn std::error::Error| Trouble::Passing(format!("{error}: {}", root_cause(error)));
        stream.map(|stream| Either::Left(stream.into_inner())).map_err(|error| reason(&error))
    }

    async fn through(&self, proxy: Intercept, site: Uri, speech: Speech) -> Result<Stream, Trouble> {
        let (address, mut tcp) = (proxy.uri().clone(), self.tcp.clone());
        let name = address.authority().map(ToString::to_string).unwrap_or_default();
        let stream: Result<_, AnyError> = match (address.scheme_str(), speech) {
            (Some("http"), Speech::PlainHttp) => tcp
                .call(address)
                .await
                .map_err(Into::into)
                .map(|first| Either::Right(WebProxy { proxy, site, tcp }.serve(first.into_inner()))),
            (Some("http"), Speech::Opaque) => {
                let tunnel = Tunnel::new(address, tcp);
                let mut tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
                tunnel.call(site).await.map(|stream| Either::Left(stream.into_inner())).map_err(Into::into)
            }
            (Some("socks5" | "socks5h"), _) => {
                let mut socks = SocksV5::new(address, tcp);
                if let Some((user, password)) = proxy.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                socks.call(site).await.map(|stream| Either::Left(stream.into_inner())).map_err(Into::into)
            }
            _ => return Err(Trouble::Lasting(format!("the proxy {name} is neither http:// nor socks5://"))),
        };
        stream.map_err(|error| {
            let reason =
                format!("the proxy {name} failed: {}", error.source().map_or(error.to_string(), root_cause));
            if is_refused_login(&reason) { Trouble::Lasting(reason) } else { Trouble::Passing(reason) }
        })
    }
}

/// Passes plain HTTP to a web proxy. Most proxies tunnel only to port 443, and want other requests as they
/// are, with the whole URL and the credentials in each.
struct WebProxy {
    proxy: Intercept,
    site: Uri,
    tcp: HttpConnector,
}

impl WebProxy {
    fn serve(self, first: TcpStream) -> DuplexStream {
        let (near, far) = tokio::io::duplex(CHUNK);
        let shared = Arc::new((self, Mutex::new(Some(first))));
        let service = hyper::service::service_fn(move |request| {
            let shared = shared.clone();
            async move {
                let unused = shared.1.lock().take();
                shared.0.forward(request, unused).await
            }
        });
        let mut server = hyper::server::conn::http1::Builder::new();
        tokio::spawn(server.preserve_header_case(true).serve_connection(TokioIo::new(far), service));
        near
    }

    /// Each request has a connection of its own, which cannot have gone stale.
    async fn forward(
        &self,
        mut request: Request<Incoming>,
        unused: Option<TcpStream>,
    ) -> Result<Response<Incoming>, AnyError> {
        let mut url = self.site.clone().into_parts();
        url.path_and_query = request.uri().path_and_query().cloned();
        *request.uri_mut() = Uri::from_parts(url)?;
        let credentials: Option<HeaderValue> = self.proxy.basic_auth().cloned();
        request.headers_mut().extend(credentials.map(|value| (PROXY_AUTHORIZATION, value)));
        let stream = match unused {
            Some(stream) => TokioIo::new(stream),
            None => self.tcp.clone().call(self.proxy.uri().clone()).await?,
        };
        let mut client = hyper::client::conn::http1::Builder::new();
        let (mut sender, connection) = client.preserve_header_case(true).handshake(stream).await?;
        tokio::spawn(connection);
        Ok(sender.send_request(request).await?)
    }
}

/// Whether a URL's host is this machine.
pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host == "localhost" || host.ends_with(".localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// Whether a proxy turned the credentials down. The connectors' error types are private, so it goes by words.
pub(crate) fn is_refused_login(reason: &str) -> bool {
    ["authorization", "authentication", "credentials"].iter().any(|word| reason.contains(word))
}
