//! The playground's static site, which the build script has made from `host-web`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use serde::Serialize;
use serde_json::Value;

/// Each file's name, and its content compressed with gzip.
const BUILT: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/site.rs"));

/// What the page opens with. It reads this as `start.json`.
#[derive(Default, Serialize)]
pub struct Start {
    /// An example's name.
    pub example: Option<String>,
    /// Each file's name and bytes, opened as if they had been dropped on the page.
    #[serde(skip)]
    pub files: Vec<(String, Vec<u8>)>,
    /// Settings, over those in the files.
    pub settings: BTreeMap<String, Value>,
    /// The policies to show; none for all.
    pub policies: Vec<String>,
    /// What had to be assumed about the node.
    pub notes: Vec<String>,
}

pub enum Content {
    Compressed(&'static [u8]),
    Plain(Vec<u8>),
}

impl Content {
    pub fn plain(&self) -> io::Result<Cow<'_, [u8]>> {
        match self {
            Content::Plain(bytes) => Ok(bytes.into()),
            Content::Compressed(packed) => {
                let mut bytes = Vec::new();
                GzDecoder::new(*packed).read_to_end(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }
}

/// The site's files by name. All of them are in one folder.
pub struct Site(BTreeMap<String, Content>);

impl Site {
    /// The site, opening with `start`.
    pub fn new(start: Start) -> Result<Site> {
        ensure!(
            !BUILT.is_empty(),
            "this is a quick build, with no playground: `make build` makes the whole product"
        );
        let mut files: BTreeMap<String, Content> =
            BUILT.iter().map(|&(name, packed)| (name.into(), Content::Compressed(packed))).collect();
        let mut json = serde_json::to_value(&start)?;
        let mut listed = Vec::new();
        for (index, (name, bytes)) in start.files.into_iter().enumerate() {
            let path = format!("input-{index}");
            files.insert(path.clone(), Content::Plain(bytes));
            listed.push((name, path));
        }
        json["files"] = serde_json::to_value(listed)?;
        files.insert("start.json".into(), Content::Plain(json.to_string().into()));
        Ok(Site(files))
    }

    /// Whether it holds any file of the user's.
    pub fn has_input(&self) -> bool {
        self.0.contains_key("input-0")
    }

    pub fn file(&self, name: &str) -> Option<&Content> {
        self.0.get(name)
    }

    /// Writes it into a new or empty folder.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let write = || {
            fs::create_dir_all(folder)?;
            ensure!(fs::read_dir(folder)?.next().is_none(), "the folder is not empty");
            self.0.iter().try_for_each(|(name, content)| Ok(fs::write(folder.join(name), content.plain()?)?))
        };
        write().with_context(|| folder.display().to_string())
    }
}
