//! A scripted HTTP server on loopback, for webhooks and model providers.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::Value;

#[derive(Clone)]
pub struct Received {
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Value,
}

/// Serves until the tests end, and returns its URL. `answer` gives a status and a body.
pub fn serve(answer: impl Fn(Received) -> (u16, Value) + Send + Sync + 'static) -> String {
    serve_with("retry-after: 0", answer)
}

/// The same, with a `header` line in every answer.
pub fn serve_with(
    header: &'static str,
    answer: impl Fn(Received) -> (u16, Value) + Send + Sync + 'static,
) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || {
                let (status, body) = answer(receive(&stream)?);
                let body = body.to_string();
                write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nconnection: close\r\n{header}\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                )
                .ok()
            });
        }
    });
    url
}

fn receive(stream: &TcpStream) -> Option<Received> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let headers: HashMap<String, String> = head
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.into()))
        .collect();
    let length = headers
        .get("content-length")
        .map_or(Ok(0), |length| length.parse());
    let mut body = vec![0; length.ok()?];
    reader.read_exact(&mut body).ok()?;
    Some(Received {
        path: head[0].split(' ').nth(1)?.into(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

/// Passes a request on to a server that a test has started. One without a body is a GET.
pub fn forward(server: &str, request: &Received) -> (u16, Value) {
    let client = reqwest::blocking::Client::builder()
        .timeout(None)
        .build()
        .unwrap();
    let url = format!("{server}{}", request.path);
    let sent = match &request.body {
        Value::Null => client.get(url).send(),
        body => client.post(url).json(body).send(),
    };
    sent.map_or((502, Value::Null), |response| {
        (
            response.status().as_u16(),
            response.json().unwrap_or_default(),
        )
    })
}
