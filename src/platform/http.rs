//! The one way in which an HTTP client is set up.

use reqwest::blocking::Client;

/// It follows no redirect, since that would hand keys and alerts to another host.
pub fn client() -> reqwest::Result<Client> {
    Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(std::time::Duration::from_secs(15))
        .build()
}
