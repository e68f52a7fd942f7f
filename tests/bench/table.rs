//! Prints figures beside their targets.

pub fn begin() {
    println!("| Figure | Measured | At most | |\n| --- | --- | --- | --- |");
}

pub fn report(what: &str, figure: f64, target: f64, unit: &str) {
    let verdict = if figure <= target { "met" } else { "MISSED" };
    println!("| {what} | {figure:.2}{unit} | {target}{unit} | {verdict} |");
}

pub fn tenfold(what: &str, small: f64, large: f64, unit: &str) {
    let what = format!("{what} ({large:.1} and {small:.1} {unit})");
    report(&what, large / small, 12.0, " times");
}
