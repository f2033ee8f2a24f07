//! The processes that share one search. Each makes the same choices, and measures its share of them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::sharing::Shard;
use crate::model::{Error, Result};

pub trait Peers {
    fn own(&self) -> Shard;

    /// Gives the others a line of text, and waits for theirs. It returns all, in the shards' order.
    fn exchange(&mut self, line: String) -> Result<Vec<String>>;
}

pub struct Alone;

impl Peers for Alone {
    fn own(&self) -> Shard {
        Shard::WHOLE
    }

    fn exchange(&mut self, line: String) -> Result<Vec<String>> {
        Ok(vec![line])
    }
}

/// The items of all peers together.
pub(super) fn pool<T: Serialize + DeserializeOwned>(
    peers: &mut dyn Peers,
    own: Vec<T>,
) -> Result<Vec<T>> {
    if peers.own().count == 1 {
        return Ok(own);
    }
    let failed = |cause| Error::io("share a search among the devices", cause);
    let mut all = Vec::new();
    for line in peers.exchange(serde_json::to_string(&own).map_err(failed)?)? {
        all.extend(serde_json::from_str::<Vec<T>>(&line).map_err(failed)?);
    }
    Ok(all)
}
