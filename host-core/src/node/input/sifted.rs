//! Cuts each pod and Node down as soon as the parser has passed it. A tree of values for a whole list would
//! take twenty times the size of its file.

use std::fmt;

use k8s_openapi::api::core::v1::Node;
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::packed::{PackedPod, name_of};
use crate::node::kube::{NodeInfo, read_object};

/// Several times the pods that a cluster can have.
const MOST_ENTRIES: usize = 1_000_000;

/// Any value of a file. An object that cannot be read keeps its error, since a syntax error further on comes first.
pub enum Sifted {
    Pod(Result<Option<PackedPod>, String>),
    Node(Box<Result<NodeInfo, String>>),
    Array(Vec<Sifted>),
    /// Any other map, with its `items` apart.
    Map(Value, Option<Box<Sifted>>),
    Null,
    Scalar,
}

impl Sifted {
    /// Whether it is, or may hold, anything that is read or refused by name.
    fn may_be_read(&self) -> bool {
        match self {
            Sifted::Pod(_) | Sifted::Node(_) | Sifted::Map(_, Some(_)) => true,
            Sifted::Array(entries) => entries.iter().any(Sifted::may_be_read),
            Sifted::Map(value, None) => {
                let kind = value["kind"].as_str().unwrap_or_default();
                let marks = ["metadata", "node", "kubeletconfig"];
                ["KubeletConfiguration", "Capture", "Status"].contains(&kind)
                    || value["spec"]["containers"].is_array()
                    || (kind.is_empty() && marks.iter().any(|key| value[key].is_object()))
            }
            Sifted::Null | Sifted::Scalar => false,
        }
    }

    /// `implied_kind` is for the items of a raw PodList or NodeList, which state none.
    pub fn of_map(value: Value, items: Option<Box<Sifted>>, implied_kind: Option<&str>) -> Sifted {
        match value["kind"].as_str().or(implied_kind).unwrap_or_default() {
            "Pod" => Sifted::Pod(PackedPod::read(value)),
            // `jq .items` of a raw PodList leaves pods with no kind, too.
            "" if items.is_none() && value["spec"]["containers"].is_array() => {
                Sifted::Pod(PackedPod::read(value))
            }
            "Node" => {
                let name = name_of(&value);
                let node = read_object::<Node>(value).and_then(|(node, _)| NodeInfo::try_from(node));
                Sifted::Node(node.map_err(|cause| format!("node {name}: {cause}")).into())
            }
            _ => Sifted::Map(value, items),
        }
    }
}

impl<'de> Deserialize<'de> for Sifted {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Sifted, D::Error> {
        deserializer.deserialize_any(Sieve)
    }
}

struct Sieve;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, _: $type) -> Result<Sifted, E> {
            Ok(Sifted::Scalar)
        }
    )*};
}

impl<'de> Visitor<'de> for Sieve {
    type Value = Sifted;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Sifted, E> {
        Ok(Sifted::Null)
    }

    fn visit_none<E>(self) -> Result<Sifted, E> {
        Ok(Sifted::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Sifted, A::Error> {
        let (mut kept, mut has_other) = (Vec::new(), false);
        for _ in 0..=MOST_ENTRIES {
            let Some(element) = elements.next_element::<Sifted>()? else { return Ok(Sifted::Array(kept)) };
            // One of those shows all that a message needs.
            if element.may_be_read() || !std::mem::replace(&mut has_other, true) {
                kept.push(element);
            }
        }
        Err(A::Error::custom(format!("a list has more than the limit of {MOST_ENTRIES} entries")))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Sifted, A::Error> {
        let (mut fields, mut items) = (Map::new(), None);
        while let Some(key) = entries.next_key::<String>()? {
            if key == "items" {
                items = Some(entries.next_value()?);
            } else {
                fields.insert(key, entries.next_value()?);
            }
        }
        Ok(Sifted::of_map(fields.into(), items, None))
    }
}
