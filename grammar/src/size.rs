//! Sizes as people write them: Kubernetes' quantities, less those that are valid there and never what was meant.

use crate::{excerpt, quantity};

/// A smaller number with no unit is taken for one whose unit was forgotten. 0 needs none.
pub const LEAST_WITHOUT_UNIT: u64 = 1_000_000;

/// A regular expression for a size, with no anchors.
pub const PATTERN: &str =
    r"0|[0-9]*\.?[0-9]+([KMGTPE]i|[kMGTPE])|[1-9][0-9]{6,}|[1-9][0-9]*(\.[0-9]+)?e\+?0?([6-9]|1[0-9])";
/// The same for a percentage.
pub const PERCENT_PATTERN: &str = r"[0-9]*\.?[0-9]+%";
/// The same for a percentage of at most 100.
pub const SHARE_PATTERN: &str = r"([0-9]{1,2}|[0-9]{0,2}\.[0-9]+|100(\.0+)?)%";

/// The bytes of a size such as `512Mi`.
pub fn bytes(text: &str) -> Result<u64, String> {
    u64::try_from(signed(text)?).map_err(|_| format!("\"{}\" is negative", excerpt(text, 40)))
}

/// The bytes of a size that can be negative.
pub fn signed(text: &str) -> Result<i64, String> {
    let text = text.trim();
    let refuse = |why: &str| Err(format!("\"{}\" {why}", excerpt(text, 40)));
    let Some(bytes) = quantity::scaled(text, 0) else {
        return refuse("is not a size such as 512Mi, 1.5Gi or 2G");
    };
    let has_unit = text.ends_with(|last: char| last.is_ascii_alphabetic());
    if let Some(number) = text.strip_suffix(['m', 'u', 'n']) {
        refuse(&format!("counts fractions of a byte: write {number}Mi"))
    } else if !has_unit && (1..LEAST_WITHOUT_UNIT).contains(&bytes.unsigned_abs()) {
        refuse(&format!("would be bytes: add a unit, such as {text}Mi"))
    } else {
        Ok(bytes)
    }
}

/// The number of a percentage such as `7.5%`, to nine decimals. It can be above 100.
pub fn percent(text: &str) -> Option<f64> {
    let number = text.trim().strip_suffix('%').filter(|number| number.chars().all(quantity::is_numeric))?;
    Some(quantity::scaled(number, 9)? as f64 / 1e9)
}

/// A size in Ki, Mi or Gi, rounded, such as `1.5Gi`.
pub fn human(bytes: impl Into<i128>) -> String {
    let bytes: i128 = bytes.into();
    let (sign, size) = (if bytes < 0 { "-" } else { "" }, bytes.unsigned_abs());
    let units = [("Ei", 60), ("Pi", 50), ("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)];
    let Some((unit, shift)) = units.into_iter().find(|(_, shift)| size >> shift > 0) else {
        return format!("{sign}{size}");
    };
    let rounded = |scale: u128| (size.saturating_mul(scale).saturating_add(1 << (shift - 1))) >> shift;
    match (rounded(10) / 10, rounded(10) % 10) {
        (whole, tenth) if shift >= 30 && tenth > 0 => format!("{sign}{whole}.{tenth}{unit}"),
        _ => format!("{sign}{}{unit}", rounded(1)),
    }
}

/// A short spelling that reads back as exactly these bytes.
pub fn exact(bytes: impl Into<i128>) -> String {
    let bytes: i128 = bytes.into();
    let (sign, size) = (if bytes < 0 { "-" } else { "" }, bytes.unsigned_abs());
    let spellings = [
        human(bytes),
        format!("{}Mi", bytes >> 20),
        format!("{}Ki", bytes >> 10),
        format!("{}k", bytes / 1000),
        format!("{sign}{}.{:03}k", size / 1000, size % 1000),
    ];
    let candidates = if size < LEAST_WITHOUT_UNIT.into() { &spellings[..] } else { &spellings[..3] };
    let found = candidates.iter().find(|text| signed(text).map(i128::from) == Ok(bytes));
    found.map_or_else(|| bytes.to_string(), String::clone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_a_quantity_that_someone_could_mean() {
        let sizes = ["0", " 4Ki ", "1.5Gi", "2G", "1000000", "1.7179869184e+10"];
        assert_eq!(sizes.map(bytes), [0, 4096, 3 << 29, 2_000_000_000, 1_000_000, 16 << 30].map(Ok));
        for (text, cause) in [
            ("512m", "fractions of a byte: write 512Mi"),
            ("2000000000m", "fractions of a byte"),
            ("5u", "fractions of a byte"),
            ("512", "add a unit, such as 512Mi"),
            ("0.5", "add a unit"),
            ("5e2", "add a unit"),
            ("-1Gi", "negative"),
            ("4GB", "is not a size"),
            ("", "is not a size"),
        ] {
            assert!(bytes(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn a_percentage_is_a_plain_number() {
        assert_eq!(["0%", "0.3%", "150%"].map(percent), [0.0, 0.3, 150.0].map(Some));
        assert_eq!(["%", "5", "-1%", "5 %", "1k%", "NaN%", "1.2.3%"].map(percent), [None; 7]);
    }

    #[test]
    fn sizes_read_as_operators_write_them() {
        assert_eq!(
            [0, 1023, 1536, -40 << 20, 3 << 29, 2_i64 << 30].map(human),
            ["0", "1023", "2Ki", "-40Mi", "1.5Gi", "2Gi"]
        );
    }

    #[test]
    fn sizes_are_written_short_and_exact() {
        let sizes = [0, -5, 1000, 3 << 29, 1537 << 20, (1 << 30) + 1024, (1_i64 << 30) + 1];
        let texts = sizes.map(exact);
        assert_eq!(texts, ["0", "-0.005k", "1k", "1.5Gi", "1537Mi", "1048577Ki", "1073741825"]);
        assert_eq!(texts.map(|text| signed(&text)), sizes.map(Ok));
    }
}
