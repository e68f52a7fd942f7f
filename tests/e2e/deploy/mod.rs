//! The chart, the manifests and the manual, against real tools.
