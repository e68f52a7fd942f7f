//! Who took the memory since when, as far as a decision's terms tell it.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::decision::Decision;
use crate::base::api::{Figure, Term};

/// The growth that a policy blames for a shortage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// How far back it reaches.
    pub seconds: f64,
    /// The largest first.
    pub charges: Vec<Charge>,
}

/// What one pod has gained, or all that is no pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    /// `namespace/name`.
    pub pod: Option<String>,
    /// The gain.
    pub bytes: u64,
    /// The policy calls it an offender.
    pub is_offender: bool,
}

fn figure<'a>(terms: &'a [Term], name: &str) -> Option<&'a Figure> {
    terms.iter().find(|term| term.name == name).map(|term| &term.value)
}

/// The term of this name, if it is a size.
pub fn size_in(terms: &[Term], name: &str) -> Option<u64> {
    if let Figure::Bytes(bytes) = *figure(terms, name)? { bytes.try_into().ok() } else { None }
}

impl Account {
    /// `None` if the policy keeps no account, or nobody is charged.
    pub fn of(Decision { pressure, pods, .. }: &Decision) -> Option<Account> {
        let Figure::Seconds(seconds) = *figure(&pressure.terms, "charged-over")? else { return None };
        let of_pods = pods.iter().filter_map(|pod| {
            let bytes = size_in(&pod.terms, "charge")?;
            Some(Charge { pod: Some(pod.key()), bytes, is_offender: pod.offender })
        });
        let outside = size_in(&pressure.terms, "charge-outside-pods").filter(|&bytes| bytes > 0);
        let outside = outside.map(|bytes| Charge { pod: None, bytes, is_offender: false });
        let mut charges: Vec<Charge> = of_pods.chain(outside).collect();
        charges.sort_by_key(|charge| Reverse(charge.bytes));
        Some(Account { seconds, charges })
    }
}
