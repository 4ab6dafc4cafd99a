//! The page that is both the dashboard and the one-file report, and the data that it shows.

mod view;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub use view::view;

use crate::platform;
use crate::service::Service;

const MARK: &str = "<!doctype html><!-- labloop -->";
const COMMON: [&str; 4] = [
    include_str!("assets/vendor/d3.min.js"),
    include_str!("assets/vendor/plot.umd.min.js"),
    include_str!("assets/dom.js"),
    include_str!("assets/charts.js"),
];
const STUDY: [&str; 4] = [
    include_str!("assets/overview.js"),
    include_str!("assets/trials.js"),
    include_str!("assets/live.js"),
    include_str!("assets/main.js"),
];

/// A page that needs no other file. Only its own scripts can run in it, whatever the data holds.
pub fn page(body: &str, scripts: &[&str], snapshot: &Value) -> String {
    let nonce = format!("{:032x}", rand::random::<u128>());
    let scripts: String = COMMON
        .iter()
        .chain(scripts)
        .map(|script| format!("<script nonce=\"{nonce}\">{script}</script>\n"))
        .collect();
    // No text in the data can then close its element.
    let data = snapshot.to_string().replace('<', "\\u003c");
    format!(
        "{MARK}\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; \
         img-src data:; connect-src 'self'; form-action 'none'; base-uri 'none'\">\n<link rel=\"icon\" href=\"data:,\"><title>labloop</title>\n\
         <style>{}</style>\n<body>{body}<script id=\"snapshot\" type=\"application/json\">{data}</script>\n{scripts}</body></html>\n",
        include_str!("assets/style.css")
    )
}

/// It holds no data: that comes over the API, with the token.
pub fn dashboard() -> String {
    page(include_str!("assets/page.html"), &STUDY, &Value::Null)
}

pub fn write(service: &mut Service, path: &Path) -> Result<()> {
    save(path, &html(service)?)
}

pub fn html(service: &mut Service) -> Result<String> {
    let view = view(&mut service.store, 0)?;
    // A study without enough results has no model, and the page says so.
    let mut probe = |verb| {
        service
            .call(verb, json!({}))
            .map(|reply| reply.result)
            .unwrap_or_default()
    };
    let snapshot = json!({"view": view, "model": probe("landscape"), "recommendation": probe("incumbent")["recommendation"], "csv": probe("export")["csv"]});
    Ok(page(include_str!("assets/page.html"), &STUDY, &snapshot))
}

/// Replaces an earlier page of ours, and no other file.
pub fn save(path: &Path, page: &str) -> Result<()> {
    let is_ours = || std::fs::read(path).is_ok_and(|bytes| bytes.starts_with(MARK.as_bytes()));
    ensure!(
        !path.exists() || is_ours(),
        "{} exists and is not a labloop report; name another file",
        path.display()
    );
    platform::write_durably(path, page.as_bytes(), true)
        .with_context(|| format!("cannot write {}", path.display()))
}
