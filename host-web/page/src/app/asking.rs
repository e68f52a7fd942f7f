//! What each tab needs from the worker, beside the view.

use std::rc::Rc;
use std::slice;

use playground_model::request::{EngineRequest, Export, Exported, FilesRequest, Question};
use playground_model::view::{Fit, Growth, Timeline};

use super::loading;
use crate::link::{self, Link};
use crate::scene::{Scene, Source, Tab};
use crate::views::export::Souvenir;
use crate::worker::{Failure, Worker};

/// A tab's content.
#[derive(Clone, PartialEq)]
pub enum Content {
    Growth(Rc<Growth>),
    Fit(Rc<Fit>),
    Timeline(Rc<Timeline>),
    Text(Souvenir, Rc<Exported>),
}

pub struct Inquiry {
    pub scene: Scene,
    pub question: Question,
    pub tab: Tab,
    /// The tab that a link leads to.
    pub linked_tab: Tab,
    /// Where the replay stands, if it has been moved.
    pub second: Option<f64>,
    pub souvenir: Souvenir,
    /// The policy that a config or a test is for.
    pub policy: String,
}

impl Inquiry {
    pub async fn content(self, worker: &Worker) -> Result<Option<Content>, Failure> {
        let source = self.scene.source.clone();
        Ok(match (self.tab, &source.recording) {
            (Tab::Now, _) | (Tab::Replay, None) => None,
            (Tab::Grow, _) => Some(Content::Growth(
                worker.engine(EngineRequest::Grow(self.question), &source.capture).await?,
            )),
            (Tab::Fit, _) => Some(Content::Fit(
                worker.files(FilesRequest::Fit(self.question), slice::from_ref(&source.capture)).await?,
            )),
            (Tab::Replay, Some((recording, _))) => Some(Content::Timeline(
                worker.files(FilesRequest::Replay(self.question), slice::from_ref(recording)).await?,
            )),
            (Tab::Export, _) => Some(Content::Text(self.souvenir, self.exported(worker).await?.into())),
        })
    }

    async fn exported(mut self, worker: &Worker) -> Result<Exported, Failure> {
        let Souvenir::File(kind) = self.souvenir else { return self.link(worker).await };
        if matches!(kind, Export::Config | Export::Test) {
            self.question.policies = vec![self.policy.clone()];
        }
        let (source, second) = self.shown_round(worker).await?;
        let mut exported = export(worker, kind, &source, self.question).await?;
        exported.caveats.extend(
            second.filter(|_| kind != Export::Config).map(|second| {
                format!("This is the one round at {second:.1} s, with no growth and no rates.")
            }),
        );
        Ok(exported)
    }

    /// The node that was last looked at and, if it is a round of a recording, its time.
    async fn shown_round(&self, worker: &Worker) -> Result<(Source, Option<f64>), Failure> {
        let source = &self.scene.source;
        let Some((recording, round)) = source.recording.clone() else {
            return Ok(((**source).clone(), None));
        };
        let times = FilesRequest::Replay(Question { policies: Vec::new(), ..self.question.clone() });
        let timeline: Timeline = worker.files(times, &[recording]).await?;
        let second = self.second.filter(|_| self.linked_tab == Tab::Replay);
        let round = second.map_or(round, |second| timeline.round_at(second));
        Ok((loading::moment(worker, source, round).await?, Some(timeline.seconds(round))))
    }

    async fn link(self, worker: &Worker) -> Result<Exported, Failure> {
        let (source, shown_second) = self.shown_round(worker).await?;
        let Inquiry { scene, question, linked_tab: tab, second, .. } = self;
        let mut link =
            Link { hidden: scene.hidden.clone(), pod: question.pod.clone(), tab, second, ..Link::default() };
        let mut caveats: Vec<String> = question
            .files
            .values()
            .map(|file| format!("Your {file} is not in the link: send it along."))
            .collect();
        caveats.extend(scene.setup.config.is_some().then(|| {
            "The link holds your config as it applies to this node: its policy, its settings, and the guard rails \
             and grants that concern these pods."
                .into()
        }));
        if let Some(example) = scene.source.example {
            link.example = Some(example.name.into());
            link.round = scene.source.recording.as_ref().map(|(_, round)| *round);
            link.setup = scene.setup;
        } else {
            link.setup = question.setup.clone();
            link.second = shown_second;
            caveats.extend(shown_second.map(link::one_round_caveat));
            if tab == Tab::Replay {
                link.tab = Tab::Now;
            }
            link.capture = Some(export(worker, Export::Original, &source, question).await?.text);
        }
        if link.setup.config.is_some() {
            let narrow = FilesRequest::Narrow(link.setup.clone());
            link.setup.config = worker.files(narrow, slice::from_ref(&source.capture)).await?;
        }
        let location = gloo::utils::window().location();
        // The token of `swapwarden playground` is a secret, and lasts for one run.
        let path =
            Some(location.pathname()?).filter(|path| !path.starts_with("/token-")).unwrap_or("/".into());
        Ok(Exported { text: location.origin()? + &path + &link.into_fragment()?, command: None, caveats })
    }
}

async fn export(
    worker: &Worker,
    kind: Export,
    source: &Source,
    question: Question,
) -> Result<Exported, Failure> {
    worker.files(FilesRequest::Export(kind, question), slice::from_ref(&source.capture)).await
}
