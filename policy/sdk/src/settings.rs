//! Typed settings. The host parses and range-checks what operators type; a policy gets a struct.

use crate::api::{Amount, Range, Setting, SettingError, SettingSpec, Value};

/// A struct of settings. Make one with [`settings!`](crate::settings!).
pub trait Settings: Sized {
    /// What `describe` lists.
    fn specs() -> Vec<SettingSpec>;
    /// Fills the struct. A setting that is not given keeps its default.
    fn read(given: &[Setting]) -> Result<Self, SettingError>;
}

impl Settings for () {
    fn specs() -> Vec<SettingSpec> {
        Vec::new()
    }

    fn read(_: &[Setting]) -> Result<(), SettingError> {
        Ok(())
    }
}

/// A type that a setting can have.
pub trait SettingType: Sized {
    /// The allowed texts, for a choice.
    const CHOICES: &[&str] = &[];
    /// As the host sees it.
    fn to_value(&self) -> Value;
    /// From the host's value, or why that will not do.
    fn from_value(value: &Value) -> Result<Self, String>;
}

/// A number of bytes that operators type with a unit, such as `512Mi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

/// Texts by key.
pub type TextMap = Vec<(String, String)>;
/// Numbers by key.
pub type NumberMap = Vec<(String, f64)>;

macro_rules! plain_setting_types {
    ($($type:ty => $case:ident),*) => {$(
        impl SettingType for $type {
            fn to_value(&self) -> Value {
                Value::$case(self.to_owned())
            }

            fn from_value(value: &Value) -> Result<Self, String> {
                match value {
                    Value::$case(inner) => Ok(inner.to_owned()),
                    _ => Err(WRONG_KIND.into()),
                }
            }
        }
    )*};
}

const WRONG_KIND: &str = "the value is of another kind";

plain_setting_types!(
    bool => Flag, f64 => Number, Amount => Amount, String => Text,
    Vec<String> => TextList, TextMap => TextMap, NumberMap => NumberMap
);

impl SettingType for Size {
    fn to_value(&self) -> Value {
        Value::Size(self.0)
    }

    fn from_value(value: &Value) -> Result<Size, String> {
        match value {
            Value::Size(bytes) => Ok(Size(*bytes)),
            _ => Err(WRONG_KIND.into()),
        }
    }
}

#[doc(hidden)]
pub fn spec<T: SettingType>(
    field: &str,
    doc: &str,
    default: &T,
    range: &[std::ops::RangeInclusive<f64>],
) -> SettingSpec {
    SettingSpec {
        name: field.replace('_', "-"),
        doc: doc.trim().into(),
        default: default.to_value(),
        range: range.first().map(|range| Range { min: *range.start(), max: *range.end() }),
        choices: T::CHOICES.iter().map(|&choice| choice.into()).collect(),
    }
}

#[doc(hidden)]
pub fn read<T: SettingType>(given: &[Setting], field: &str, default: T) -> Result<T, SettingError> {
    let name = field.replace('_', "-");
    match given.iter().find(|setting| setting.name == name) {
        Some(setting) => T::from_value(&setting.value).map_err(|message| SettingError { name, message }),
        None => Ok(default),
    }
}

/// Declares a struct of settings, with `Default`. A field `ram_weight` is the setting `ram-weight`,
/// and its doc comment is what operators read. `include` takes in another such struct's settings.
///
/// ```
/// # use swapwarden_sdk::prelude::*;
/// settings! {
///     /// What operators can tune.
///     pub struct Tuning {
///         include swap: SwapSettings;
///         /// Points for each GiB of RAM.
///         ram_weight: f64 = 1.0, range 0.0..=100.0;
///         /// Smaller pods are left alone.
///         smallest: Size = Size(64 * MIB);
///     }
/// }
/// assert_eq!(Tuning::default().ram_weight, 1.0);
/// ```
#[macro_export]
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $(include $part:ident: $part_type:ty;)*
            $($(#[doc = $doc:literal])+ $field:ident: $type:ty = $default:expr $(, range $range:expr)?;)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq)]
        $visibility struct $name {
            $(#[doc = "Included settings."] pub $part: $part_type,)*
            $($(#[doc = $doc])+ pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($part: Default::default(),)* $($field: $default,)* }
            }
        }

        impl $crate::settings::Settings for $name {
            fn specs() -> Vec<$crate::api::SettingSpec> {
                let own = vec![
                    $($crate::settings::spec::<$type>(stringify!($field), concat!($($doc),+), &$default, &[$($range)?]),)*
                ];
                [own $(, <$part_type as $crate::settings::Settings>::specs())*].concat()
            }

            fn read(given: &[$crate::api::Setting]) -> Result<Self, $crate::api::SettingError> {
                Ok(Self {
                    $($part: $crate::settings::Settings::read(given)?,)*
                    $($field: $crate::settings::read(given, stringify!($field), $default)?,)*
                })
            }
        }
    };
}

/// Declares an enum for a setting that is one of a few words.
///
/// ```
/// # use swapwarden_sdk::prelude::*;
/// choice! {
///     /// Who goes first.
///     pub enum Age {
///         /// The newest pod.
///         Young = "young",
///         /// The oldest pod.
///         Old = "old",
///     }
/// }
/// ```
#[macro_export]
macro_rules! choice {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident { $($(#[$case_attribute:meta])* $case:ident = $text:literal,)+ }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name { $($(#[$case_attribute])* $case,)+ }

        impl $crate::settings::SettingType for $name {
            const CHOICES: &[&str] = &[$($text),+];

            fn to_value(&self) -> $crate::api::Value {
                $crate::api::Value::Text(match self { $(Self::$case => $text,)+ }.into())
            }

            fn from_value(value: &$crate::api::Value) -> Result<Self, String> {
                match value {
                    $($crate::api::Value::Text(text) if text == $text => Ok(Self::$case),)+
                    _ => Err(format!("expected one of {}", Self::CHOICES.join(", "))),
                }
            }
        }
    };
}
