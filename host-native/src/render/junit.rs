//! A report as JUnit XML, which CI systems show.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use swapwarden_core::base::text::printable;

use super::policy_tests::{failure_details, headline};
use crate::kit::report::{Outcome, Report, Status};

/// The whole file.
pub fn xml(report: &Report) -> io::Result<Vec<u8>> {
    let totals = [
        ("name", legal(&report.policy)),
        ("tests", report.tests.len().to_string()),
        ("failures", report.count(Status::Failed).to_string()),
        ("errors", "0".into()),
        ("time", format!("{:.3}", report.tests.iter().map(|outcome| outcome.seconds).sum::<f64>())),
    ];
    let totals = || totals.iter().map(|(name, value)| (*name, value.as_str()));
    let mut writer = Writer::new_with_indent(Vec::new(), b' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.create_element("testsuites").with_attributes(totals()).write_inner_content(|writer| {
        let skipped = report.count(Status::Skipped).to_string();
        let suite = writer
            .create_element("testsuite")
            .with_attributes(totals())
            .with_attribute(("skipped", skipped.as_str()));
        suite.write_inner_content(|writer| {
            report.tests.iter().try_for_each(|outcome| case(writer, report, outcome))
        })?;
        Ok(())
    })?;
    Ok([writer.into_inner(), b"\n".into()].concat())
}

fn case(writer: &mut Writer<Vec<u8>>, report: &Report, outcome: &Outcome) -> io::Result<()> {
    let file = outcome.file.as_deref().map(legal);
    let element = (writer.create_element("testcase"))
        .with_attribute(("name", legal(&outcome.name).as_str()))
        .with_attribute(("classname", legal(&report.policy).as_str()))
        .with_attribute(("time", format!("{:.3}", outcome.seconds).as_str()))
        .with_attributes(file.as_deref().map(|file| ("file", file)));
    match (&outcome.failure, outcome.status) {
        (Some(failure), _) => element.write_inner_content(|writer| {
            let details = anstream::adapter::strip_str(&failure_details(outcome, failure)).to_string();
            let details: Vec<String> = details.lines().map(legal).collect();
            let element = writer
                .create_element("failure")
                .with_attribute(("message", legal(&headline(failure)).as_str()));
            element.write_text_content(BytesText::new(&details.join("\n"))).map(drop)
        }),
        (None, Status::Skipped) => {
            element.write_inner_content(|writer| writer.create_element("skipped").write_empty().map(drop))
        }
        (None, _) => element.write_empty(),
    }
    .map(drop)
}

/// XML has no way to write control characters or these two.
fn legal(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
