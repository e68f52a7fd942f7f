//! Kubernetes quantities, thresholds and Go durations, parsed exactly.

use crate::base::api::Amount;
use crate::base::text::excerpt;

const LONGEST: usize = 128;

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
    parse(text, scale).ok_or_else(|| invalid(text, "a valid quantity (write it like 512Mi, 1.5Gi or 2G)"))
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

fn is_numeric(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

fn parse(text: &str, scale: i64) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (number, suffix) =
        unsigned.split_at(unsigned.find(|character| !is_numeric(character)).unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if text.len() > LONGEST || fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return None;
    }
    let (kibis, exponent) = suffix_powers(suffix)?;

    // Decimal digits, least significant first: 0.05Gi must not pass through a float.
    let mut digits: Vec<u32> =
        whole.chars().chain(fraction.chars()).rev().filter_map(|digit| digit.to_digit(10)).collect();
    for _ in 0..kibis {
        let mut carry = 0;
        digits.extend([0; 4]);
        for digit in &mut digits {
            carry += *digit * 1024;
            (*digit, carry) = (carry % 10, carry / 10);
        }
    }
    let lowest_power = exponent + scale - i64::try_from(fraction.len()).ok()?;
    let (mut magnitude, mut inexact) = (0_i64, false);
    for (power, digit) in (lowest_power..).zip(digits).filter(|&(_, digit)| digit > 0) {
        match u32::try_from(power) {
            Ok(power) => {
                magnitude =
                    magnitude.saturating_add(10_i64.saturating_pow(power).saturating_mul(digit.into()))
            }
            Err(_) => inexact = true,
        }
    }
    let magnitude = magnitude.saturating_add(inexact.into());
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// The powers of 1024 and of 10 that a suffix stands for.
fn suffix_powers(suffix: &str) -> Option<(u32, i64)> {
    let binary = (1..).zip(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).find(|&(_, name)| name == suffix);
    let decimal =
        (-3..).zip(["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).find(|&(_, name)| name == suffix);
    match (binary, decimal) {
        (Some((kibis, _)), _) => Some((kibis, 0)),
        (_, Some((thousands, _))) => Some((0, thousands * 3)),
        _ => Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())),
    }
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
    fn quantities_are_exact_and_round_up() {
        let cases = [
            ("7", 7),
            ("2.", 2),
            (".25Ki", 256),
            ("+3Mi", 3 << 20),
            ("-2k", -2000),
            ("0.07Gi", 75_161_928),
            ("250m", 1),
            ("2E", 2_000_000_000_000_000_000),
            ("2E3", 2000),
            ("25e-1", 3),
            ("9007199254740993", 9_007_199_254_740_993),
            ("16Ei", i64::MAX),
            ("1e2000000000", i64::MAX),
            ("0e2000000000", 0),
        ];
        for (text, expected) in cases {
            assert_eq!(scaled(text, 0), Ok(expected), "{text}");
        }
        assert_eq!(scaled("0.25", 3), scaled("250m", 3));
    }

    #[test]
    fn near_misses_are_no_quantities() {
        for text in
            ["", ".", "Mi", "2K", "2mi", "2GB", "2 Gi", " 2", "2.0.0", "2e", "2e1.5", "--2", "2,5Gi", "２"]
        {
            assert!(scaled(text, 0).is_err(), "{text}");
        }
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
