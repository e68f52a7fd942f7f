//! `plan`, as one HTML page that loads nothing and runs nothing.

use quick_xml::escape::escape;
use swapwarden_core::base::text::{human, printable};
use swapwarden_core::tools::plan::Plan;

use super::plan::{
    LEGEND, POOL_HEADINGS, WORKLOAD_HEADINGS, headline, largest_workloads, pool_row, span, troubles,
    workload_row,
};

const STYLE: &str = include_str!("plan_page.css");
const CHARTED_WORKLOADS: usize = 12;

/// One bar: its label, its parts with their class, and the words after it.
type Bar = (String, Vec<(&'static str, u64)>, String);

fn text(words: &str) -> String {
    escape(printable(words)).into_owned()
}

fn table(headings: [&str; 9], rows: impl Iterator<Item = [String; 9]>) -> String {
    let cell = |tag: &str, heading: &str, words: &str| {
        format!(
            "<{tag}{}>{}</{tag}>",
            if heading.starts_with('>') { " class=figure" } else { "" },
            text(words)
        )
    };
    let head: String =
        headings.iter().map(|heading| cell("th", heading, heading.trim_start_matches('>'))).collect();
    let row = |cells: [String; 9]| {
        headings.iter().zip(cells).map(|(heading, words)| cell("td", heading, &words)).collect::<String>()
    };
    let body: String = rows.map(|cells| format!("<tr>{}</tr>\n", row(cells))).collect();
    format!("<div class=scroll><table>\n<tr>{head}</tr>\n{body}</table></div>\n")
}

fn chart(key: &[(&str, &str)], bars: Vec<Bar>) -> String {
    let length = |parts: &[(&str, u64)]| parts.iter().map(|&(_, size)| size as f64).sum::<f64>();
    let longest = bars.iter().map(|(_, parts, _)| length(parts)).fold(1.0, f64::max);
    let key: String =
        key.iter().map(|(class, words)| format!("<span><i class={class}></i>{words}</span>")).collect();
    let bars = bars.iter().map(|(label, parts, figure)| {
        let mut start = 0.0;
        let shapes = parts.iter().map(|(class, size)| {
            let width = 100.0 * *size as f64 / longest;
            start += width;
            format!(r#"<rect class="{class}" x="{:.2}%" width="{width:.2}%" height="100%"/>"#, start - width)
        });
        let shapes: String = shapes.collect();
        format!(
            "<span>{}</span><svg aria-hidden=true>{shapes}</svg><span>{}</span>\n",
            text(label),
            text(figure)
        )
    });
    format!("<p class=key>{key}</p>\n<div class=chart>\n{}</div>\n", bars.collect::<String>())
}

fn pod_chart(plan: &Plan) -> String {
    let bars = plan.pools.iter().flat_map(|pool| {
        let now = pool.pods as u64;
        let plain = pool.more_pods_without_swap;
        let without = (
            format!("{}, no swap", pool.name),
            vec![("now", now), ("sure", plain)],
            format!("{now} + {plain}"),
        );
        let with = pool.options.iter().map(move |option| {
            let more = option.more_pods;
            let parts = vec![("now", now), ("sure", more.least), ("unsure", more.most - more.least)];
            (
                format!("{}, {}", pool.name, human(option.swap_bytes)),
                parts,
                format!("{now} + {}", span(more, |count| count.to_string())),
            )
        });
        [without].into_iter().chain(with)
    });
    chart(
        &[("now", "pods today"), ("sure", "more that fit"), ("unsure", "more that may fit")],
        bars.collect(),
    )
}

fn memory_chart(plan: &Plan) -> String {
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
    let notes: String = notes.map(|note| format!("<li>{}</li>\n", text(&note))).collect();
    format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport content=\"width=device-width\">\n\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>swapwarden plan</title>\n<style>\n{STYLE}</style>\n<h1>Is swap worth it?</h1>\n<p class=answer>{}</p>\n\
         <h2>Pods that fit</h2>\n{}{}<p>{LEGEND}</p>\n<h2>One pod of each workload</h2>\n{}{}\
         <h2>Notes</h2>\n<ul>\n{notes}</ul>\n<h2>The config that does it</h2>\n<pre>{}</pre>\n</html>\n",
        text(&headline(plan)),
        pod_chart(plan),
        table(POOL_HEADINGS, pools),
        memory_chart(plan),
        table(WORKLOAD_HEADINGS, largest.into_iter().map(workload_row)),
        escape(if plan.config.is_empty() { "No workload has enough to offload." } else { &plan.config }),
    )
}
