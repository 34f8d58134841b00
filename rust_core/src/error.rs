//! What input can get wrong.

/// Its message names the cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The pixels are empty, too many, or not laid out as stated.
    #[error("{0}")]
    Picture(String),
    /// An option or an argument is wrong.
    #[error("{0}")]
    Setting(String),
    /// A model file is damaged, or of another kind or version.
    #[error("cannot load the model {name}: {reason}")]
    Model {
        /// As the caller gave it.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
}

/// With this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

/// Refuses a setting unless `holds`; `rule` reads like "top_k must be at least 1".
pub fn require(holds: bool, rule: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Setting(rule.to_string())) }
}
