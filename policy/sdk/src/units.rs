//! Byte arithmetic that cannot overflow, and sizes in words.

pub use swapwarden_grammar::size::human;

/// 2^20 bytes.
pub const MIB: u64 = 1 << 20;
/// 2^30 bytes.
pub const GIB: u64 = 1 << 30;

/// A size as a signed number, saturating.
pub fn signed(bytes: u64) -> i64 {
    i64::try_from(bytes).unwrap_or(i64::MAX)
}

/// `used - allowed`, saturating.
pub fn excess(used: u64, allowed: u64) -> i64 {
    match used.checked_sub(allowed) {
        Some(above) => signed(above),
        None => -signed(allowed - used),
    }
}

/// A sum of sizes, saturating.
pub fn total(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}

/// Drops the fraction. Negative numbers and NaN give 0, and huge ones saturate.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a float cast saturates")]
pub fn whole_bytes(bytes: f64) -> u64 {
    bytes as u64
}

/// A rate, such as `12Mi/s`.
pub fn per_second(bytes: f64) -> String {
    format!("{}/s", human(whole_bytes(bytes)))
}

/// A non-negative number to the nearest whole one. Formatting a float would add 20 KB to a policy.
pub fn rounded(number: f64) -> u64 {
    whole_bytes(number + 0.5)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_saturates() {
        assert_eq!(total([u64::MAX, 1]), u64::MAX);
        assert_eq!(excess(u64::MAX, 0), i64::MAX);
        assert_eq!(excess(0, u64::MAX), -i64::MAX);
        assert_eq!(excess(3, 5), -2);
    }
}
