//! The numbers that are carried from round to round for one pod or daemon, each under "FIELD NAME".

use swapwarden_sdk::prelude::*;

pub struct Fields<const N: usize>(pub [&'static str; N]);

impl<const N: usize> Fields<N> {
    pub fn keys(&self, name: &str) -> [String; N] {
        self.0.map(|field| format!("{field} {name}"))
    }

    pub fn write(&self, name: &str, numbers: [f64; N]) -> impl Iterator<Item = (String, f64)> + use<N> {
        self.keys(name).into_iter().zip(numbers)
    }

    /// What `write` has left for the pods that are still there.
    pub fn read<'a>(&self, snapshot: &'a Snapshot, carry: &Extras) -> Vec<(&'a Pod, [f64; N])> {
        let known = carry.windows(N).filter_map(|entries| {
            let (namespace, name) =
                entries[0].0.strip_prefix(self.0[0])?.strip_prefix(' ')?.split_once('/')?;
            let pod = snapshot.pods.iter().find(|pod| pod.name == name && pod.namespace == namespace)?;
            Some((pod, std::array::from_fn(|index| entries[index].1)))
        });
        known.collect()
    }
}

pub fn name(pod: &Pod) -> String {
    format!("{}/{}", pod.namespace, pod.name)
}
