//! The last minutes of a recording, compressed, in segments that are dropped whole.

use std::collections::VecDeque;

use super::Line;

const KEPT_SECONDS: f64 = 300.0;
const SEGMENT_SECONDS: f64 = 60.0;
/// So that dropping a segment loses little of a ring that is full.
const FEWEST_SEGMENTS: usize = 6;

struct Segment {
    began: f64,
    bytes: usize,
    lines: Vec<Line>,
}

pub struct Ring {
    segments: VecDeque<Segment>,
    most_bytes: usize,
}

impl Ring {
    pub fn new(most_bytes: usize) -> Ring {
        Ring { segments: VecDeque::new(), most_bytes }
    }

    /// Whether the next round should begin a segment.
    pub fn wants_segment(&self, now: f64) -> bool {
        let is_full = |last: &Segment| {
            now - last.began >= SEGMENT_SECONDS || last.bytes >= self.most_bytes / FEWEST_SEGMENTS
        };
        self.segments.back().is_none_or(is_full)
    }

    pub fn add(&mut self, now: f64, begins_segment: bool, lines: &[Line]) {
        if begins_segment {
            self.segments.push_back(Segment { began: now, bytes: 0, lines: Vec::new() });
        }
        if let Some(last) = self.segments.back_mut() {
            last.bytes += lines.iter().map(|line| line.len()).sum::<usize>();
            last.lines.extend_from_slice(lines);
        }
        while let Some(second) = self.segments.get(1)
            && (now - second.began >= KEPT_SECONDS || self.bytes() > self.most_bytes)
        {
            self.segments.pop_front();
        }
    }

    fn bytes(&self) -> usize {
        self.segments.iter().map(|segment| segment.bytes).sum()
    }

    pub fn lines(&self) -> Vec<Line> {
        self.segments.iter().flat_map(|segment| segment.lines.iter().cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ring after 1,000 rounds, a second apart. A segment's first line is all 1s.
    fn filled(line_bytes: usize) -> Vec<Line> {
        let mut ring = Ring::new(60_000);
        for now in (0..1000).map(f64::from) {
            let begins = ring.wants_segment(now);
            ring.add(now, begins, &[vec![begins.into(); line_bytes].into()]);
        }
        ring.lines()
    }

    #[test]
    fn it_keeps_five_minutes_or_its_bytes_and_starts_with_a_segment() {
        let (small, large) = (filled(10), filled(1000));
        assert!((300..=360).contains(&small.len()), "{}", small.len());
        assert!((50..=60).contains(&large.len()), "{}", large.len());
        assert_eq!((small[0][0], large[0][0]), (1, 1));
    }
}
