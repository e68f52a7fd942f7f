//! Figures as people write them in a test or a form. Each reads back exactly as it was written out.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::base::api::{Amount, Limit};
use crate::base::quantity;
use crate::base::text::{excerpt, human};

/// Bytes, such as `512Mi`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size(pub u64);

/// Bytes that can be negative.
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

/// A size, `max`, or `leave` for no change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LimitChange(pub Option<Limit>);

fn read_bytes(text: &str) -> Result<i64, String> {
    let bytes = quantity::scaled(text, 0).map_err(|error| error.to_string())?;
    // Valid in Kubernetes, and never what was meant.
    match text.strip_suffix('m') {
        Some(number) => Err(format!("\"{text}\" is in thousandths of a byte; write {number}Mi")),
        None => Ok(bytes),
    }
}

fn read_rate(text: &str) -> Result<i64, String> {
    let size = text.strip_suffix("/s");
    read_bytes(size.ok_or_else(|| format!("\"{}\" is not a rate such as 20Mi/s", excerpt(text, 40)))?)
}

fn not_negative(bytes: i64) -> Result<u64, String> {
    u64::try_from(bytes).map_err(|_| "it cannot be negative".into())
}

fn exact(bytes: impl Into<i128>) -> String {
    let bytes = bytes.into();
    let short = human(bytes);
    if quantity::scaled(&short, 0).map(i128::from) == Ok(bytes) {
        return short;
    }
    let unit = [("Mi", 1 << 20), ("Ki", 1 << 10)].into_iter().find(|(_, size)| bytes % size == 0);
    unit.map_or(bytes.to_string(), |(name, size)| format!("{}{name}", bytes / size))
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

spelled! {
    Size: |text| read_bytes(text).and_then(not_negative), |bytes| exact(bytes);
    SignedSize: |text| read_bytes(text), |bytes| exact(bytes);
    Rate: |text| read_rate(text).and_then(not_negative), |bytes| format!("{}/s", exact(bytes));
    Growth: |text| read_rate(text), |bytes| format!("{}/s", exact(bytes));
    Seconds: |text| quantity::seconds(text).map_err(|error| error.to_string()), |time| format!("{time}s");
    Percent: |text| match quantity::amount(text) {
        Ok(Amount::Percent(percent)) => Ok(percent),
        _ => Err(format!("\"{}\" is not a percentage from 0% to 100%", excerpt(text, 40))),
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
        _ => text.parse().map(|SwapLimit(limit)| Some(limit)),
    }, |limit| limit.map_or("leave".into(), |limit| SwapLimit(limit).to_string());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_written_short_and_exact() {
        let sizes = [0, 1000, 3 << 29, 1537 << 20, (1 << 30) + 1024, (1 << 30) + 1];
        let texts = sizes.map(|bytes| Size(bytes).to_string());
        assert_eq!(texts, ["0", "1000", "1.5Gi", "1537Mi", "1048577Ki", "1073741825"]);
        assert_eq!(texts.map(|text| text.parse::<Size>().unwrap().0), sizes);
    }

    #[test]
    fn a_figure_needs_its_unit() {
        assert_eq!("-20Mi/s".parse(), Ok(Growth(-20 << 20)));
        assert!("-20Mi/s".parse::<Rate>().is_err());
        assert!("20Mi".parse::<Rate>().is_err());
        assert!("40".parse::<Percent>().is_err());
        assert!("40".parse::<Seconds>().is_err());
        assert!("512m".parse::<Size>().is_err());
    }
}
