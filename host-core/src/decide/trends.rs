//! Three readings that sum up a party's earlier sizes, for a policy that has no use for the sizes themselves.

const LONGEST_SECONDS: f64 = 7200.0;
const RECENT_SECONDS: f64 = 300.0;
/// A climb counts only above what the pod has held in at least this time, so that a daily routine is none.
const EARLIER_PEAK_SECONDS: f64 = 600.0;
/// Less is not reported, which keeps a calm node's snapshot small.
const SMALLEST_BYTES: f64 = (4 << 20) as f64;
/// A climb has ended once the pod has stood still for this long, and for long enough to have gained that much.
const PAUSE: (f64, f64) = (10.0, (64 << 20) as f64);

/// A size, and how long ago it was.
#[derive(Clone, Copy)]
pub struct Point {
    pub age: f64,
    pub bytes: f64,
}

/// `points` start with the present, and go back in time.
pub fn readings(points: &[Point]) -> impl Iterator<Item = (&'static str, f64)> {
    let points = &points[..points.len().min(1 + within(points, LONGEST_SECONDS).len())];
    let gain_over = |earlier: &[Point]| points[0].bytes - span(earlier).0;
    let recent = gain_over(&points[..points.len().min(1 + within(points, RECENT_SECONDS).len())]);
    let starts = if gain_over(points) < SMALLEST_BYTES { 0..0 } else { 1..points.len() };
    let climbs = starts.map(|start| (climb_since(points, start), points[start].age));
    let climb = climbs.filter(|&(bytes, _)| bytes >= SMALLEST_BYTES).max_by(|a, b| a.0.total_cmp(&b.0));
    let climb = climb.map(|(bytes, seconds)| [("climb-bytes", bytes.round()), ("climb-seconds", seconds)]);
    climb.into_iter().flatten().chain((recent >= SMALLEST_BYTES).then_some(("recent-growth-bytes", recent)))
}

fn within(points: &[Point], seconds: f64) -> &[Point] {
    &points[..points.partition_point(|point| point.age <= seconds)]
}

/// The least and the most.
fn span(points: &[Point]) -> (f64, f64) {
    points
        .iter()
        .fold((f64::MAX, 0.0), |(least, most), point| (least.min(point.bytes), most.max(point.bytes)))
}

/// What it has gained at an even pace since `points[start]`: three times its least gain in a third of that
/// time. A leak sets new highs in each third. One step up does not, and nor does noise.
fn climb_since(points: &[Point], start: usize) -> f64 {
    let seconds = points[start].age;
    let (_, floor) = span(within(&points[start..], (4.0 * seconds).max(EARLIER_PEAK_SECONDS)));
    let high_at = |age: f64| {
        let next = within(points, age).len() - 1;
        let (earlier, later) = (points[next + 1], points[next]);
        let before = span(&points[next + 1..=start]).1.max(floor);
        before + (later.bytes - before).max(0.0) * (earlier.age - age) / (earlier.age - later.age)
    };
    let [first, second, third] = [2.0, 1.0, 0.0].map(|thirds| high_at(seconds * thirds / 3.0));
    let bytes = (3.0 * (first - floor).min(second - first).min(third - second)).min(points[0].bytes - floor);
    if bytes < SMALLEST_BYTES || has_paused(&points[..start], bytes / seconds, seconds / 10.0) {
        0.0
    } else {
        bytes
    }
}

fn has_paused(points: &[Point], rate: f64, least_seconds: f64) -> bool {
    (1..points.len()).any(|end| {
        let (seconds, (least, most)) = (points[end].age, span(&points[..=end]));
        seconds >= least_seconds.max(PAUSE.0)
            && rate * seconds >= PAUSE.1
            && most - least < rate * seconds / 4.0
    })
}
