//! Which of the files that were opened before add up with new ones.

use std::collections::BTreeSet;

use swapwarden_core::base::text::first_few;
use swapwarden_core::node::input::{Inputs, Piece};

fn read<'a>(files: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<Inputs, String> {
    let mut inputs = Inputs::default();
    files.into_iter().try_for_each(|file| inputs.add_file("", file)).map_err(|error| error.to_string())?;
    Ok(inputs)
}

fn may_share_a_node(one: &Inputs, other: &Inputs) -> bool {
    let (one, other) = (one.candidates(), other.candidates());
    one.is_empty() || other.is_empty() || !one.is_disjoint(&other)
}

/// Their indexes. A kubelet's config names no node, so it goes with the files that it was opened with.
pub fn kept(earlier: &[Vec<u8>], new: &Inputs) -> Result<Vec<usize>, String> {
    let pieces = new.pieces();
    if pieces.is_empty() {
        return Ok(Vec::new());
    }
    let old = read(earlier)?;
    let is_whole = pieces.is_superset(&BTreeSet::from([Piece::Pods, Piece::Figures]));
    let goes_on = may_share_a_node(&old, new) && (!is_whole || !old.pieces().contains(&Piece::Pods));
    if !goes_on && pieces == BTreeSet::from([Piece::Figures]) {
        return Err(format!(
            "it is about node {}, and the open files are about {}. To change the node, begin with its Node or its pods",
            first_few(new.candidates()),
            first_few(old.candidates())
        ));
    }
    let adds = |file: &Inputs| {
        // A cluster's pods serve its other nodes too.
        let is_of_use = goes_on || file.pieces() == BTreeSet::from([Piece::Pods]);
        is_of_use && file.pieces().is_disjoint(&pieces) && may_share_a_node(file, new)
    };
    Ok((0..earlier.len()).filter(|&index| read([&earlier[index]]).is_ok_and(|file| adds(&file))).collect())
}
