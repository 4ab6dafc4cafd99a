//! The manual, the examples and the architecture say what is true.

use std::path::{Path, PathBuf};

use labloop::verbs::{CATALOGUE, reference};

use crate::lab::{BINARY, Lab, assert_has, list, number, repository};

#[test]
fn help_completions_and_the_reference_page_follow_the_catalogue() {
    let printed = |arguments: &[&str]| {
        String::from_utf8(
            Lab::new()
                .program(BINARY)
                .args(arguments)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    let completions = printed(&["completions", "bash"]);
    for verb in CATALOGUE.iter() {
        assert_has(
            printed(&[verb.name, "--help"]),
            &format!("Example:\n  labloop {}", verb.name),
        );
        verb.flags()
            .iter()
            .for_each(|flag| assert_has(&completions, &format!("--{}", flag.long())));
    }
    let page = std::fs::read_to_string(repository("docs/verbs.md")).unwrap();
    assert!(
        page == reference(),
        "run `labloop reference > docs/verbs.md`"
    );
}

#[test]
fn the_scaling_law_example_turns_a_capped_search_into_a_front() {
    let lab = Lab::new();
    assert!(
        lab.program("sh")
            .arg(repository("examples/scaling-law/run.sh"))
            .arg(crate::lab::STATE)
            .output()
            .unwrap()
            .status
            .success()
    );
    let front = list(lab.get("pareto"));
    assert!(
        front.len() >= 4
            && front
                .iter()
                .all(|trial| (200.0..=700.0).contains(&number(&trial["metrics"]["flops"])))
    );
    assert_eq!(lab.get("status")["observed"], 40);
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| sources(&entry.unwrap().path()))
            .collect(),
        Err(_) => Vec::from_iter(
            path.extension()
                .is_some_and(|extension| extension == "rs")
                .then(|| path.into()),
        ),
    }
}

#[test]
fn a_module_imports_only_from_the_layers_above_it_in_the_architecture() {
    let architecture = std::fs::read_to_string(repository("ARCHITECTURE.md")).unwrap();
    let rows = architecture
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|line| line.split('|').collect::<Vec<_>>());
    let layers: Vec<(Vec<&str>, bool)> = rows
        .map(|cells| {
            (
                cells[1].split('`').skip(1).step_by(2).collect(),
                cells[3].contains("yes"),
            )
        })
        .collect();
    let layer = |module: &str| {
        layers
            .iter()
            .position(|(modules, _)| modules.contains(&module))
    };
    for folder in std::fs::read_dir(repository("src"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        let module = folder.file_name().unwrap().to_str().unwrap();
        let own =
            layer(module).unwrap_or_else(|| panic!("ARCHITECTURE.md does not list `{module}`"));
        for file in sources(&folder) {
            let text = std::fs::read_to_string(&file).unwrap();
            for path in text.split("crate::").skip(1) {
                let names = if path.starts_with('{') {
                    path.split(';').next()
                } else {
                    path.split(|c: char| !c.is_alphanumeric()).next()
                };
                for used in names
                    .unwrap()
                    .split(|c: char| !c.is_alphanumeric())
                    .filter(|&used| used != module)
                {
                    assert!(
                        layer(used).is_none_or(|theirs| theirs < own),
                        "{} imports {used}",
                        file.display()
                    );
                }
            }
            for impure in [
                "std::fs",
                "std::process",
                "Instant",
                "SystemTime",
                "tokio",
                "platform",
                "rand::random",
            ] {
                assert!(
                    !(layers[own].1 && text.contains(impure)),
                    "{} is not pure: {impure}",
                    file.display()
                );
            }
        }
    }
}

fn copy_of(example: &str) -> Lab {
    let lab = Lab::new();
    for file in std::fs::read_dir(repository("examples").join(example))
        .unwrap()
        .map(Result::unwrap)
    {
        std::fs::copy(file.path(), lab.path("").join(file.file_name())).unwrap();
    }
    lab
}

/// Runs the shell blocks of a guide in a copy of its example.
fn follow(guide: &str, example: &str) -> Lab {
    let lab = copy_of(example);
    let text = std::fs::read_to_string(repository("docs").join(guide)).unwrap();
    let script: String = text
        .split("```sh")
        .skip(1)
        .map(|block| block.split("```").next().unwrap())
        .collect();
    let mut shell = lab.spawn("guide", lab.program("sh").args(["-ec", &script]));
    assert!(
        shell.child.wait().unwrap().success(),
        "{}",
        lab.read("guide.out")
    );
    lab
}

#[test]
fn the_reaction_guide_works() {
    let lab = follow("guide-reaction.md", "reaction");
    assert_eq!(lab.trials()[5]["metrics"]["yield_pct"], 81.0);
    assert_has(lab.read("trials.csv"), "61.4");
    let made = lab
        .program("python3")
        .arg(repository("examples/descriptors/from_smiles.py"))
        .args(["ligands.csv", "ligand", "smiles"])
        .output();
    assert_eq!(
        String::from_utf8(made.unwrap().stdout)
            .unwrap()
            .replace('\r', ""),
        lab.read("descriptors.csv")
    );
}

#[test]
fn the_guide_to_a_second_substrate_works() {
    let lab = follow("guide-related.md", "second-substrate");
    let output = lab.read("guide.out");
    let replies: Vec<serde_json::Value> = output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let result = |verb: &str| {
        &replies
            .iter()
            .find(|reply| reply["command"] == verb)
            .unwrap()["result"]
    };
    assert!(number(&result("incumbent")["metrics"]["yield_pct"]) > 75.0);
    let worth = result("diagnostics");
    assert!(
        number(&worth["related"]["bromide.labloop"]["weight"]) > 0.5,
        "{worth}"
    );
    assert!(
        number(&worth["belief"]["catalyst_mol_pct"]["better"]) > 0.8,
        "{worth}"
    );
    assert!(
        number(&worth["belief"]["temperature_C"]["within"]) < 0.2,
        "{worth}"
    );
}

#[test]
fn the_tuning_guide_works() {
    let mut lab = copy_of("tuning");
    crate::servers::SLURM.admit(&mut lab);
    lab.environment.push(("OMP_NUM_THREADS".into(), "1".into()));
    let mut notebook = lab.program("python3");
    notebook
        .env_remove("LABLOOP_STATE")
        .args(["tests/notebook.py", "docs/guide-tuning.md"].map(repository));
    let mut notebook = lab.spawn("notebook", &mut notebook);
    assert!(notebook.child.wait().unwrap().success());
    assert_has(lab.read("notebook.out"), "<iframe");

    lab.environment
        .push(("LABLOOP_STATE".into(), "digits.labloop".into()));
    let statuses = lab.statuses();
    assert!(
        statuses.len() == 16
            && statuses
                .iter()
                .all(|status| status == "observed" || status == "stopped"),
        "{statuses:?}"
    );
    assert_has(lab.get("events"), "it was behind");
    assert!(number(&lab.get("incumbent")["metrics"]["error"]) < 0.05);
}
