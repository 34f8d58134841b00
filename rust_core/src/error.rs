//! What input can get wrong.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Picture(String),
    #[error("{0}")]
    Setting(String),
    #[error("cannot load the model {name}: {reason}")]
    Model { name: String, reason: String },
}

pub type Result<T> = std::result::Result<T, Error>;

/// Refuses a setting unless `holds`; `rule` reads like "top_k must be at least 1".
pub fn require(holds: bool, rule: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Setting(rule.to_string())) }
}
