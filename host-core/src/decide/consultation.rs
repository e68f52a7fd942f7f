//! Puts one round's questions to the chosen policy and, where that does not answer, to the default.

use crate::base::api::{
    AssessAnswer, Assessment, BrakePlan, BrakesAnswer, ContainerLimit, Context, LimitsAnswer, OffloadAnswer,
    OffloadPlan, RankAnswer, RankedPod, Setting, Snapshot, Wants,
};
use crate::decide::policy::{
    Configured, Fault, Instance, check_assessment, check_brakes, check_limits, check_offload, check_ranking,
};

/// One policy's part in a round. Its snapshot and its instance are made only if it is asked.
struct Adviser<'a> {
    configured: &'a Configured,
    snapshot: Option<Snapshot>,
    instance: Option<Box<dyn Instance + 'a>>,
}

/// Every answer that it returns has been checked.
pub struct Consultation<'a> {
    order: Vec<Adviser<'a>>,
    derive: &'a dyn Fn(&Wants) -> Snapshot,
    /// By container ID, in bytes.
    planned: Vec<Option<f64>>,
}

impl<'a> Consultation<'a> {
    /// `policies` are asked in order, and there is at least one.
    pub fn new(
        policies: impl Iterator<Item = &'a Configured>,
        derive: &'a dyn Fn(&Wants) -> Snapshot,
    ) -> Consultation<'a> {
        let order = policies.map(|configured| Adviser { configured, snapshot: None, instance: None });
        Consultation { order: order.collect(), derive, planned: Vec::new() }
    }

    /// What the first policy is shown.
    pub fn snapshot(&mut self) -> &Snapshot {
        let first = &mut self.order[0];
        first.snapshot.get_or_insert_with(|| (self.derive)(&first.configured.wants))
    }

    pub fn into_snapshot(mut self) -> Snapshot {
        let first = self.order.swap_remove(0);
        first.snapshot.unwrap_or_else(|| (self.derive)(&first.configured.wants))
    }

    /// Shows later questions the swap limit that each container is going to get.
    pub fn plan_limits(&mut self, planned: Vec<Option<f64>>) {
        self.order
            .iter_mut()
            .filter_map(|one| one.snapshot.as_mut())
            .for_each(|shown| show_planned(&planned, shown));
        self.planned = planned;
    }

    pub fn assess(&mut self) -> Result<Assessment, Fault> {
        self.first_answer("assess", |instance, settings, snapshot| {
            match instance.assess(settings, snapshot)? {
                AssessAnswer::UseDefault => Ok(None),
                AssessAnswer::Decided(assessment) => check_assessment(&assessment).map(|()| Some(assessment)),
            }
        })
    }

    pub fn rank(&mut self, assessment: &Assessment) -> Result<Vec<RankedPod>, Fault> {
        self.first_answer("rank", |instance, settings, snapshot| {
            match instance.rank(settings, snapshot, assessment)? {
                RankAnswer::UseDefault => Ok(None),
                RankAnswer::Decided(ranking) => check_ranking(&ranking, snapshot).map(|()| Some(ranking)),
            }
        })
    }

    pub fn swap_limits(&mut self) -> Result<Vec<ContainerLimit>, Fault> {
        self.first_answer("swap-limits", |instance, settings, snapshot| {
            match instance.swap_limits(settings, snapshot)? {
                LimitsAnswer::UseDefault => Ok(None),
                LimitsAnswer::Decided(limits) => check_limits(&limits, snapshot).map(|()| Some(limits)),
            }
        })
    }

    pub fn brakes(&mut self, assessment: &Assessment, context: &Context) -> Result<BrakePlan, Fault> {
        self.first_answer("brakes", |instance, settings, snapshot| {
            match instance.brakes(settings, snapshot, assessment, context)? {
                BrakesAnswer::UseDefault => Ok(None),
                BrakesAnswer::Decided(plan) => check_brakes(&plan, snapshot, context).map(|()| Some(plan)),
            }
        })
    }

    pub fn offload(&mut self, assessment: &Assessment, context: &Context) -> Result<OffloadPlan, Fault> {
        self.first_answer("offload", |instance, settings, snapshot| {
            match instance.offload(settings, snapshot, assessment, context)? {
                OffloadAnswer::UseDefault => Ok(None),
                OffloadAnswer::Decided(plan) => check_offload(&plan, snapshot).map(|()| Some(plan)),
            }
        })
    }

    /// Asks each policy in turn until one answers for itself.
    fn first_answer<T>(
        &mut self,
        export: &'static str,
        call: impl Fn(&mut dyn Instance, &[Setting], &Snapshot) -> Result<Option<T>, String>,
    ) -> Result<T, Fault> {
        let what = "it answered use-default, and is itself the default".into();
        let mut fault = Fault { policy: String::new(), export, what };
        for Adviser { configured, snapshot, instance } in &mut self.order {
            let policy = &configured.policy;
            let instance = match instance {
                Some(instance) => instance,
                None => instance
                    .insert(policy.component.instantiate().map_err(|what| policy.fault("start-up", what))?),
            };
            let snapshot = snapshot.get_or_insert_with(|| {
                let mut snapshot = (self.derive)(&configured.wants);
                show_planned(&self.planned, &mut snapshot);
                snapshot
            });
            let answer = call(instance.as_mut(), &configured.settings, snapshot);
            if let Some(answer) = answer.map_err(|what| policy.fault(export, what))? {
                return Ok(answer);
            }
            fault.policy.clone_from(&policy.description.name);
        }
        Err(fault)
    }
}

fn show_planned(planned: &[Option<f64>], snapshot: &mut Snapshot) {
    for (container, bytes) in snapshot.pods.iter_mut().flat_map(|pod| &mut pod.containers).zip(planned) {
        container.extras.extend(bytes.map(|bytes| ("planned-swap-limit-bytes".into(), bytes)));
    }
}
