//! The proposal methods by name.

use crate::engine::Factory;
use crate::model_file::ModelBytes;
use crate::{Error, Result};

/// `options` is a JSON object of the method's own settings.
pub fn factory(method: &str, model: ModelBytes, options: &str) -> Result<Factory> {
    match method {
        "bing" => crate::bing::factory(model, settings(options)?),
        "bing-e" => crate::bing_e::factory(model, settings(options)?),
        "regions" => crate::regions::factory(model, settings(options)?),
        "ranked" => crate::ranked::factory(model, settings(options)?),
        _ => Err(Error::Setting(format!("there is no method {method:?}"))),
    }
}

/// Reads settings from a JSON object; a refusal names the setting.
pub fn settings<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    let refuse = |error: &dyn std::fmt::Display| {
        let reason = error.to_string().replace("there are no fields", "the method has none of its own");
        Error::Setting(format!("bad option {}", reason.replace("unknown field", "unknown option")))
    };
    let value: serde_json::Value = serde_json::from_str(json).map_err(|error| refuse(&error))?;
    serde_path_to_error::deserialize(value).map_err(|error| refuse(&error))
}
