//! The agent's conversation. It lives beside the log and not in it, since old parts are dropped.

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};

use super::Store;

impl Store {
    pub fn conversation<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let mut select = self
            .connection
            .prepare("SELECT message FROM conversation ORDER BY position")?;
        let texts = select.query_map([], |row| row.get::<_, String>(0))?;
        texts
            .map(|text| Ok(serde_json::from_str(&text?)?))
            .collect()
    }

    /// Replaces the conversation from position `from` on.
    pub fn converse(&mut self, from: usize, messages: &[impl Serialize]) -> Result<()> {
        let transaction = self
            .connection
            .transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        transaction.execute(
            "DELETE FROM conversation WHERE position >= ?",
            [from as i64],
        )?;
        for (position, message) in (from as i64..).zip(messages) {
            transaction.execute(
                "INSERT INTO conversation VALUES (?, ?)",
                (position, serde_json::to_string(message)?),
            )?;
        }
        Ok(transaction.commit()?)
    }
}
