//! Kubernetes' quantities, parsed exactly.

const LONGEST: usize = 128;

/// Whether a character can be part of a number, without its sign and suffix.
pub fn is_numeric(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

/// A quantity times `10^scale`, rounded away from zero and saturating at 2^63 - 1.
pub fn scaled(text: &str, scale: i64) -> Option<i64> {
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
            assert_eq!(scaled(text, 0), Some(expected), "{text}");
        }
        assert_eq!(scaled("0.25", 3), scaled("250m", 3));
    }

    #[test]
    fn near_misses_are_no_quantities() {
        for text in
            ["", ".", "Mi", "2K", "2mi", "2GB", "2 Gi", " 2", "2.0.0", "2e", "2e1.5", "--2", "2,5Gi", "２"]
        {
            assert!(scaled(text, 0).is_none(), "{text}");
        }
    }
}
