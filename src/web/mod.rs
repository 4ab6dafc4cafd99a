//! The dashboard and the HTTP API, on a thread and connections of their own: no browser can slow a
//! campaign. Requests carry contents, never paths.

mod guard;
pub mod openapi;

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{self, DefaultBodyLimit, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::service::Service;
use crate::verbs::{self, Action, Reply, Verb, envelope};
use crate::{ErrorKind, report};
use guard::Guard;

const DEFAULT_PORT: u16 = 8765;
const MAX_BODY: usize = 16 << 20;

/// Two connections, so that a slow fit keeps no quick verb waiting.
struct Studies {
    quick: Mutex<Service>,
    slow: Mutex<Service>,
}

/// Serves until the process ends. Returns the address that logs a person in.
pub fn start(state: &Path, listen: Option<SocketAddr>, hosts: Vec<String>) -> Result<String> {
    let listener = match listen {
        Some(address) => TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address}; choose another --listen"))?,
        None => TcpListener::bind(("127.0.0.1", DEFAULT_PORT))
            .or_else(|_| TcpListener::bind(("127.0.0.1", 0)))?,
    };
    listener.set_nonblocking(true)?;
    let guard = Guard::new(listener.local_addr()?, hosts)?;
    let url = guard.url()?;
    let studies = Arc::new(Studies {
        quick: Service::open(state)?.into(),
        slow: Service::open(state)?.into(),
    });
    let app = Router::new()
        .route("/", get(async || Html(report::dashboard())))
        .route("/api/openapi.json", get(async || Json(openapi::document())))
        .route("/api/view", get(view))
        .route("/api/stream", get(events))
        .route("/api/{verb}", post(call))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::from_fn_with_state(
            Arc::new(guard),
            guard::check,
        ))
        .with_state(studies);
    let runtime = crate::platform::runtime()?;
    std::thread::spawn(move || {
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await
        })
    });
    Ok(url)
}

fn refusal(status: StatusCode, command: &str, error: anyhow::Error) -> Response {
    (status, Json(envelope(command, Err(error)))).into_response()
}

impl Studies {
    async fn with<T: Send + 'static>(
        self: Arc<Self>,
        is_slow: bool,
        work: impl FnOnce(&mut Service) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let run = move || {
            work(
                &mut if is_slow { &self.slow } else { &self.quick }
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner),
            )
        };
        tokio::task::spawn_blocking(run).await?
    }
}

async fn call(
    State(studies): State<Arc<Studies>>,
    extract::Path(name): extract::Path<String>,
    body: Result<Bytes, BytesRejection>,
) -> Response {
    let (verb, body) = match (verbs::find(&name), body) {
        (Ok(verb), Ok(body)) => (verb, body),
        (Err(error), _) => return refusal(StatusCode::NOT_FOUND, &name, error),
        (_, Err(rejection)) => {
            return refusal(
                rejection.status(),
                &name,
                anyhow!("the body was not read; it may have at most 16 MiB"),
            );
        }
    };
    match answer(studies, verb, &body).await {
        Err(error) if ErrorKind::of(&error) == ErrorKind::Storage => {
            refusal(StatusCode::INTERNAL_SERVER_ERROR, &name, error)
        }
        Err(error) => refusal(StatusCode::BAD_REQUEST, &name, error),
        reply => Json(envelope(&name, reply)).into_response(),
    }
}

async fn answer(studies: Arc<Studies>, verb: &'static Verb, body: &[u8]) -> Result<Reply> {
    let flags: Value = if body.is_empty() {
        json!({})
    } else {
        serde_json::from_slice(body).context("malformed JSON in the body")?
    };
    let needs_the_engine = match verb.action {
        Action::Probe(_) | Action::Ask => true,
        Action::Submit => flags["dispatch"] == true,
        _ => false,
    };
    let work = move |service: &mut Service| service.call(verb.name, flags);
    studies.with(needs_the_engine, work).await
}

#[derive(Deserialize)]
struct Since {
    #[serde(default)]
    after: u64,
}

async fn view(
    State(studies): State<Arc<Studies>>,
    Query(Since { after }): Query<Since>,
) -> Response {
    match studies
        .with(false, move |service| {
            report::view(&mut service.store, after)
        })
        .await
    {
        Ok(view) => Json(view).into_response(),
        Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, "view", error),
    }
}

/// The log is read only as fast as the client takes it, so nothing piles up for a slow one.
async fn events(
    State(studies): State<Arc<Studies>>,
    Query(Since { after }): Query<Since>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let after = headers
        .get("last-event-id")
        .and_then(|id| id.to_str().ok()?.parse().ok())
        .unwrap_or(after);
    let next = move |after: u64| {
        let studies = studies.clone();
        async move {
            let records = studies
                .with(false, move |service| service.store.records(after, 200))
                .await
                .ok()?;
            if records.is_empty() {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            let last = records.last().map_or(after, |record| record.seq);
            Some((stream::iter(records), last))
        }
    };
    let event = |record: crate::study::Record| {
        Ok::<_, Infallible>(
            Event::default()
                .id(record.seq.to_string())
                .data(Value::to_string(&record.view())),
        )
    };
    Sse::new(stream::unfold(after, next).flatten().map(event)).keep_alive(KeepAlive::default())
}
