//! Model files: safetensors, whose metadata holds `kind`, `version` and the training `settings`.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::{Error, Result};

/// A model file's bytes, and its name for messages.
#[derive(Clone, Copy)]
pub struct ModelBytes<'a> {
    /// What errors call it.
    pub name: &'a str,
    /// The safetensors file.
    pub bytes: &'a [u8],
}

pub struct ModelFile<'a> {
    name: &'a str,
    tensors: SafeTensors<'a>,
    pub version: u32,
}

pub trait Element: Copy {
    const DTYPE: Dtype;
    fn read(bytes: &[u8]) -> Vec<Self>;
    fn is_finite(self) -> bool;
}

macro_rules! elements {
    ($($type:ty: $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
            fn read(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().map(|&value| <$type>::from_le_bytes(value)).collect()
            }
            fn is_finite(self) -> bool {
                f64::from(self).is_finite()
            }
        }
    )*};
}
elements!(u8: U8, i8: I8, u16: U16, i16: I16, u32: U32, i32: I32, f32: F32);

/// A 32-bit sum that changes with any one byte (FNV-1a on each tensor, so their order does not matter).
pub fn checksum<'a>(tensors: impl IntoIterator<Item = &'a [u8]>) -> u32 {
    let hash = |bytes: &[u8]| {
        let (words, tail) = bytes.as_chunks::<4>();
        let values =
            words.iter().map(|&word| u32::from_le_bytes(word)).chain(tail.iter().map(|&byte| byte.into()));
        values.fold(0x811c_9dc5_u32, |hash, value| (hash ^ value).wrapping_mul(0x0100_0193))
    };
    tensors.into_iter().map(hash).fold(0, u32::wrapping_add)
}

impl<'a> ModelFile<'a> {
    /// Takes any version from 1 to `newest`.
    pub fn open(ModelBytes { name, bytes }: ModelBytes<'a>, kind: &str, newest: u32) -> Result<Self> {
        let refuse = |reason: String| Error::Model { name: name.into(), reason };
        let damaged = |error| refuse(format!("it is damaged or not a safetensors file ({error})"));
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let field = |key| header.metadata().as_ref().and_then(|fields| fields.get(key)).map(String::as_str);
        let (Some(its_kind), Some(its_version)) = (field("kind"), field("version")) else {
            return Err(refuse("it is not an objectness model".into()));
        };
        if its_kind != kind {
            return Err(refuse(format!("it is a {its_kind:?} model, and a {kind:?} model is needed")));
        }
        let Some(version) = (1..=newest).find(|version| version.to_string() == its_version) else {
            return Err(refuse(format!(
                "its format version is {its_version:?}; this release reads up to {newest}"
            )));
        };
        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        if field("checksum") != Some(&checksum(tensors.iter().map(|(_, view)| view.data())).to_string()) {
            return Err(refuse("it is damaged (its checksum does not match)".into()));
        }
        Ok(Self { name, tensors, version })
    }

    /// The error for contents that cannot be right.
    pub fn damaged(&self, reason: impl std::fmt::Display) -> Error {
        Error::Model { name: self.name.into(), reason: format!("it is damaged ({reason})") }
    }

    /// Refuses the file unless `holds`; `what` is a part of it.
    pub fn check(&self, holds: bool, what: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.damaged(format_args!("{what} is inconsistent"))) }
    }

    /// Of a tensor of `N` dimensions.
    pub fn shape<const N: usize>(&self, key: &str) -> Result<[usize; N]> {
        let shape = self.view(key)?.shape().try_into();
        shape.map_err(|_| self.damaged(format_args!("{key} has the wrong rank")))
    }

    fn view(&self, key: &str) -> Result<TensorView<'a>> {
        self.tensors.tensor(key).map_err(|_| self.damaged(format_args!("{key} is missing")))
    }

    /// A tensor of `N` dimensions with finite values, and its shape.
    pub fn tensor<T: Element, const N: usize>(&self, key: &str) -> Result<(Vec<T>, [usize; N])> {
        let (view, shape) = (self.view(key)?, self.shape(key)?);
        if view.dtype() != T::DTYPE {
            return Err(self.damaged(format_args!("{key} has the wrong type")));
        }
        let values = T::read(view.data());
        if !values.iter().all(|value| value.is_finite()) {
            return Err(self.damaged(format_args!("{key} is not finite")));
        }
        Ok((values, shape))
    }

    pub fn array<const LENGTH: usize>(&self, key: &str) -> Result<[f32; LENGTH]> {
        Ok(self.shaped(key, [LENGTH])?.as_chunks().0[0])
    }

    pub fn shaped<T: Element, const N: usize>(&self, key: &str, wanted: [usize; N]) -> Result<Vec<T>> {
        match self.tensor(key)? {
            (values, shape) if shape == wanted => Ok(values),
            (_, shape) => Err(self.damaged(format_args!("{key} has shape {shape:?}, not {wanted:?}"))),
        }
    }
}
