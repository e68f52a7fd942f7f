//! The node's RAM and swap, as bars split by pod.

use std::cmp::Reverse;

use playground_model::view::{Pod, View};
use swapwarden_core::base::api::Level;
use swapwarden_core::base::text::human;
use yew::prelude::*;

use super::swatch;
use crate::words::{percent, pod_name};

/// The largest pods and the chosen one have a segment each, and the rest share one.
const NAMED: [&str; 5] = ["pod-1", "pod-2", "pod-3", "pod-4", "pod-5"];

struct Segment {
    class: &'static str,
    label: String,
    bytes: u64,
}

fn segment(class: &'static str, label: &str, bytes: u64) -> Segment {
    Segment { class, label: label.into(), bytes }
}

/// The pods that get a segment, in the view's order so that their colours stay put, and then the rest.
fn by_prominence(view: &View) -> Vec<&Pod> {
    let size = |pod: &Pod| pod.ram.unwrap_or(0).saturating_add(pod.swap.unwrap_or(0));
    let mut order: Vec<usize> = (0..view.pods.len()).collect();
    order.sort_by_key(|&pod| (view.chosen != Some(pod), Reverse(size(&view.pods[pod]))));
    order[..view.pods.len().min(NAMED.len())].sort_unstable();
    order.into_iter().map(|pod| &view.pods[pod]).collect()
}

/// The pods' segments, then one for the rest of what is `used`.
fn users(pods: &[&Pod], figure: fn(&Pod) -> Option<u64>, used: Option<u64>) -> Vec<Segment> {
    let sum = |pods: &[&Pod]| pods.iter().copied().filter_map(figure).fold(0, u64::saturating_add);
    let named = pods
        .iter()
        .zip(NAMED)
        .map(|(pod, class)| segment(class, &pod_name(&pod.key), figure(pod).unwrap_or(0)));
    let others = pods.get(NAMED.len()..).unwrap_or_default();
    let label =
        if others.len() == 1 { pod_name(&others[0].key) } else { format!("{} other pods", others.len()) };
    let system = used.unwrap_or(0).saturating_sub(sum(pods));
    named.chain([segment("others", &label, sum(others)), segment("system", "system", system)]).collect()
}

pub fn memory(view: &View) -> Html {
    let (node, pods) = (&view.node, by_prominence(view));
    let taken = node.ram.zip(node.available).map(|(ram, left)| ram.saturating_sub(left));
    let used = taken.map(|bytes| bytes.saturating_add(node.overdrawn).saturating_sub(node.balloon));
    let mut ram = users(&pods, |pod| pod.ram, used);
    ram.extend([
        segment("balloon", "balloon", node.balloon),
        segment("free", "available", node.available.unwrap_or(0)),
    ]);
    let mut swap = users(
        &pods,
        |pod| pod.swap,
        node.swap.zip(node.swap_free).map(|(all, free)| all.saturating_sub(free)),
    );
    let free = node.swap_free.unwrap_or(0);
    match node.reachable_swap.map(|reachable| reachable.min(free)) {
        Some(reachable) => swap.extend([
            segment("reachable", "reachable", reachable),
            segment("unreachable", "unreachable", free - reachable),
        ]),
        None => swap.push(segment("free", "free", free)),
    }
    // The kubelet fires once what it sees is down to a threshold. It can see more than there is.
    let marks = |thresholds: &[(Level, u64)], whole: Option<u64>, left: Option<u64>, seen: Option<u64>| {
        let known = whole.zip(left).zip(seen);
        let marks = thresholds.iter().filter_map(|&(level, bytes)| {
            let ((whole, left), seen) = known?;
            let at = whole as f64 - left as f64 + seen as f64 - bytes as f64;
            let kind = if level == Level::Soft { "soft " } else { "" };
            let beyond = if at > whole as f64 { " is never reached →" } else { "" };
            Some((at, format!("kubelet's {} {kind}threshold{beyond}", human(bytes))))
        });
        marks.collect::<Vec<_>>()
    };
    html! {
        <section class="card" id="memory">
            {patterns()}
            <h2>{"Where the memory is"}</h2>
            {bar("RAM", node.ram, &ram, &marks(&node.ram_thresholds, node.ram, node.available, node.kubelet_available), node.shortfall)}
            {bar("Swap", node.swap, &swap, &marks(&node.swap_thresholds, node.swap, node.swap_free, node.swap_free), 0)}
            if node.swap > Some(0) {
                <p class="hint">
                    {"Free swap is "}<b>{"reachable"}</b>{" only where a pod is allowed more swap and has memory to move there. \
                    The rest cannot save this node, and the kubelet counts none of it."}
                </p>
            }
        </section>
    }
}

