//! `serve` and `report`, and the dashboard of `run`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::progress::say;
use crate::service::Service;
use crate::verbs::Reply;
use crate::{platform, report, web};

#[derive(Args)]
pub struct Listening {
    /// Where to serve the dashboard (default: 127.0.0.1:8765, or a free port)
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// A name under which a proxy serves it
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

fn address(text: &str) -> Result<SocketAddr> {
    let addresses = text.parse().map_or_else(
        |_| text.to_socket_addrs(),
        |port: u16| ("127.0.0.1", port).to_socket_addrs(),
    );
    addresses
        .ok()
        .and_then(|mut addresses| addresses.next())
        .context("write a port, or an address such as 127.0.0.1:8765")
}

impl Listening {
    pub fn start(self, state: &Path) -> Result<()> {
        web::start(state, self.listen, self.allow_host).map(|url| say(&format!("dashboard: {url}")))
    }

    pub fn serve(self, state: &Path) -> Result<()> {
        let terminated = platform::termination_flag()?;
        self.start(state)?;
        platform::await_flag(&terminated);
        Ok(())
    }
}

pub fn write_report(state: &Path, out: Option<&PathBuf>) -> Result<Reply> {
    let path = out
        .cloned()
        .unwrap_or_else(|| platform::suffixed(state, ".html"));
    report::write(&mut Service::open(state)?, &path)
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Reply::new(json!({"report": path.to_string_lossy()})))
}
