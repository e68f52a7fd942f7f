//! What each tab needs from the worker, beside the view.

use std::rc::Rc;

use playground_model::request::{EngineRequest, Export, FilesRequest, Question};
use playground_model::view::{Growth, Timeline};

use crate::link::Link;
use crate::scene::{Scene, Tab};
use crate::views::export::Souvenir;
use crate::worker::{Failure, Worker};

/// A tab's content.
#[derive(Clone, PartialEq)]
pub enum Content {
    Growth(Rc<Growth>),
    Timeline(Rc<Timeline>),
    Text(Souvenir, Rc<str>),
}

pub struct Inquiry {
    pub scene: Scene,
    pub question: Question,
    pub tab: Tab,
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
            (Tab::Replay, Some((recording, _))) => {
                let request = FilesRequest::Replay(self.question);
                Some(Content::Timeline(worker.files(request, std::slice::from_ref(recording)).await?))
            }
            (Tab::Export, _) => Some(Content::Text(self.souvenir, self.text(worker).await?.into())),
        })
    }

    async fn text(self, worker: &Worker) -> Result<String, Failure> {
        let Inquiry { scene: Scene { source, setup, hidden }, mut question, .. } = self;
        let export = async |kind, question| {
            worker
                .files::<String>(FilesRequest::Export(kind, question), std::slice::from_ref(&source.capture))
                .await
        };
        if let Souvenir::File(kind) = self.souvenir {
            if matches!(kind, Export::Config | Export::Test) {
                question.policies = vec![self.policy];
            }
            return export(kind, question).await;
        }
        let mut link = Link { setup, hidden, pod: question.pod.clone(), ..Link::default() };
        match source.example {
            Some(example) => {
                link.example = Some(example.name.into());
                link.round = source.recording.as_ref().map(|(_, round)| *round);
                link.tab = super::loading::first_tab(&source);
            }
            None => link.capture = Some(export(Export::Original, question).await?),
        }
        let location = gloo::utils::window().location();
        Ok(location.origin()? + &location.pathname()? + &link.into_fragment()?)
    }
}
