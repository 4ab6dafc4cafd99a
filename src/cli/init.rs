//! `labloop init`: a campaign file from the template, or from a description.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::json;

use super::output::{printable, quoted};
use crate::campaign::{AgentSettings, TEMPLATE};
use crate::decode;
use crate::llm::{Drafted, describe};
use crate::verbs::Reply;

#[derive(Args)]
pub struct Arguments {
    /// Where to write it
    #[arg(default_value = "campaign.toml")]
    file: PathBuf,
    /// Have a model draft it from this description
    #[arg(long, value_name = "TEXT")]
    describe: Option<String>,
    #[command(flatten)]
    model: ModelArguments,
}

// The keys of `[agent]` that choose a model. A doc comment here would replace the command's help.
#[derive(Args)]
pub struct ModelArguments {
    /// `anthropic` or `openai`, which also covers local servers
    #[arg(long, value_name = "NAME", env = "LABLOOP_PROVIDER")]
    provider: Option<String>,
    #[arg(long, value_name = "NAME", env = "LABLOOP_MODEL", help = "The model")]
    model: Option<String>,
    /// Another server than the provider's own
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The environment variable that holds the API key
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
}

impl ModelArguments {
    pub fn settings(&self) -> Result<AgentSettings> {
        let Self {
            provider: Some(provider),
            model: Some(model),
            base_url,
            api_key_env,
        } = self
        else {
            bail!("this needs a model; name one with --provider anthropic|openai and --model NAME");
        };
        let settings: AgentSettings = decode(
            json!({"provider": provider, "model": model, "base_url": base_url, "api_key_env": api_key_env}),
        )?;
        settings.check().map(|()| settings)
    }
}

pub fn init(
    Arguments {
        file,
        describe,
        model,
    }: Arguments,
) -> Result<Reply> {
    let shown = file.display();
    ensure!(
        !file.exists(),
        "{shown} exists already and is never overwritten; name another file"
    );
    let text = describe.map_or(Ok(TEMPLATE.into()), |description| {
        draft(&model.settings()?, description)
    })?;
    let written =
        std::fs::File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {shown}"))?;
    Ok(Reply::new(
        json!({"file": shown.to_string(), "next": format!("labloop run {}", quoted(&file))}),
    ))
}

fn draft(settings: &AgentSettings, mut description: String) -> Result<String> {
    loop {
        let questions = match describe(settings, &description)? {
            Drafted::File(text) => return Ok(text),
            Drafted::Questions(questions) => printable(&questions),
        };
        let mut answer = String::new();
        if std::io::stdin().is_terminal() {
            eprint!("{questions}\n> ");
            std::io::stdin().read_line(&mut answer)?;
        }
        ensure!(
            !answer.trim().is_empty(),
            "the description leaves something open; add the answers to --describe: {questions}"
        );
        // Only the person's own words count as stated, so the question is left out.
        description = format!("{description}\n{}", answer.trim());
    }
}
