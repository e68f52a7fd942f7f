//! Where a slider can rest. Stops are round numbers that widen as they grow, so that one slider serves both
//! 64Mi and 40Gi, and an arrow key always moves it.

const MIB: f64 = 1_048_576.0;

/// Sizes from `least` to at least `most`: eight for each doubling, over ten doublings.
pub fn sizes(least: f64, most: f64) -> Vec<f64> {
    let top = most.max(1024.0 * MIB).log2().ceil().exp2();
    let octaves = (1..=10).rev().map(|down| top / f64::from(1 << down));
    let stops = octaves.flat_map(|octave| (8..16).map(move |eighths| octave * f64::from(eighths) / 8.0));
    let whole = stops.filter(|stop| stop % MIB == 0.0);
    [0.0].into_iter().chain(whole).chain([top]).filter(|&stop| stop >= least).collect()
}

/// Numbers from `least` to `most`, over the four powers of ten below the larger.
pub fn numbers(least: f64, most: f64) -> Vec<f64> {
    let top = least.abs().max(most.abs()).max(1e-9).log10().ceil();
    let decades = [4.0, 3.0, 2.0, 1.0].map(|down| 10_f64.powf(top - down));
    let steps = [1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0];
    let round = |stop: f64| format!("{stop:.2e}").parse().unwrap_or(stop);
    let magnitudes = decades.into_iter().flat_map(|decade| steps.map(|step| round(decade * step)));
    // A narrow range far from zero has none of those.
    let even = (1..10)
        .map(|tenth| round(least + (most - least) * f64::from(tenth) / 10.0))
        .filter(|_| least * 4.0 > most);
    let all = magnitudes.flat_map(|stop| [stop, -stop]).chain(even).chain([0.0, least, most]);
    let mut stops: Vec<f64> = all.filter(|stop| (least..=most).contains(stop)).collect();
    stops.sort_by(f64::total_cmp);
    stops.dedup();
    stops
}

pub fn percentages() -> Vec<f64> {
    (0..=100).map(f64::from).collect()
}

/// The index of the stop that is closest to a value.
pub fn nearest(stops: &[f64], value: f64) -> usize {
    let distances = stops.iter().map(|stop| (stop - value).abs()).enumerate();
    distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}
