//! After `instruct --text`, waits a while for the agent's answer.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use crate::service::Service;
use crate::verbs::Reply;

const PATIENCE: Duration = Duration::from_secs(60);

pub fn await_answer(service: &mut Service, given: Reply) -> Result<Reply> {
    let Some(id) = given.result["id"].as_u64() else {
        return Ok(given);
    };
    let (began, troubled_before) = (
        Instant::now(),
        service.store.study()?.steering.trouble.clone(),
    );
    loop {
        let is_running = service.store.holder()?.is_some();
        let steering = &service.store.read()?.steering;
        let instruction = &steering.instructions[id as usize - 1];
        // Trouble from before gets a moment, in case only that one turn had failed.
        let trouble = steering
            .trouble
            .clone()
            .filter(|_| steering.trouble != troubled_before || began.elapsed() > PATIENCE / 12);
        let delay = match trouble {
            _ if instruction.answer.is_some() || instruction.withdrawn => {
                return Ok(Reply::new(json!(instruction)));
            }
            _ if !is_running => Some("no `run` is going on".into()),
            None => (began.elapsed() > PATIENCE).then(|| "the agent is still thinking".into()),
            trouble => trouble,
        };
        if let Some(delay) = delay {
            return Ok(given.warn([format!("no answer yet ({delay}). Nothing new starts until there is one, which `status` shows, or you --withdraw {id}")]));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
