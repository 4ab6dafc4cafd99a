//! The catalogue as the manual's reference page.

use super::{CATALOGUE, Flag, Kind, Verb};

impl Flag {
    pub fn long(&self) -> String {
        self.name.replace('_', "-")
    }

    pub fn placeholder(&self) -> &'static str {
        match self.kind {
            Kind::Text => "TEXT",
            Kind::OneOf(_) => "NAME",
            Kind::Integer => "N",
            Kind::Number => "NUMBER",
            Kind::Switch => "",
            Kind::File => "FILE",
            Kind::Json | Kind::SwitchOrJson => "JSON",
        }
    }

    pub fn described(&self) -> String {
        match &self.kind {
            Kind::OneOf(names) => format!("{}: `{}`", self.help, names.join("`, `")),
            _ => self.help.clone(),
        }
    }
}

impl Verb {
    pub fn example_line(&self) -> String {
        format!("labloop {} {}", self.name, self.example)
            .trim_end()
            .into()
    }
}

pub fn reference() -> String {
    let mut page = String::from(
        "# Verbs\n\n<!-- Written by `labloop reference > docs/verbs.md`. -->\n\n\
         Every verb takes `--state FILE` and `--json`. [Studies](studies.md) describes the replies.\n",
    );
    for group in CATALOGUE.chunk_by(|a, b| a.group == b.group) {
        page += &format!("\n## {}\n", group[0].group);
        for verb in group {
            page += &format!(
                "\n### `{}`\n\n{}.\n\n```sh\n{}\n```\n",
                verb.name,
                verb.summary,
                verb.example_line()
            );
            if !verb.flags().is_empty() {
                page += "\n| flag | meaning |\n|---|---|\n";
            }
            for flag in verb.flags() {
                let usage = format!("--{} {}", flag.long(), flag.placeholder());
                page += &format!(
                    "| `{}`{} | {} |\n",
                    usage.trim_end(),
                    if flag.required { ", required" } else { "" },
                    flag.described()
                );
            }
        }
    }
    page
}
