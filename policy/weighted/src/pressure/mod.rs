//! How much memory the pods can still reach, and whether they thrash.

mod averages;
pub mod headroom;
pub mod paging;
pub mod thrashing;
