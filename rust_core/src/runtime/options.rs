//! A user's options, dealt out to the stages that declare them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Error, Result};

pub struct GivenOptions {
    left: Map<String, Value>,
    taken: Map<String, Value>,
}

fn refusal(reason: impl std::fmt::Display) -> Error {
    Error::Setting(format!("bad option {reason}"))
}

impl GivenOptions {
    /// From a JSON object.
    pub fn parse(json: &str) -> Result<Self> {
        Ok(Self { left: serde_json::from_str(json).map_err(refusal)?, taken: Map::new() })
    }

    /// `defaults`, with the user's value in each field that has one. A refusal names the field.
    pub fn take<T: Serialize + DeserializeOwned>(&mut self, defaults: T) -> Result<T> {
        let mut merged = serde_json::to_value(defaults).map_err(refusal)?;
        for (name, value) in merged.as_object_mut().into_iter().flatten() {
            *value = self.left.remove(name).unwrap_or(value.take());
        }
        let options = serde_path_to_error::deserialize(merged).map_err(refusal)?;
        if let Ok(Value::Object(fields)) = serde_json::to_value(&options) {
            self.taken.extend(fields);
        }
        Ok(options)
    }

    /// Every stage's options in one spelling, defaults included. Refuses one that no stage took.
    pub fn finish(self) -> Result<Map<String, Value>> {
        let Some(name) = self.left.keys().next() else { return Ok(self.taken) };
        Err(refusal(match self.taken.keys().cloned().collect::<Vec<_>>().join(", ") {
            known if known.is_empty() => format!("{name}: unknown option, the method has none of its own"),
            known => format!("{name}: unknown option, expected one of {known}"),
        }))
    }
}

/// The options of a single stage.
pub fn parse<T: Default + Serialize + DeserializeOwned>(json: &str) -> Result<T> {
    let mut given = GivenOptions::parse(json)?;
    let options = given.take(T::default())?;
    given.finish().map(|_| options)
}
