//! A cgroup's limit as a number.

use super::api::Limit;

impl Limit {
    /// `None` for no limit.
    pub fn bytes(self) -> Option<u64> {
        if let Limit::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    /// For comparing: no limit is the largest number.
    pub fn most(self) -> u64 {
        self.bytes().unwrap_or(u64::MAX)
    }

    /// The reverse of [`most`](Self::most).
    pub fn up_to(bytes: u64) -> Limit {
        if bytes == u64::MAX { Limit::Unlimited } else { Limit::Bytes(bytes) }
    }

    /// As the kernel rounds it.
    pub fn in_pages(self, page_size: u64) -> Limit {
        self.bytes().map_or(self, |bytes| Limit::Bytes(bytes - bytes % page_size.max(1)))
    }
}