fn bar(
    title: &'static str,
    whole: Option<u64>,
    segments: &[Segment],
    marks: &[(f64, String)],
    excess: u64,
) -> Html {
    let segments: Vec<&Segment> = segments.iter().filter(|segment| segment.bytes > 0).collect();
    let heading = html! { <h3>{title}<span>{whole.filter(|&bytes| bytes > 0).map(human).unwrap_or_default()}</span></h3> };
    if segments.is_empty() {
        let why = if whole == Some(0) { "The node has none." } else { "The input has no figures for it." };
        return html! { <figure class="bar">{heading}<p class="hint">{why}</p></figure> };
    }
    let whole =
        segments.iter().map(|segment| segment.bytes as f64).sum::<f64>().max(whole.unwrap_or(0) as f64);
    let mut start = 0.0;
    let parts = segments.iter().map(|Segment { class, label, bytes }| {
        let (x, share) = (percent(start, whole), *bytes as f64 / whole);
        start += *bytes as f64;
        // Room for the label on a narrow screen, on a wide one only, or on neither.
        let room = share * 100.0 / (label.chars().count().max(5) + 3) as f64;
        html! {
            <svg {x} width={percent(share, 1.0)} height="44" class={*class}>
                <title>{format!("{label}: {}", human(*bytes))}</title>
                <rect class={*class} width="100%" height="100%"/>
                if room > 0.95 {
                    <g class={classes!((room < 2.1).then_some("if-wide"))}>
                        <text x="8" y="19" class="name">{label}</text>
                        <text x="8" y="35">{human(*bytes)}</text>
                    </g>
                }
            </svg>
        }
    });
    let parts: Html = parts.collect();
    let flags = marks.iter().zip(0..).map(|((at, label), row): (_, i32)| {
        let (x, left) = (percent(*at, whole), *at > whole / 2.0);
        let y = -7 - 15 * row;
        html! {
            <g class="threshold">
                // Broken, so that it strikes through no label.
                <line x1={x.clone()} x2={x.clone()} y1={(y - 10).to_string()} y2="7"/>
                <line x1={x.clone()} x2={x.clone()} y1="39" y2="48"/>
                <text {x} y={y.to_string()} dx={if left { "-6" } else { "6" }} text-anchor={if left { "end" } else { "start" }}>{label}</text>
            </g>
        }
    });
    let used: f64 =
        segments.iter().filter(|segment| segment.class != "free").map(|segment| segment.bytes as f64).sum();
    let overhang = (excess > 0).then(|| html! {
        <rect class="excess" x={percent(used - excess as f64, whole)} width={percent((excess as f64).max(whole / 200.0), whole)} y="1" height="42"/>
    });
    let description =
        marks.iter().map(|(_, label)| label.as_str()).chain([title]).collect::<Vec<_>>().join(", ");
    html! {
        <figure class="bar" data-bar={title} data-marks={marks.len().to_string()}>
            {heading}
            <svg class="segments" width="100%" height="44" role="img" aria-label={description}>{parts}{overhang}{for flags}</svg>
            <ul class="legend">
                {for segments.iter().filter(|segment| segment.bytes as f64 > whole / 2000.0 || segment.class == "reachable" || NAMED.contains(&segment.class)).map(|segment| html! {
                    <li data-part={segment.class} data-bytes={segment.bytes.to_string()}>{swatch(segment.class)}<span class="name">{&segment.label}</span><b>{human(segment.bytes)}</b></li>
                })}
                if excess > 0 { <li data-part="excess">{swatch("excess")}{"more than fits"}<b>{human(excess)}</b></li> }
            </ul>
        </figure>
    }
}

/// The fills that the style sheet refers to.
fn patterns() -> Html {
    let stripes = |id: &'static str, angle: i32| {
        html! {
            <pattern {id} class={format!("{id}-pattern")} width="7" height="7" patternUnits="userSpaceOnUse" patternTransform={format!("rotate({angle})")}>
                <rect width="7" height="7" class="ground"/>
                if angle == 0 { <circle cx="3.5" cy="3.5" r="0.9" class="figure"/> } else { <rect width="2" height="7" class="figure"/> }
            </pattern>
        }
    };
    html! {
        <svg class="defs" aria-hidden="true">
            <defs>{stripes("reachable", 45)}{stripes("unreachable", 0)}{stripes("balloon", -45)}{stripes("swapped", 45)}</defs>
        </svg>
    }
}
