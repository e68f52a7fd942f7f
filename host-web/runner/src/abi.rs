//! The WIT's types as the canonical ABI lays them out in memory. `load` trusts what it reads.

use swapwarden_core::base::api;

/// A call's arguments, laid out but for their pointers.
#[derive(Default)]
pub struct Image {
    pub bytes: Vec<u8>,
    /// The policy frees each list by itself, so each needs its own allocation. For each, after its parent:
    /// where it starts in `bytes`, its length, its alignment, and where the pointer to it belongs.
    pub blocks: Vec<usize>,
}

impl Image {
    /// Returns where the block starts.
    pub fn reserve(&mut self, length: usize, align: usize, pointer: usize) -> usize {
        let start = self.bytes.len();
        self.bytes.resize(start + length, 0);
        self.blocks.extend([start, length, align, pointer]);
        start
    }

    fn list(&mut self, at: usize, count: usize, size: usize, align: usize) -> usize {
        // The pointer of an empty list only has to be aligned.
        (align, count).store(self, at);
        if count == 0 { 0 } else { self.reserve(count * size, align, at) }
    }

    pub fn store_list<T: Abi>(&mut self, items: &[T], at: usize) {
        let start = self.list(at, items.len(), T::SIZE, T::ALIGN);
        items.iter().enumerate().for_each(|(index, item)| item.store(self, start + index * T::SIZE));
    }
}

pub trait Abi {
    const SIZE: usize;
    const ALIGN: usize;
    fn store(&self, image: &mut Image, at: usize);
    fn load(memory: &[u8], at: usize) -> Self;
}

include!(concat!(env!("OUT_DIR"), "/abi.rs"));

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Abi for $number {
            const SIZE: usize = size_of::<$number>();
            const ALIGN: usize = Self::SIZE;
            fn store(&self, image: &mut Image, at: usize) {
                image.bytes[at..][..Self::SIZE].copy_from_slice(&self.to_le_bytes());
            }
            fn load(memory: &[u8], at: usize) -> Self {
                Self::from_le_bytes(memory[at..].first_chunk().copied().unwrap_or_default())
            }
        }
    )*};
}

// This crate runs on wasm32 too, so its `usize` is a policy's.
numbers!(usize, u32, i32, u64, i64, f64);

impl Abi for bool {
    const SIZE: usize = 1;
    const ALIGN: usize = 1;
    fn store(&self, image: &mut Image, at: usize) {
        image.bytes[at] = (*self).into();
    }
    fn load(memory: &[u8], at: usize) -> Self {
        memory[at] != 0
    }
}

impl Abi for String {
    const SIZE: usize = 8;
    const ALIGN: usize = 4;
    fn store(&self, image: &mut Image, at: usize) {
        let start = image.list(at, self.len(), 1, 1);
        image.bytes[start..][..self.len()].copy_from_slice(self.as_bytes());
    }
    fn load(memory: &[u8], at: usize) -> Self {
        let (start, length): (usize, usize) = Abi::load(memory, at);
        str::from_utf8(&memory[start..][..length]).unwrap_or_default().into()
    }
}

impl<T: Abi> Abi for Vec<T> {
    const SIZE: usize = 8;
    const ALIGN: usize = 4;
    fn store(&self, image: &mut Image, at: usize) {
        image.store_list(self, at);
    }
    fn load(memory: &[u8], at: usize) -> Self {
        let (start, count): (usize, usize) = Abi::load(memory, at);
        (0..count).map(|index| T::load(memory, start + index * T::SIZE)).collect()
    }
}

impl<T: Abi> Abi for Option<T> {
    const SIZE: usize = T::ALIGN + T::SIZE;
    const ALIGN: usize = T::ALIGN;
    fn store(&self, image: &mut Image, at: usize) {
        self.is_some().store(image, at);
        if let Some(value) = self {
            value.store(image, at + T::ALIGN);
        }
    }
    fn load(memory: &[u8], at: usize) -> Self {
        bool::load(memory, at).then(|| T::load(memory, at + T::ALIGN))
    }
}

impl<A: Abi, B: Abi> Abi for (A, B) {
    const SIZE: usize = (A::SIZE.next_multiple_of(B::ALIGN) + B::SIZE).next_multiple_of(Self::ALIGN);
    const ALIGN: usize = if A::ALIGN > B::ALIGN { A::ALIGN } else { B::ALIGN };
    fn store(&self, image: &mut Image, at: usize) {
        self.0.store(image, at);
        self.1.store(image, at + A::SIZE.next_multiple_of(B::ALIGN));
    }
    fn load(memory: &[u8], at: usize) -> Self {
        (A::load(memory, at), B::load(memory, at + A::SIZE.next_multiple_of(B::ALIGN)))
    }
}
