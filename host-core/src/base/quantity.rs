//! Quantities, thresholds and Go durations as Kubernetes reads them in its own objects. A size that is written for
//! swapwarden is a [`Size`](crate::base::units::Size), which is stricter.

use swapwarden_grammar::quantity::{self, is_numeric};

use crate::base::api::Amount;
use crate::base::text::excerpt;

/// A text that is not what was expected.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("\"{text}\" is not {expected}")]
pub struct Invalid {
    text: String,
    expected: &'static str,
}

fn invalid(text: &str, expected: &'static str) -> Invalid {
    Invalid { text: excerpt(text, 40), expected }
}

/// A quantity times `10^scale`, rounded away from zero and saturating at 2^63 - 1.
pub fn scaled(text: &str, scale: i64) -> Result<i64, Invalid> {
    quantity::scaled(text, scale)
        .ok_or_else(|| invalid(text, "a valid quantity (write it like 512Mi, 1.5Gi or 2G)"))
}

/// A quantity that cannot be negative, in bytes.
pub fn bytes(text: &str) -> Result<u64, Invalid> {
    u64::try_from(scaled(text, 0)?).map_err(|_| invalid(text, "a valid quantity here: it is negative"))
}

/// A quantity, or a percentage from 0% to 100%.
pub fn amount(text: &str) -> Result<Amount, Invalid> {
    let Some(number) = text.strip_suffix('%') else {
        return bytes(text).map(Amount::Bytes);
    };
    let percent = number.parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.map(Amount::Percent).ok_or_else(|| invalid(text, "a percentage from 0% to 100%"))
}

/// A Go duration that is not negative, such as `1m30s`, in seconds.
pub fn seconds(text: &str) -> Result<f64, Invalid> {
    parse_duration(text).ok_or_else(|| invalid(text, "a duration such as 30s or 1m30s"))
}

fn parse_duration(text: &str) -> Option<f64> {
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(0.0);
    }
    let mut total = None;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let units =
            [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
        let (_, seconds) = units.into_iter().find(|&(name, _)| name == unit)?;
        total = Some(total.unwrap_or(0.0) + number.parse::<f64>().ok()? * seconds);
        rest = tail;
    }
    total.filter(|total: &f64| total.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubernetes_own_fields_are_read_as_it_reads_them() {
        assert_eq!(["512m", "512", "1.5Gi"].map(bytes), [1, 512, 3 << 29].map(Ok));
        assert!(bytes("-1").is_err());
    }

    #[test]
    fn percentages_stay_within_the_whole() {
        assert_eq!(amount("7.5%"), Ok(Amount::Percent(7.5)));
        for text in ["101%", "-1%", "%", "NaN%", "5 %"] {
            assert!(amount(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_are_gos() {
        assert_eq!(
            ["0", "45s", "1m30s", "1.5h", "500ms"].map(|text| seconds(text).unwrap()),
            [0.0, 45.0, 90.0, 5400.0, 0.5]
        );
        for text in ["", "45", "-1s", "2min", "s"] {
            assert!(seconds(text).is_err(), "{text}");
        }
    }
}
