//! Where a model is reached, and in which wire format.

use anyhow::Result;
use reqwest::Url;
use reqwest::blocking::RequestBuilder;

use crate::campaign::{AgentSettings, Api, ProviderKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Messages,
    Chat,
    Responses,
}

impl Wire {
    fn path(self) -> &'static str {
        match self {
            Self::Messages => "/v1/messages",
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
        }
    }
}

pub struct Endpoint {
    pub url: Url,
    pub wire: Wire,
    /// The path of the URL that it was given, less the wire format's own part.
    base: String,
    is_azure: bool,
}

impl Endpoint {
    /// `base_url` may also be the whole address, which is what Azure's portal shows.
    pub fn new(settings: &AgentSettings) -> Result<Self> {
        let usual = match settings.provider {
            ProviderKind::Anthropic => "https://api.anthropic.com",
            ProviderKind::OpenAi => "https://api.openai.com/v1",
        };
        let mut url: Url = settings.base_url.as_deref().unwrap_or(usual).parse()?;
        let path = url.path().trim_end_matches('/');
        let is_for_responses =
            settings.base_url.is_none() || path.ends_with(Wire::Responses.path());
        let wire = match (settings.provider, settings.api) {
            (ProviderKind::Anthropic, _) => Wire::Messages,
            (_, Some(Api::Responses)) => Wire::Responses,
            (_, None) if is_for_responses => Wire::Responses,
            (_, Some(Api::Chat) | None) => Wire::Chat,
        };
        let is_azure = url.query().is_some()
            || url
                .domain()
                .is_some_and(|host| host.ends_with(".azure.com"));
        let base = [Wire::Messages, Wire::Chat, Wire::Responses]
            .into_iter()
            .find_map(|wire| path.strip_suffix(wire.path()))
            .unwrap_or(path);
        let base = match wire {
            Wire::Messages => base.trim_end_matches("/v1"),
            _ if is_azure && base.is_empty() => "/openai/v1",
            _ => base,
        }
        .to_string();
        url.set_path(&format!("{base}{}", wire.path()));
        Ok(Self {
            url,
            wire,
            base,
            is_azure,
        })
    }

    /// An address of the same server, outside its versioned interface.
    pub fn beside(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.base.trim_end_matches("/v1")));
        url
    }

    pub fn is_azure(&self) -> bool {
        self.is_azure
    }

    pub fn authorize(&self, mut request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        if self.wire == Wire::Messages {
            request = request.header("anthropic-version", "2023-06-01");
        }
        match key {
            None => request,
            Some(key) if self.wire == Wire::Messages => request.header("x-api-key", key),
            Some(key) if self.is_azure => request.header("api-key", key).bearer_auth(key),
            Some(key) => request.bearer_auth(key),
        }
    }
}

#[test]
fn each_form_of_a_base_url_gives_its_address() {
    let azure = "https://lab.openai.azure.com";
    let deployment = format!("{azure}/openai/deployments/d");
    let cases = [
        (
            "openai",
            None,
            None,
            "https://api.openai.com/v1/responses".into(),
        ),
        (
            "openai",
            None,
            Some("chat"),
            "https://api.openai.com/v1/chat/completions".into(),
        ),
        (
            "anthropic",
            None,
            None,
            "https://api.anthropic.com/v1/messages".into(),
        ),
        (
            "anthropic",
            Some("http://box/v1/".into()),
            None,
            "http://box/v1/messages".into(),
        ),
        (
            "openai",
            Some("http://box/v1".into()),
            None,
            "http://box/v1/chat/completions".into(),
        ),
        (
            "openai",
            Some("http://box/v1".into()),
            Some("responses"),
            "http://box/v1/responses".into(),
        ),
        (
            "openai",
            Some(azure.into()),
            Some("responses"),
            format!("{azure}/openai/v1/responses"),
        ),
        (
            "openai",
            Some(format!("{deployment}?api-version=1")),
            None,
            format!("{deployment}/chat/completions?api-version=1"),
        ),
        (
            "openai",
            Some(format!("{azure}/openai/responses?api-version=1")),
            None,
            format!("{azure}/openai/responses?api-version=1"),
        ),
    ];
    for (provider, base_url, api, expected) in cases as [(_, Option<String>, _, String); 9] {
        let written = serde_json::json!({"provider": provider, "model": "m", "base_url": base_url, "api": api});
        let settings: AgentSettings = serde_json::from_value(written).unwrap();
        settings.check().unwrap();
        assert_eq!(Endpoint::new(&settings).unwrap().url.as_str(), expected);
    }
}
