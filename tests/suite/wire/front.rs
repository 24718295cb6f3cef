//! A server in front of the test site, for what that cannot do: TLS, HTTP/2, hanging up, and being a proxy.

use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::{Method, Request};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use crate::site::{Site, status};

/// An answer that makes the front close the connection instead of passing it on.
pub fn hang_up() -> Response {
    [("x-hang-up", "now")].into_response()
}

#[derive(Clone, Default)]
pub struct Setup {
    pub tls: Option<Arc<ServerConfig>>,
    /// The `Proxy-Authorization` that it demands.
    pub login: Option<&'static str>,
    /// Where a CONNECT leads, whichever host it names.
    pub tunnel_to: Option<u16>,
}

pub struct Front {
    pub port: u16,
    _server: JoinSet<()>,
}

impl Front {
    pub async fn start(site: &Site, setup: Setup) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let site: Arc<str> = site.url.trim_start_matches("http://").into();
        let mut server = JoinSet::new();
        server.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, site.clone(), setup.clone()));
            }
        });
        Self { port, _server: server }
    }
}

async fn serve(stream: TcpStream, site: Arc<str>, setup: Setup) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let stream = match &setup.tls {
        Some(tls) => Either::Left(tokio_rustls::TlsAcceptor::from(tls.clone()).accept(stream).await?),
        None => Either::Right(stream),
    };
    let is_http2 = matches!(&stream, Either::Left(tls) if tls.get_ref().1.alpn_protocol() == Some(b"h2"));
    let hung_up = CancellationToken::new();
    let hanging_up = hung_up.clone();
    let service = hyper::service::service_fn(move |request| {
        let (site, setup, hanging_up) = (site.clone(), setup.clone(), hanging_up.clone());
        async move {
            let response = pass_on(request, &site, &setup).await?;
            if response.headers().contains_key("x-hang-up") {
                hanging_up.cancel();
                std::future::pending::<()>().await;
            }
            Ok::<_, hyper::Error>(response)
        }
    });
    let stream = TokioIo::new(stream);
    let serving = async {
        match is_http2 {
            true => http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await,
            false => http1::Builder::new().serve_connection(stream, service).with_upgrades().await,
        }
    };
    hung_up.run_until_cancelled(serving).await;
    Ok(())
}

async fn pass_on(mut request: Request<Incoming>, site: &str, setup: &Setup) -> hyper::Result<Response> {
    let login = request.headers_mut().remove("proxy-authorization");
    if setup.login.is_some_and(|wanted| login.is_none_or(|login| login != wanted)) {
        return Ok(([("proxy-authenticate", "Basic realm=test")], status(407)).into_response());
    }
    if let Some(port) = setup.tunnel_to.filter(|_| request.method() == Method::CONNECT) {
        tokio::spawn(async move {
            let mut near = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
            let mut far = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            let _ = tokio::io::copy_bidirectional(&mut near, &mut far).await;
        });
        return Ok(status(200));
    }
    let version = format!("{:?}", std::mem::take(request.version_mut()));
    request.headers_mut().insert("x-version", version.parse().unwrap());
    let stream = TokioIo::new(TcpStream::connect(site).await.unwrap());
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.map(Body::new))
}

/// A private certificate authority.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    pub file: tempfile::NamedTempFile,
}

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "Test authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        // As an editor on Windows saves it.
        std::fs::write(&file, format!("\u{feff}{}", issuer.pem().replace('\n', "\r\n"))).unwrap();
        Self { issuer, file }
    }

    /// A front that speaks `protocol`, with a certificate for `host` that lasts until that year.
    pub fn certify(&self, host: &str, until: i32, protocol: &str) -> Setup {
        let (mut params, key) =
            (CertificateParams::new([host.into()]).unwrap(), KeyPair::generate().unwrap());
        params.not_after = rcgen::date_time_ymd(until, 1, 1);
        let chain = vec![params.signed_by(&key, &self.issuer).unwrap().der().clone()];
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[allow(deprecated, reason = "ring is the provider that the product uses")]
        let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let mut tls = tls
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap();
        tls.alpn_protocols = vec![protocol.into()];
        Setup { tls: Some(Arc::new(tls)), ..Setup::default() }
    }
}
