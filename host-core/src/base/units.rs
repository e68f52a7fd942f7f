//! Figures as people write them in a config, a flag, a test or a form. Each reads back exactly as it was written out.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use swapwarden_grammar::size::{self, exact};

use crate::base::api::{Amount, Limit};
use crate::base::quantity;
use crate::base::text::excerpt;

/// Bytes, such as `512Mi`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size(pub u64);

/// Bytes that a test expects, which can be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SignedSize(pub i64);

/// Bytes each second, such as `20Mi/s`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rate(pub u64);

/// Bytes gained each second, or lost if negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Growth(pub i64);

/// From `0%` to `100%`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Percent(pub f64);

/// A duration, such as `1m30s`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Seconds(pub f64);

/// A size, or `max`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SwapLimit(pub Limit);

/// The limit that a test expects: a size, `max`, or `leave` for no change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LimitChange(pub Option<Limit>);

/// The nearest whole number that can be a size.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a float cast saturates")]
pub fn whole(number: f64) -> u64 {
    (number.round() as u64).min(i64::MAX.unsigned_abs())
}

/// A size, or a percentage from 0% to 100%.
pub fn amount(text: &str) -> Result<Amount, String> {
    if !text.contains('%') {
        return size::bytes(text).map(Amount::Bytes);
    }
    let percent = size::percent(text).filter(|&percent| percent <= 100.0);
    percent.map(Amount::Percent).ok_or_else(|| no_percentage(text))
}

fn no_percentage(text: &str) -> String {
    format!("\"{}\" is not a percentage from 0% to 100%", excerpt(text, 40))
}

fn each_second(text: &str) -> Result<&str, String> {
    text.strip_suffix("/s").ok_or_else(|| format!("\"{}\" is not a rate such as 20Mi/s", excerpt(text, 40)))
}

/// The schema of a size, or of a text that matches one of the other patterns.
pub(crate) fn size_schema(others: &[&str]) -> Schema {
    json_schema!({
        "type": ["string", "number"],
        "pattern": format!("^({})$", [&[size::PATTERN], others].concat().join("|")),
        "if": {"const": 0},
        "else": {"minimum": size::LEAST_WITHOUT_UNIT},
    })
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        size_schema(&[])
    }
}

macro_rules! spelled {
    ($($type:ident: |$text:ident| $read:expr, |$value:ident| $write:expr;)*) => {$(
        impl FromStr for $type {
            type Err = String;

            fn from_str($text: &str) -> Result<$type, String> {
                $read.map($type)
            }
        }

        impl Display for $type {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                let $value = self.0;
                formatter.write_str(&$write)
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<$type, D::Error> {
                match Value::deserialize(deserializer)? {
                    Value::String(text) => text.parse().map_err(D::Error::custom),
                    Value::Number(number) => number.to_string().parse().map_err(D::Error::custom),
                    _ => Err(D::Error::custom("expected a single figure")),
                }
            }
        }
    )*};
}

// What a test expects can be any count of bytes: if its unit was forgotten, the test fails and says so.
spelled! {
    Size: |text| size::bytes(text), |bytes| exact(bytes);
    SignedSize: |text| text.parse().or_else(|_| size::signed(text)), |bytes| exact(bytes);
    Rate: |text| size::bytes(each_second(text)?), |bytes| format!("{}/s", exact(bytes));
    Growth: |text| size::signed(each_second(text)?), |bytes| format!("{}/s", exact(bytes));
    Seconds: |text| quantity::seconds(text).map_err(|error| error.to_string()), |time| format!("{time}s");
    Percent: |text| match quantity::amount(text) {
        Ok(Amount::Percent(percent)) => Ok(percent),
        _ => Err(no_percentage(text)),
    }, |percent| format!("{percent}%");
    SwapLimit: |text| match text {
        "max" => Ok(Limit::Unlimited),
        _ => text.parse().map(|Size(bytes)| Limit::Bytes(bytes)),
    }, |limit| match limit {
        Limit::Unlimited => "max".into(),
        Limit::Bytes(bytes) => exact(bytes),
    };
    LimitChange: |text| match text {
        "leave" => Ok(None),
        _ => text.parse().map(Limit::Bytes).or_else(|_| text.parse().map(|SwapLimit(limit)| limit)).map(Some),
    }, |limit| limit.map_or("leave".into(), |limit| SwapLimit(limit).to_string());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_needs_its_unit() {
        assert_eq!("-20Mi/s".parse(), Ok(Growth(-20 << 20)));
        assert!("-20Mi/s".parse::<Rate>().is_err());
        assert!("20Mi".parse::<Rate>().is_err());
        assert!("40".parse::<Percent>().is_err());
        assert!("40".parse::<Seconds>().is_err());
        assert!("512m".parse::<Size>().is_err());
        assert!("20/s".parse::<Growth>().is_err());
        assert_eq!(("-5".parse(), "5".parse()), (Ok(SignedSize(-5)), Ok(LimitChange(Some(Limit::Bytes(5))))));
    }
}
