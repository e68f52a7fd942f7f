//! `plan`, as one HTML page that loads nothing and runs nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use swapwarden_core::base::text::{human, printable};
use swapwarden_core::tools::plan::Plan;

use super::plan::{
    LEGEND, POOL_HEADINGS, WORKLOAD_HEADINGS, headline, largest_workloads, pool_row, span, troubles,
    workload_row,
};

const STYLE: &str = include_str!("plan_page.css");
const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const CHARTED_WORKLOADS: usize = 12;

/// One bar: its label, its parts with their class, and the words after it.
type Bar = (String, Vec<(&'static str, u64)>, String);

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Markup {
    let class = |heading: &str| heading.starts_with('>').then_some("figure");
    html! {
        div.scroll {
            table {
                tr {
                    @for heading in headings {
                        th class=[class(heading)] { (heading.trim_start_matches('>')) }
                    }
                }
                @for cells in rows {
                    tr {
                        @for (heading, words) in headings.iter().zip(cells) {
                            td class=[class(heading)] { (printable(&words)) }
                        }
                    }
                }
            }
        }
    }
}

fn chart(key: &[(&str, &str)], bars: Vec<Bar>) -> Markup {
    let length = |parts: &[(&str, u64)]| parts.iter().fold(0.0, |sum, &(_, size)| sum + size as f64);
    let longest = bars.iter().map(|(_, parts, _)| length(parts)).fold(1.0, f64::max);
    let share = |size: f64| format!("{:.2}%", 100.0 * size / longest);
    html! {
        p.key {
            @for (class, words) in key {
                span { i class=(class) {} (words) }
            }
        }
        div.chart {
            @for (label, parts, figure) in &bars {
                span { (printable(label)) }
                svg aria-hidden="true" {
                    @for (index, &(class, size)) in parts.iter().enumerate() {
                        @let start = length(&parts[..index]);
                        rect class=(class) x=(share(start)) width=(share(size as f64)) height="100%" {}
                    }
                }
                span { (figure) }
            }
        }
    }
}

fn node_chart(plan: &Plan) -> Markup {
    let bars = plan.pools.iter().flat_map(|pool| {
        let now = pool.nodes_needed_now;
        let without = (format!("{}, no swap", pool.name), vec![("now", now)], now.to_string());
        let with = pool.options.iter().filter(|_| pool.dense_pods > 0).map(move |option| {
            let needed = option.nodes_needed;
            let parts = vec![("sure", needed.least), ("unsure", needed.most - needed.least)];
            (
                format!("{}, {}", pool.name, human(option.swap_bytes)),
                parts,
                span(needed, |count| count.to_string()),
            )
        });
        [without].into_iter().chain(with)
    });
    chart(
        &[("now", "nodes needed now"), ("sure", "needed with swap"), ("unsure", "needed at worst")],
        bars.collect(),
    )
}

fn memory_chart(plan: &Plan) -> Markup {
    let bars = largest_workloads(plan).0.into_iter().take(CHARTED_WORKLOADS).filter_map(|one| {
        let footprint = one.footprint_bytes?;
        let hot = one.hot_bytes.map(|hot| hot.min(footprint));
        let parts =
            hot.map_or(vec![("unsure", footprint)], |hot| vec![("now", hot), ("sure", footprint - hot)]);
        Some((format!("{}/{}", one.workload.namespace, one.workload.name), parts, human(footprint)))
    });
    chart(&[("now", "hot"), ("sure", "cold"), ("unsure", "not measured")], bars.collect())
}

/// All that the table has, with two charts.
pub fn page(plan: &Plan) -> String {
    let pools = plan.pools.iter().flat_map(|pool| pool.options.iter().map(|option| pool_row(pool, option)));
    let (largest, rest) = largest_workloads(plan);
    let notes = rest.into_iter().chain(plan.notes.clone()).chain(troubles(plan));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
                title { "swapwarden plan" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1.answer { (headline(plan)) }
                h2 { "The nodes that the pods need" }
                (node_chart(plan))
                (table(POOL_HEADINGS, pools))
                p { (LEGEND) }
                h2 { "One pod of each workload" }
                (memory_chart(plan))
                (table(WORKLOAD_HEADINGS, largest.into_iter().map(workload_row)))
                h2 { "Notes" }
                ul {
                    @for note in notes {
                        li { (printable(&note)) }
                    }
                }
                h2 { "The Helm values" }
                pre { (plan.config) }
            }
        }
    };
    page.into_string() + "\n"
}
