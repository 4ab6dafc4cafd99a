//! The page can start pumps, so each request must have the token, and come from the page itself.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use reqwest::Url;
use subtle::ConstantTimeEq;

use super::refusal;
use crate::platform;

pub struct Guard {
    address: SocketAddr,
    token: String,
    /// The names that the user has allowed, as for a proxy.
    hosts: Vec<String>,
}

impl Guard {
    pub fn new(address: SocketAddr, hosts: Vec<String>) -> Result<Self> {
        let token = std::env::var("LABLOOP_TOKEN")
            .unwrap_or_else(|_| format!("{:032x}", rand::random::<u128>()));
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "LABLOOP_TOKEN must be printable ASCII without spaces; unset it for a random one"
        );
        if !address.ip().is_loopback() {
            tracing::warn!(
                "listening beyond this machine without TLS, so the token travels in the clear; TLS belongs in a proxy (docs/dashboard.md)"
            );
        }
        Ok(Self {
            address,
            token,
            hosts,
        })
    }

    /// The token is in the fragment, which a browser sends to nobody.
    pub fn url(&self) -> Result<String> {
        let place = if self.address.ip().is_unspecified() {
            format!("{}:{}", platform::host(), self.address.port())
        } else {
            self.address.to_string()
        };
        let encoded = Url::parse_with_params("http://localhost", [("token", &self.token)])?;
        Ok(format!(
            "http://{place}/#{}",
            encoded.query().unwrap_or_default()
        ))
    }

    fn is_allowed(&self, url: &Url) -> bool {
        self.hosts.iter().any(|host| {
            url.host_str()
                .is_some_and(|given| host.eq_ignore_ascii_case(given))
        })
    }

    /// Another name that resolves to this machine would let a foreign page pass for ours.
    fn is_our_host(&self, url: &Url) -> bool {
        let (name, is_public) = (
            url.host_str().unwrap_or_default(),
            !self.address.ip().is_loopback(),
        );
        match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback() || is_public,
            Err(_) => {
                name == "localhost"
                    || self.is_allowed(url)
                    || (is_public && name.eq_ignore_ascii_case(&platform::host()))
            }
        }
    }

    fn objection(&self, request: &Request) -> Option<(StatusCode, &'static str)> {
        let header = |name| {
            request
                .headers()
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        let Some(host) = header(header::HOST)
            .and_then(|host| Url::parse(&format!("http://{host}")).ok())
            .filter(|host| self.is_our_host(host))
        else {
            return Some((
                StatusCode::FORBIDDEN,
                "this Host is not allowed; name it with --allow-host",
            ));
        };
        let is_ours =
            |origin: Url| origin.authority() == host.authority() || self.is_allowed(&origin);
        if header(header::ORIGIN).is_some_and(|origin| !Url::parse(origin).is_ok_and(is_ours)) {
            return Some((
                StatusCode::FORBIDDEN,
                "requests from another Origin are not allowed",
            ));
        }
        let given = header(header::AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let has_token =
            given.is_some_and(|(_, token)| token.as_bytes().ct_eq(self.token.as_bytes()).into());
        (request.uri().path() != "/" && !has_token).then_some((
            StatusCode::UNAUTHORIZED,
            "send the header `Authorization: Bearer TOKEN`, with the token that labloop printed",
        ))
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.objection(&request) {
        Some((status, why)) => refusal(
            status,
            request.uri().path().trim_start_matches("/api/"),
            anyhow!(why),
        ),
        None => next.run(request).await,
    };
    let headers = [
        ("x-frame-options", "DENY"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ];
    let challenge =
        (response.status() == StatusCode::UNAUTHORIZED).then_some(("www-authenticate", "Bearer"));
    for (name, value) in headers.into_iter().chain(challenge) {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
